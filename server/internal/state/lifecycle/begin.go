package lifecycle

import (
	"context"
	"slices"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// begin gives a free stack to an operation, and puts both in their first state.
func begin(ctx context.Context, tx *store.Tx, stack *record.Stack, op *record.Operation) error {
	stack.Holder = op.ID
	op.Phase = firstPhase(op.Kind)
	switch {
	case appliesRevision(op.Kind):
		stack.Pending = op.Common().Revision
	case op.Kind == record.KindRollback && (stack.Status == record.CreateFailed || stack.Status == record.UpdateFailed):
		change := op.Change()
		change.Cause = stack.Reason
		change.CauseRemedies = stack.Remedies
		op.Options = change
	case op.Kind == record.KindRun:
		stack.Retry.KeepResults() // the user agreed to lose the earlier results, not this run's
	case op.Kind == record.KindDestroy && stack.Role != "":
		if err := tx.AbandonJobs(ctx, stack.ID, "a destroy took over, which cancels whatever is live"); err != nil {
			return err
		}
	}
	if !op.Kind.SetsStatus() {
		op.StackStatus = stack.Status
		return nil
	}
	stack.Retry = record.Retry{}
	stack.Hold.Retry = false
	return announce(ctx, tx, stack, op, statusesOf(stack, op).running, "")
}

func firstPhase(kind record.Kind) record.Phase {
	switch kind {
	case record.KindRollback:
		return record.RollingBack
	case record.KindCleanup, record.KindRetryLeftovers:
		return record.CleaningUp
	case record.KindDestroy:
		return record.Destroying
	case record.KindRun:
		return record.RunningJobs
	default:
		return record.Applying
	}
}

// appliesRevision reports whether operations of a kind go forward to a revision, and commit it.
func appliesRevision(kind record.Kind) bool {
	return slices.Contains([]record.Kind{
		record.KindCreate, record.KindRecover, record.KindUpdate, record.KindScale, record.KindRestart,
	}, kind)
}

// Cancellable reports whether a cancel would stop the operation where it is now.
// Going backward is never cancelled, since there is nowhere further back to go.
func Cancellable(op *record.Operation) bool {
	uncommitted := op.Phase == "" || op.Phase == record.Applying
	return op.Kind == record.KindDestroy || op.Kind == record.KindRun || appliesRevision(op.Kind) && uncommitted
}
