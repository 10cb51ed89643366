package api

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/telemetry"
)

// measured counts, traces and logs each call.
type measured struct {
	connect.Interceptor // the recorder's
	log                 *slog.Logger
}

func newMeasured(s Services) measured { return measured{s.Telemetry.Interceptor(), s.Log} }

func (m measured) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return m.Interceptor.WrapUnary(func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		began := time.Now()
		response, err := next(ctx, request)
		return response, m.ended(ctx, request.Spec().Procedure, began, err)
	})
}

func (m measured) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return m.Interceptor.WrapStreamingHandler(func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		began := time.Now()
		err := next(ctx, conn)
		return m.ended(ctx, conn.Spec().Procedure, began, err)
	})
}

// refused measures a call that was turned away before it reached the interceptors, and returns its error.
// Anyone can choose such a call's path, so that must not become a metric's label.
func (m measured) refused(ctx context.Context, err error) error {
	call := m.Interceptor.WrapUnary(func(ctx context.Context, _ connect.AnyRequest) (connect.AnyResponse, error) {
		return nil, m.ended(ctx, "unknown", time.Now(), err)
	})
	_, err = call(ctx, connect.NewRequest(&emptypb.Empty{}))
	return err
}

// ended labels and logs a call, and returns its error.
func (m measured) ended(ctx context.Context, procedure string, began time.Time, err error) error {
	outcome := outcomeOf(err)
	telemetry.LabelRequest(ctx, procedure, outcome)
	m.log.DebugContext(ctx, "request", "procedure", procedure, "caller", auth.Caller(ctx), "outcome", outcome, "took", time.Since(began))
	if _, coded := errors.AsType[*connect.Error](err); !coded && errors.Is(err, context.Canceled) {
		// Without its code, a client that hangs up would be traced as a fault of the server.
		return connect.NewError(connect.CodeCanceled, err)
	}
	return err
}
