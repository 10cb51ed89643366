package api

import (
	"context"
	"time"

	"connectrpc.com/connect"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

const auditTimeout = 5 * time.Second

// audited records who made each call that has side effects, and how it ended.
// Until that is known, its entry has the outcome "unknown".
type audited struct{ Services }

func needsAudit(spec connect.Spec) bool {
	switch spec.Procedure {
	case belayv1connect.AlarmServicePushSamplesProcedure:
		return false // samples come every second, and say nothing of who did what
	case belayv1connect.JobServiceReadJobLogProcedure, belayv1connect.JobServiceDownloadFilesProcedure:
		return true // a job may have written a secret
	default:
		return spec.IdempotencyLevel != connect.IdempotencyNoSideEffects
	}
}

func (a audited) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		spec := request.Spec()
		if !needsAudit(spec) {
			return next(ctx, request)
		}
		entry := auditEntry(ctx, spec.Procedure, request.Any())
		response, err := next(store.Audited(ctx, entry), request)
		if err == nil {
			if started, ok := response.Any().(interface{ GetOperation() *belayv1.Operation }); ok {
				entry.OperationID = started.GetOperation().GetId()
			}
		}
		// Secrets are not revealed without an audit entry. Any other call has had
		// its effect, so its caller must still get the result.
		if failed := a.conclude(ctx, entry, err); failed != nil && spec.Procedure == belayv1connect.StackServiceRevealSecretsProcedure {
			return nil, coder{a.Log}.code(ctx, spec.Procedure, failed)
		}
		return response, err
	}
}

// WrapStreamingHandler writes the entry before the handler sees the first message,
// since what a stream does is outside the database.
func (a audited) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		if !needsAudit(conn.Spec()) {
			return next(ctx, conn)
		}
		var entry record.AuditEntry
		err := next(ctx, inspectedStream{conn, func(message any) error {
			if entry.ID != "" {
				return nil
			}
			entry = auditEntry(ctx, conn.Spec().Procedure, message)
			return a.write(ctx, entry)
		}})
		if entry.ID != "" {
			_ = a.conclude(ctx, entry, err)
		}
		return err
	}
}

func (audited) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

func (a audited) conclude(ctx context.Context, entry record.AuditEntry, outcome error) error {
	entry.Outcome = outcomeOf(outcome)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditTimeout)
	defer cancel()
	err := a.write(ctx, entry)
	if err != nil {
		a.Log.WarnContext(ctx, "a call's outcome is missing from the audit trail", "entry", entry, "error", err)
	}
	return err
}

func (a audited) write(ctx context.Context, entry record.AuditEntry) error {
	return a.Store.Write(store.OnBehalfOf(ctx, entry.Project), func(tx *store.Tx) error { return tx.PutAuditEntry(ctx, entry) })
}
