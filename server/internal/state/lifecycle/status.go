// Package lifecycle holds the rules by which an operation takes a stack, moves it
// from status to status, and gives it up. They are shared by the dispatcher, which
// begins and pre-empts operations, and the engine, which runs them.
//
// Each function changes the stack and the operation in memory, and adds their events
// to the transaction. The caller stores the two.
package lifecycle

import (
	"context"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// statuses are the stack's status while a phase runs, and if the operation completes or fails in that phase.
type statuses struct{ running, complete, failed record.Status }

func statusesOf(stack *record.Stack, op *record.Operation) statuses {
	switch {
	case op.Phase == record.Destroying:
		return statuses{record.DeleteInProgress, record.DeleteComplete, record.DeleteFailed}
	case op.Phase == record.RollingBack && stack.Committed == 0:
		return statuses{record.RollbackInProgress, record.RollbackComplete, record.RollbackFailed}
	case op.Phase == record.RollingBack:
		return statuses{record.UpdateRollbackInProgress, record.UpdateRollbackComplete, record.UpdateRollbackFailed}
	case op.Kind == record.KindRecover && stack.Committed > 0:
		return statuses{record.CreateInProgress, record.CreateComplete, record.CreateComplete} // as the earlier recovery left it
	case op.Kind == record.KindRecover:
		return statuses{record.CreateInProgress, record.CreateComplete, record.DeleteComplete}
	case op.Phase == record.CleaningUp && op.Kind == record.KindCreate:
		return statuses{record.CreateInProgress, record.CreateComplete, record.UpdateCleanupFailed}
	case op.Phase == record.CleaningUp:
		return statuses{record.UpdateCleanupInProgress, record.UpdateComplete, record.UpdateCleanupFailed}
	case stack.Committed == 0:
		return statuses{record.CreateInProgress, record.CreateComplete, record.CreateFailed}
	default:
		return statuses{record.UpdateInProgress, record.UpdateComplete, record.UpdateFailed}
	}
}

// SetStatus changes the stack's status, and tells whoever is watching.
func SetStatus(ctx context.Context, tx *store.Tx, stack *record.Stack, op *record.Operation, status record.Status, reason string) error {
	if stack.Status == status && stack.Reason == reason {
		return nil
	}
	return announce(ctx, tx, stack, op, status, reason)
}

func announce(ctx context.Context, tx *store.Tx, stack *record.Stack, op *record.Operation, status record.Status, reason string) error {
	stack.Status = status
	stack.Reason = reason
	stack.Remedies = remediesIn(reason, op)
	op.StackStatus = status
	return tx.AddEvents(ctx, stack.ID, op.Stamp(record.Event{Status: status, Message: reason, Remedies: stack.Remedies}))
}

// Enter moves a running operation to another phase.
func Enter(ctx context.Context, tx *store.Tx, stack *record.Stack, op *record.Operation, phase record.Phase) error {
	op.Phase = phase
	return SetStatus(ctx, tx, stack, op, statusesOf(stack, op).running, describeFailures(op.Failures))
}
