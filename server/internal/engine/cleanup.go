package engine

import (
	"slices"

	"github.com/belay-run/belay/server/internal/engine/object"
	"github.com/belay-run/belay/server/internal/engine/teardown"
	"github.com/belay-run/belay/server/internal/nest"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// cleanUp deletes what the committed revision removed or replaced.
func (r *run) cleanUp() error {
	r.forgetFailuresOf(record.CleaningUp)
	return r.cleanUpIn(record.CleaningUp)
}

// cleanUpIn removes the obsolete objects of a stack that matches its revision. If that
// deletes a member that a nest still names, or alters an object that stays, their readers are brought up to date.
func (r *run) cleanUpIn(phase record.Phase) error {
	tried := map[string]bool{}
	untried := func(row *record.Resource) bool {
		first := !tried[row.ID]
		tried[row.ID] = true
		return first
	}
	r.removeObsolete(phase, untried)
	if err := r.halted(); err != nil {
		return err
	}
	namesDeleted := slices.ContainsFunc(r.rows.Within(""), func(row *record.Resource) bool {
		return row.Standing == record.Live && nest.WithoutDeleted(row, r.rows) != nil
	})
	altered := r.rereadAltered(phase)
	if altered || namesDeleted {
		if err := r.refresh(phase); err != nil {
			return err
		}
		r.removeObsolete(phase, untried)
	}
	return r.halted()
}

func isObsolete(row *record.Resource) bool { return row.Standing == record.Obsolete }

// removeObsolete removes those of the stack's obsolete objects that match.
func (r *run) removeObsolete(phase record.Phase, match func(*record.Resource) bool) {
	doomed := r.rowsWhere("", func(row *record.Resource) bool { return isObsolete(row) && match(row) })
	r.remover.Remove(r.working, teardown.Request{Phase: phase, Doomed: r.remover.WithBlockingLeftovers("", doomed)})
}

// rereadAltered reads the objects that a delete has altered, and reports whether there are any.
func (r *run) rereadAltered(phase record.Phase) bool {
	var rows []*record.Resource
	op := r.journal.Operation()
	for _, id := range union(op.Change().Altered) {
		if row := r.rows.Get(id); row != nil && row.Standing == record.Live && row.Stage == record.Ready {
			rows = append(rows, row)
		}
	}
	r.walker.Each(r.working, len(rows), func(i int) {
		step, err := r.objects.Open(r.working, rows[i])
		if err == nil {
			err = step.Reread()
		}
		// That an object is gone or foreign is for the next plan, or drift, to say.
		if err != nil && !provider.NotFound.Is(err) && !provider.Foreign.Is(err) {
			r.journal.Record(object.FailureEntry(r.working, err, record.Failure{Phase: phase, Path: rows[i].Path}))
		}
	})
	return len(rows) > 0
}

// refresh walks the committed revision again, after the record has changed under it.
func (r *run) refresh(phase record.Phase) error {
	p := r.newPass(r.working, phase, reverting)
	defer p.stop()
	if phase == record.CleaningUp && r.change.Reaction == nil {
		// The plan showed what might follow from this clean-up.
		committed, err := r.storedRevision(r.stack.Committed)
		if err != nil {
			return err
		}
		p.consent.Replace = committed.Consent.Replace
	}
	outputs, ok := p.walkRevision(r.stack.Committed)
	if err := r.halted(); err != nil || !ok {
		return err
	}
	return r.proceed(func(t *transition) error { return r.reinstate(t, p, outputs) })
}

// move updates the marks of the rows that were renamed when the move was accepted.
func (r *run) move() error {
	r.forgetFailuresOf(record.Applying)
	if err := r.refresh(record.Applying); err != nil {
		return err
	}
	r.removeObsolete(record.Applying, isObsolete)
	return r.halted()
}
