package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/lifecycle"
	"github.com/belay-run/belay/server/internal/store"
)

// transition is a change of the stack itself. It is made between passes, when
// no step is running, and under the project's lock.
type transition struct {
	*store.Tx
	ctx   context.Context
	stack *record.Stack
	op    record.Operation
	// stop is the stored request, which the run may not have heard of yet.
	stop record.Stop
	// settled says which rows change their standing.
	settled []plan.Settlement
	// reclaimed are the leftovers that an import has made into resources again.
	reclaimed []string
}

// transit runs work, perhaps several times, until it is durable once.
func (r *run) transit(work func(*transition) error) error {
	if err := r.journal.Sync(r.alive); err != nil {
		return err
	}
	var made *transition
	err := r.Store.WithRetry(r.alive, func() error {
		return r.Store.Change(r.alive, r.stack.Project, func(tx *store.Tx) (err error) {
			t := &transition{Tx: tx, ctx: r.alive, op: r.journal.Operation()}
			t.op.Writes++
			if err := t.CheckWrite(t.ctx, &t.op); err != nil {
				return err
			}
			t.stop, err = t.StopRequested(t.ctx, t.op.ID)
			if err != nil {
				return err
			}
			t.stack, err = t.Stack(t.ctx, t.op.Project, t.op.StackID)
			if err != nil {
				return err
			}
			if err := work(t); err != nil {
				return err
			}
			made = t
			return r.writeTransition(t)
		})
	})
	if err != nil && !errors.Is(err, store.ErrAlreadyWritten) {
		return err
	}
	for _, settled := range made.settled {
		r.rows.Put(settled.Apply(r.rows.Get(settled.ID)))
	}
	for _, id := range made.reclaimed {
		r.rows.Drop(id)
	}
	r.stack = made.stack
	r.journal.SetOperation(made.op)
	r.control.Stored(made.op.ID)
	return nil
}

func (r *run) writeTransition(t *transition) error {
	// A commit makes most rows live and changes nothing else in them.
	var live []string
	var rewritten []*record.Resource
	for _, settled := range t.settled {
		row := r.rows.Get(settled.ID)
		if settled.Standing == record.Live && row.Former.Token != "" {
			t.reclaimed = append(t.reclaimed, row.Former.Token)
		}
		if settled.OnlyPromotes(row) {
			live = append(live, row.ID)
		} else {
			rewritten = append(rewritten, settled.Apply(row))
		}
	}
	if err := t.DropResources(t.ctx, t.reclaimed); err != nil {
		return err
	}
	if err := t.MakeLive(t.ctx, live); err != nil {
		return err
	}
	if err := t.PutResources(t.ctx, t.op.Project, rewritten); err != nil {
		return err
	}
	if err := t.Advance(t.ctx, &t.op); err != nil {
		return err
	}
	return t.PutStack(t.ctx, t.stack)
}

// proceed is transit for an operation that means to go on afterwards.
func (r *run) proceed(work func(*transition) error) error {
	return r.transit(func(t *transition) error {
		if t.stop == record.StopPreempt {
			return errPreempted
		}
		return work(t)
	})
}

// enter moves the operation to a phase.
func (t *transition) enter(phase record.Phase) error {
	return lifecycle.Enter(t.ctx, t.Tx, t.stack, &t.op, phase)
}

// warn tells the user of something about the whole stack that is no failure.
func (t *transition) warn(message string) error {
	return t.AddEvents(t.ctx, t.stack.ID, t.op.Warn(record.Warning{Message: message})...)
}

// publish makes outputs and exports the stack's.
func (t *transition) publish(outputs []record.Output, exports []record.Export) error {
	t.stack.Outputs = outputs
	// What a recovery could not find is nothing to import.
	exports = slices.DeleteFunc(slices.Clone(exports), func(export record.Export) bool { return !export.Value.Known() })
	return t.SetExports(t.ctx, t.stack, exports)
}
