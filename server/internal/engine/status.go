package engine

import (
	"context"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// statuses are a stack's while a phase runs, and if the operation ends in it.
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

// Cancellable reports whether a cancel would stop the operation where it is now.
// Going backward is never cancelled, since there is nowhere further back to go.
func Cancellable(op *record.Operation) bool {
	applies := op.Kind == record.KindCreate || op.Kind == record.KindRecover || op.Kind == record.KindUpdate || op.Kind == record.KindScale || op.Kind == record.KindRestart
	return op.Kind == record.KindDestroy || op.Kind == record.KindRun || applies && (op.Phase == "" || op.Phase == record.Applying)
}

// Begin gives a free stack to an operation, and puts both in their first state.
// The caller stores them.
func Begin(ctx context.Context, tx *store.Tx, stack *record.Stack, op *record.Operation) error {
	stack.Holder = op.ID
	switch op.Kind {
	case record.KindCreate, record.KindRecover, record.KindUpdate, record.KindScale, record.KindRestart:
		op.Phase, stack.Pending = record.Applying, op.Options.Revision
	case record.KindMove:
		op.Phase = record.Applying
	case record.KindRollback:
		if op.Phase = record.RollingBack; stack.Status == record.CreateFailed || stack.Status == record.UpdateFailed {
			op.Options.Cause = stack.Reason
		}
	case record.KindCleanup:
		op.Phase = record.CleaningUp
	case record.KindDestroy:
		op.Phase = record.Destroying
		if stack.Role != "" {
			if err := tx.AbandonJobs(ctx, stack.ID, "a destroy took over, which cancels whatever is live"); err != nil {
				return err
			}
		}
	case record.KindRun:
		op.Phase, op.StackStatus = record.RunningJobs, stack.Status
		stack.Retry.Options.DeleteResults = false // that was said of earlier results
		return nil
	case record.KindMark:
		op.Phase, op.StackStatus = record.Applying, stack.Status
		return nil
	case record.KindRetryLeftovers:
		// Leftovers are no part of the stack, so its status says nothing of them.
		op.Phase, op.StackStatus = record.CleaningUp, stack.Status
		return nil
	}
	stack.Retry = record.Retry{}
	stack.Hold.Retry = false
	stack.Status, stack.Reason = statusesOf(stack, op).running, ""
	op.StackStatus = stack.Status
	return tx.AddEvents(ctx, stack.ID, op.Stamp(record.Event{Status: stack.Status}))
}
