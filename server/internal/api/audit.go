package api

import (
	"cmp"
	"context"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
	"github.com/belay-run/belay/server/internal/auth"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

const (
	auditTimeout = 5 * time.Second
	maxSubject   = 256
)

// subjectFields are those that say what a request is about, most telling first.
var subjectFields = []protoreflect.Name{"stack", "deployment", "stack_id", "name", "app", "id", "target"}

// audited records who made each call that has side effects, and how it ended.
func (s Services) audited(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		spec := request.Spec()
		// Samples come by the second, and say nothing of who did what.
		if spec.IdempotencyLevel == connect.IdempotencyNoSideEffects || spec.Procedure == belayv1connect.AlarmServicePushSamplesProcedure {
			return response, err
		}
		entry := auditEntry(ctx, request)
		if err != nil {
			entry.Outcome = connect.CodeOf(err).String()
		} else if started, ok := response.Any().(interface{ GetOperation() *belayv1.Operation }); ok {
			entry.OperationID = started.GetOperation().GetId()
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditTimeout)
		defer cancel()
		failed := s.Store.Write(ctx, func(tx *store.Tx) error { return tx.AddAuditEntry(ctx, entry) })
		switch {
		case failed == nil:
		case spec.Procedure == belayv1connect.StackServiceRevealSecretsProcedure:
			return nil, coder{s.Log}.code(ctx, spec.Procedure, failed)
		default: // it has happened, so the caller must still be told
			s.Log.WarnContext(ctx, "a call is missing from the audit trail", "entry", entry, "error", failed)
		}
		return response, err
	}
}

func auditEntry(ctx context.Context, request connect.AnyRequest) record.AuditEntry {
	token, message := auth.TokenOf(ctx), request.Any().(proto.Message).ProtoReflect()
	field := func(name protoreflect.Name) string {
		if found := message.Descriptor().Fields().ByName(name); found != nil && found.Kind() == protoreflect.StringKind && !found.IsList() {
			given := strings.ReplaceAll(message.Get(found).String(), "\x00", "")
			return text(given[:min(len(given), maxSubject)])
		}
		return ""
	}
	entry := record.AuditEntry{
		ID: record.NewID(), Time: time.Now(), Caller: token.Name, Outcome: "ok", Method: strings.TrimPrefix(request.Spec().Procedure, "/belay.v1."),
		// A token cannot write to the trail of a project that it does not reach.
		Project: cmp.Or(token.Project, field("project"), store.DefaultProject),
	}
	for _, name := range subjectFields {
		entry.Subject = cmp.Or(entry.Subject, field(name))
	}
	return entry
}
