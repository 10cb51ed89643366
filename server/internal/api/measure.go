package api

import (
	"context"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/telemetry"
)

// measured counts, traces and logs each call.
type measured struct{ Services }

func (m measured) around(ctx context.Context, procedure string, header http.Header, call func(context.Context) error) error {
	began := time.Now()
	ctx, end := m.Telemetry.Request(ctx, procedure, telemetry.Parent(header.Get(telemetry.ParentHeader)))
	err := call(ctx)
	outcome := outcomeOf(err)
	end(outcome)
	m.Log.DebugContext(ctx, "request", "procedure", procedure, "caller", auth.Caller(ctx), "outcome", outcome, "took", time.Since(began))
	return err
}

func (m measured) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (response connect.AnyResponse, err error) {
		err = m.around(ctx, request.Spec().Procedure, request.Header(), func(ctx context.Context) (err error) {
			response, err = next(ctx, request)
			return err
		})
		return response, err
	}
}

func (m measured) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		return m.around(ctx, conn.Spec().Procedure, conn.RequestHeader(), func(ctx context.Context) error { return next(ctx, conn) })
	}
}

func (measured) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}
