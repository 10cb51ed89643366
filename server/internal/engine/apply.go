package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/export"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/refusal"
)

// apply brings the stack to the pending revision, and commits it or backs out.
func (r *run) apply() error {
	// The rollbacks and clean-ups of cells are tried again.
	r.restart(record.RollingBack)
	r.restart(record.CleaningUp)
	// A failure on record is final, or a crash would turn it into a retry.
	if !r.failedOutsideCells() {
		r.clearForRestart()
	}
	if !r.failedOutsideCells() {
		committed, err := r.goForward()
		if err != nil {
			return err
		}
		if committed {
			return r.cleanUp()
		}
	}
	r.abandon("")
	switch {
	case r.options.Hold:
		return nil
	case r.failedOutsideCells():
		if err := r.proceed(func(t *transition) error { return t.enter(record.RollingBack) }); err != nil {
			return err
		}
		return r.rollBack()
	}
	// Only cells failed. The parent is held, and the other cells finish their work.
	tried := r.journal.operation()
	r.sweepObsolete(record.CleaningUp, func(row *record.Resource) bool {
		return row.Cell != "" && !slices.ContainsFunc(tried.Failures, func(f record.Failure) bool { return record.Within(row.Path, f.Cell) })
	})
	return r.halted()
}

func (r *run) failedOutsideCells() bool {
	return slices.ContainsFunc(r.journal.operation().Failures, func(f record.Failure) bool { return f.Phase == record.Applying && f.Cell == "" })
}

func (r *run) goForward() (committed bool, err error) {
	p := r.newPass(r.wanted, record.Applying)
	defer p.stop()
	outputs, ok := p.revision(r.options.Revision)
	return r.conclude(p, outputs, ok)
}

// conclude commits a pass that got through, or else sees that the cause is on record.
func (r *run) conclude(p *pass, outputs []record.Output, ok bool) (committed bool, err error) {
	if err := r.halted(); err != nil {
		return false, err
	}
	if ok {
		err = r.commit(p, outputs)
	} else if !r.failedOutsideCells() {
		err = context.Cause(r.wanted)
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		r.fail(record.Failure{Message: refused.Message})
		return false, nil
	}
	if r.failIfStopped(err) {
		return false, nil
	}
	return ok && err == nil, err
}

// failIfStopped records a cancel or a time-out as the failure that it counts as.
func (r *run) failIfStopped(cause error) bool {
	switch {
	case errors.Is(cause, errCancelled):
		r.fail(record.Failure{Message: "Cancelled on request.", Cancel: true})
	case errors.Is(cause, errTimedOut):
		r.fail(record.Failure{Message: fmt.Sprintf("Not done within the time-out of %s.", r.options.Timeout)})
	default:
		return false
	}
	return true
}

// fail records a failure of the current phase as a whole.
func (r *run) fail(failure record.Failure) {
	failure.Phase = r.journal.operation().Phase
	r.journal.record(entry{failures: []record.Failure{failure}})
}

// commit makes the pending revision the stack's, in one transaction.
func (r *run) commit(p *pass, outputs []record.Output) error {
	rows := r.rows.Within("")
	if err := checkProtection(rows, p.selection); err != nil {
		return err
	}
	exports, err := plan.Exports(p.exported)
	if err != nil {
		return refusal.Invalid.Errorf("stack", r.stack.Name, "%s.", err)
	}
	settled := plan.Settle(rows, p.selection, plan.Committed)
	return r.proceed(func(t *transition) error {
		if t.stop == record.StopCancel {
			return errCancelled
		}
		revision, err := t.Revision(t.ctx, t.stack.ID, r.options.Revision)
		if err != nil {
			return err
		}
		if err := (export.Change{Stack: t.stack, Revision: revision, Exports: exports}).Check(t.ctx, t.Queries); err != nil {
			return err
		}
		if p.recovering {
			if err := r.fileDraft(t); err != nil {
				return err
			}
		}
		revision.WasCommitted, revision.Sightings = true, nil
		if err := t.PutRevision(t.ctx, revision); err != nil {
			return err
		}
		t.stack.Committed, t.stack.Pending, t.stack.Description = revision.Number, 0, revision.Description
		t.settled = settled
		if err := t.publish(outputs, exports); err != nil {
			return err
		}
		return t.enter(record.CleaningUp)
	})
}

// checkProtection repeats the plan's check, for what the plan could not know.
func checkProtection(rows []*record.Resource, selection plan.Selection) error {
	if paths := plan.Endangered(rows, selection); len(paths) > 0 {
		return Protected(paths)
	}
	return nil
}

// Protected is the refusal to delete or replace protected resources.
func Protected(paths []string) error {
	return refusal.Protected.Errorf("resource", paths[0],
		"this would delete or replace what is protected: %s. Lift the protection first, in a change of its own or with `belay stack unprotect`.",
		strings.Join(paths, ", ")).By(paths...)
}
