package api

import (
	"context"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
	"github.com/belay-run/belay/server/internal/platform/memory"
)

// budgeted is the interceptor that reports a shortage of memory which a handler meets while it
// reads the record or expands a template. It also shrinks a request's claim to what it still
// needs, once the client decides how long the request lasts.
type budgeted struct{}

func (budgeted) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		claim := memory.ClaimOf(ctx)
		if request.Spec().Procedure == belayv1connect.OperationServiceWaitOperationProcedure {
			claim.Shrink(toHold(request.Any()))
			defer claim.AwaitClient()()
		}
		response, err := next(ctx, request)
		if err == nil {
			claim.Shrink(toHold(response.Any()))
		}
		// A template whose expansion was stopped for lack of memory looks invalid, so report the shortage instead.
		readOnly := request.Spec().IdempotencyLevel == connect.IdempotencyNoSideEffects
		if stopped := claim.Stopped(); stopped != nil && (err != nil || readOnly) {
			return nil, codeShortage(stopped)
		}
		return response, codeShortage(err)
	}
}

// WrapStreamingHandler hides the claim from the handler. A stream reads a
// little at a time, and those reads would add up without end.
func (budgeted) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		if claim := memory.ClaimOf(ctx); conn.Spec().StreamType == connect.StreamTypeServer {
			defer claim.AwaitClient()()
			conn = inspectedStream{conn, func(request any) error {
				claim.Shrink(toHold(request))
				return nil
			}}
		}
		return next(memory.WithClaim(ctx, nil), conn)
	}
}

// toHold returns the memory that a message takes while it is only kept or sent.
func toHold(message any) int64 {
	return requestOverhead + bufferCopies*int64(proto.Size(message.(proto.Message)))
}

func (budgeted) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}
