package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/export"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// rollBack returns the stack to its committed revision, or to nothing, and goes
// on past failures.
func (r *run) rollBack() error {
	r.restart(record.RollingBack)
	p := r.newRestoringPass(r.working, record.RollingBack)
	defer p.stop()
	var err error
	if p.consent, err = r.pendingConsent(); err != nil {
		return err
	}
	outputs, restored := []record.Output(nil), true
	if r.stack.Committed > 0 {
		outputs, restored = p.revision(r.stack.Committed)
	}
	if err := r.halted(); err != nil {
		return err
	}
	err = r.proceed(func(t *transition) error {
		if !restored {
			t.settled = plan.Settle(r.rows.Within(""), p.selection, plan.PartlyRestored)
			return nil
		}
		t.stack.Pending = 0
		if err := r.reinstate(t, p, outputs); err != nil || t.stack.Committed == 0 {
			return err
		}
		return t.setStatus(record.UpdateRollbackCleanupInProgress, t.stack.Reason)
	})
	if err != nil {
		return err
	}
	if restored {
		err = r.tidy(record.RollingBack, true)
	} else {
		err = r.tidyPartly(p.selection)
	}
	if err != nil {
		return err
	}
	for _, row := range r.rows.Within("") {
		if row.Standing == record.Provisional && row.Nest == nil {
			r.warn(row.Path, cmp.Or(row.Note, "It was not removed."))
		}
	}
	return nil
}

// pendingConsent is the harm that the user accepted on the way forward. Undoing
// a replacement may take the same again.
func (r *run) pendingConsent() (consent record.Consent, err error) {
	if r.stack.Pending == 0 || r.stack.Pending == r.stack.Committed { // a reaction has none
		return consent, nil
	}
	return r.consentOf(r.stack.Pending)
}

func (r *run) consentOf(number int) (consent record.Consent, err error) {
	err = r.Store.Patiently(r.alive, func() error {
		revision, err := r.Store.Revision(r.alive, r.stack.ID, number)
		if err == nil {
			consent = revision.Consent
		}
		return err
	})
	return consent, err
}

// reinstate records that a pass has put the committed revision in place.
func (r *run) reinstate(t *transition, p *pass, outputs []record.Output) error {
	t.settled = plan.Settle(r.rows.Within(""), p.selection, plan.Restored)
	exports, err := plan.Exports(p.exported)
	if err != nil {
		return err
	}
	if t.stack.Committed == 0 {
		return t.publish(outputs, exports)
	}
	revision, err := t.Revision(t.ctx, t.stack.ID, t.stack.Committed)
	if err != nil {
		return err
	}
	change := export.Change{Stack: t.stack, Revision: revision, Exports: exports}
	// An object that had to be made again has another ID, and the old one is of use to nobody.
	broken, err := change.Broken(t.ctx, t.Queries)
	if err != nil {
		return err
	}
	for _, b := range broken {
		message := fmt.Sprintf("The export %q could not keep its value. Update %s, which imported it.", b.Name, strings.Join(b.Importers, ", "))
		if err := t.warn(record.Warning{Message: message}); err != nil {
			return err
		}
	}
	// After a failed destroy, another stack may have taken an export's name.
	if exports, err = change.Unclaimed(t.ctx, t.Queries); err != nil {
		return err
	}
	return t.publish(outputs, exports)
}

// cleanUp deletes what the committed revision removed or replaced.
func (r *run) cleanUp() error {
	r.restart(record.CleaningUp)
	return r.tidy(record.CleaningUp, true)
}

// tidy sweeps the obsolete rows. If that deletes a cell or alters an object that
// stays, and the stack matches its revision, their readers are brought up to date.
func (r *run) tidy(phase record.Phase, sound bool) error {
	tried := map[string]bool{}
	untried := func(row *record.Resource) bool {
		first := !tried[row.ID]
		tried[row.ID] = true
		return first
	}
	r.sweepObsolete(phase, untried)
	stale := slices.ContainsFunc(r.rows.Within(""), func(row *record.Resource) bool {
		return row.Standing == record.Live && plan.RegistersDeletedCell(row, r.rows)
	})
	if sound && r.halted() == nil && (r.rereadAltered(phase) || stale) {
		if err := r.refresh(phase); err != nil {
			return err
		}
		r.sweepObsolete(phase, untried)
	}
	return r.halted()
}

// rereadAltered reads the objects that a delete has altered, and reports whether there are any.
func (r *run) rereadAltered(phase record.Phase) bool {
	var rows []*record.Resource
	for _, id := range union(r.journal.operation().Options.Altered, nil) {
		if row := r.rows.Get(id); row != nil && row.Standing == record.Live && row.Stage == record.Ready {
			rows = append(rows, row)
		}
	}
	r.walk(r.working, independent(len(rows), func(i int) bool {
		s, err := r.stepOn(r.working, rows[i])
		if err == nil {
			err = s.reread()
		}
		// That an object is gone or foreign is for the next plan, or drift, to say.
		if err != nil && !provider.NotFound.Is(err) && !provider.Foreign.Is(err) {
			r.journal.record(setbackEntry(r.working, err, record.Failure{Phase: phase, Path: rows[i].Path}))
		}
		return err == nil
	}))
	return len(rows) > 0
}

// tidyPartly sweeps after a rollback that failed. A cell commits before its stack,
// so an obsolete object in one may be an original that the next rollback needs.
func (r *run) tidyPartly(reached plan.Selection) error {
	r.sweepObsolete(record.RollingBack, func(row *record.Resource) bool {
		_, restored := reached[row.Path]
		return restored || row.Cell == "" || row.Nest == nil && !row.Usable()
	})
	return r.halted()
}

// refresh evaluates the committed revision again, after the record has changed under it.
func (r *run) refresh(phase record.Phase) error {
	p := r.newRestoringPass(r.working, phase)
	defer p.stop()
	if phase == record.CleaningUp && r.options.Reaction == nil {
		// The plan showed what might follow from this clean-up.
		consent, err := r.consentOf(r.stack.Committed)
		if err != nil {
			return err
		}
		p.consent.Replace = consent.Replace
	}
	outputs, ok := p.revision(r.stack.Committed)
	if err := r.halted(); err != nil || !ok {
		return err
	}
	return r.proceed(func(t *transition) error { return r.reinstate(t, p, outputs) })
}

// move updates the marks of the rows that were renamed when it was accepted.
func (r *run) move() error {
	r.restart(record.Applying)
	if err := r.refresh(record.Applying); err != nil {
		return err
	}
	return r.tidy(record.Applying, false)
}

// sweepObsolete deletes the stack's obsolete objects that admit accepts.
func (r *run) sweepObsolete(phase record.Phase, admit func(*record.Resource) bool) {
	r.sweep(r.working, sweeping{phase: phase, doomed: r.withBlockingLeftovers("", r.obsolete("", admit))})
}

// obsolete returns the obsolete rows within a path that admit accepts.
func (r *run) obsolete(within string, admit func(*record.Resource) bool) []*record.Resource {
	return slices.DeleteFunc(r.rows.Within(within), func(row *record.Resource) bool {
		return row.Standing != record.Obsolete || admit != nil && !admit(row)
	})
}
