package api

import (
	"context"
	"errors"
	"log/slog"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/platform/memory"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/telemetry"
	"github.com/belay-run/belay/server/internal/template"
)

// ErrStopping is the cause to end requests' contexts with at shutdown. Clients
// are told to try again.
var ErrStopping = errors.New("the server is stopping")

var codes = map[refusal.Reason]connect.Code{
	refusal.Invalid:         connect.CodeInvalidArgument,
	refusal.RequestIDReused: connect.CodeInvalidArgument,
	refusal.NotFound:        connect.CodeNotFound,
	refusal.AlreadyExists:   connect.CodeAlreadyExists,
	refusal.Busy:            connect.CodeFailedPrecondition,
	refusal.WrongState:      connect.CodeFailedPrecondition,
	refusal.InUse:           connect.CodeFailedPrecondition,
	refusal.Protected:       connect.CodeFailedPrecondition,
	refusal.TargetUnusable:  connect.CodeFailedPrecondition,
	refusal.StalePlan:       connect.CodeAborted,
}

// coder gives each handler's error its code and details.
type coder struct{ log *slog.Logger }

func (c coder) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		return response, c.code(ctx, request.Spec().Procedure, err)
	}
}

func (c coder) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		return c.code(ctx, conn.Spec().Procedure, next(ctx, conn))
	}
}

func (coder) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

func (c coder) code(ctx context.Context, procedure string, err error) error {
	if err == nil {
		return nil
	}
	if problems, ok := errors.AsType[template.Diagnostics](err); ok {
		detail := &belayv1.InvalidTemplate{Diagnostics: each(problems, diagnosticToProto)}
		return detailed(connect.CodeInvalidArgument, summarize(problems), detail)
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return detailed(codes[refused.Reason], refused.Message, &belayv1.Refusal{
			Reason:      enumOf[belayv1.Refusal_Reason](refused.Reason),
			SubjectKind: refused.SubjectKind, Subject: text(refused.Subject), Blockers: refused.Blockers,
			StackStatus: enumOf[belayv1.Stack_Status](refused.StackStatus),
			Remedies:    remediesToProto(remedy.Of(err)),
		})
	}
	_, coded := errors.AsType[*connect.Error](err)
	switch {
	case errors.Is(context.Cause(ctx), ErrStopping):
		return connect.NewError(connect.CodeUnavailable, ErrStopping)
	case errors.Is(context.Cause(ctx), memory.ErrFull):
		return codeShortage(memory.ErrFull)
	case errors.Is(context.Cause(ctx), auth.ErrDenied):
		return connect.NewError(connect.CodeUnauthenticated, auth.ErrDenied)
	case coded:
		return err
	case ctx.Err() != nil:
		return ctx.Err() // Connect codes these
	case errors.Is(err, auth.ErrDenied):
		return connect.NewError(connect.CodeUnauthenticated, err)
	case errors.Is(err, auth.ErrSuspended):
		return withRemedies(connect.CodePermissionDenied, err)
	case store.Unavailable(err):
		c.log.WarnContext(ctx, "the database failed a request", "procedure", procedure, "error", err)
		return connect.NewError(connect.CodeUnavailable,
			errors.New("the server cannot use its database just now. Try again; its log has the cause"))
	}
	c.log.ErrorContext(ctx, "a request failed", "procedure", procedure, "error", err)
	return errInternal()
}

// outcomeOf names how a call ended, given the error that the coder returned.
func outcomeOf(err error) string {
	switch _, coded := errors.AsType[*connect.Error](err); {
	case err == nil:
		return telemetry.OK
	case !coded && errors.Is(err, context.Canceled):
		return connect.CodeCanceled.String()
	case !coded && errors.Is(err, context.DeadlineExceeded):
		return connect.CodeDeadlineExceeded.String()
	}
	return connect.CodeOf(err).String()
}

func errInternal() error {
	return connect.NewError(connect.CodeInternal, errors.New("a fault in the server. Its log has the cause"))
}

// summarize keeps a message short enough for a gRPC trailer. The details have it all.
func summarize(problems template.Diagnostics) string {
	const limit = 4000
	message := problems.Error()
	if len(message) > limit {
		return message[:limit] + "…"
	}
	return message
}

func detailed[Detail proto.Message](code connect.Code, message string, details ...Detail) error {
	err := connect.NewError(code, errors.New(text(message)))
	for _, detail := range details {
		if packed, failed := connect.NewErrorDetail(detail); failed == nil {
			err.AddDetail(packed)
		}
	}
	return err
}

// withRemedies codes an error that is no refusal, and so carries each remedy as a detail of its own.
func withRemedies(code connect.Code, err error) error {
	return detailed(code, err.Error(), remediesToProto(remedy.Of(err))...)
}

func remediesToProto(remedies []remedy.Remedy) []*belayv1.Remedy {
	return each(remedies, func(r remedy.Remedy) *belayv1.Remedy {
		return &belayv1.Remedy{
			Action: enumOf[belayv1.Remedy_Action](r.Action),
			Stack:  text(r.Stack), LogicalId: text(r.Path), Target: text(r.Target), Name: text(r.Name),
		}
	})
}
