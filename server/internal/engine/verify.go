package engine

import (
	"slices"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/engine/object"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// verifyRestored checks the rows of a stack that was backed up in the middle of a change.
// That change has since gone one way or the other, and the record does not know which:
// either the new object or the original may have been live for weeks. So rows whose objects
// are gone are dropped, and an object that may be in use is retained where it would be deleted.
func (r *run) verifyRestored(op *record.Operation) error {
	rows := r.rowsWhere("", func(row *record.Resource) bool { return row.Nest == nil && row.Stage != record.Rejected })
	interrupted := r.interruptedRevision()
	updates := r.possibleUpdates(interrupted)
	answers := make([]error, len(rows))
	r.walker.Each(r.working, len(rows), func(i int) { rows[i], answers[i] = r.lookFor(rows[i], updates) })
	var present []*record.Resource
	for i, row := range rows {
		if !provider.NotFound.Is(answers[i]) && !provider.Foreign.Is(answers[i]) {
			present = append(present, row)
		}
	}
	unrecorded, unsearched := r.scanForUnrecorded(r.working, interrupted, present)
	if err := r.halted(); err != nil {
		return err
	}
	for i, row := range rows {
		// A successor of the same name reads as someone else's.
		succeeds := func(other *record.Resource) bool { return other.Type == row.Type && other.Object.ID == row.Object.ID }
		if provider.Foreign.Is(answers[i]) && slices.ContainsFunc(unrecorded, succeeds) {
			answers[i] = provider.NotFound.Errorf("a later object has its name")
		}
	}
	// What a plan from before the restore agreed to replace or remove may have stayed in use.
	stalePlan := op.Phase == record.Applying && r.stack.PredatesRestore(op.ID)
	unsure := map[string]bool{} // by path
	for i, row := range rows {
		deleting := row.Stage == record.Deleting || row.Stage == record.DeleteBroke
		if answers[i] != nil && !deleting {
			unsure[row.Path] = true
		}
	}

	// One entry, or a crash could drop a row and lose the reason to keep its sibling.
	e := journal.Entry{Put: unrecorded}
	r.unaccounted = map[string]bool{}
	for i, row := range rows {
		served, known := r.Types.Type(row.Type)
		holdsData := (!known || !served.Dataless) && row.Stage != record.Broken
		_, updated := updates[row.ID]
		samePath := func(other *record.Resource) bool { return other.Path == row.Path && other.Type == row.Type }
		switch {
		case provider.NotFound.Is(answers[i]) && row.Stage == record.Intended:
		case provider.NotFound.Is(answers[i]):
			e.Drop = append(e.Drop, row.ID)
			e.Events = append(e.Events, row.Event(record.DeleteComplete, "It has been deleted since the backup."))
			if row.Standing == record.Live {
				gone := record.Warning{Path: row.Path, Message: row.Object.ID + " has been deleted since the backup."}
				e.Warnings = append(e.Warnings, gone)
				r.unaccounted[row.Path] = slices.ContainsFunc(unsearched, row.Binding.SameAccount)
			}
		case holdsData && row.Object.ID != "" && slices.ContainsFunc(unrecorded, samePath):
			// Either may be the one in use, so the user has to say which, by importing it.
			e.Put = append(e.Put, row.With(func(row *record.Resource) {
				row.Standing = record.Leftover
				row.Cause = record.Retained
				row.Stage = record.Found
				row.SetNote("The stack got another object for it after the backup, and may be using either.")
			}))
		case holdsData && (stalePlan || r.unsettled(row) || unsure[row.Path] && len(r.rows.At(row.Path)) > 1):
			e.Put = append(e.Put, row.With(func(row *record.Resource) { row.Retain = true }))
		case updated:
			e.Put = append(e.Put, row)
		}
	}
	r.journal.Record(e)
	return r.proceed(func(t *transition) error {
		t.stack.Unverified = false
		return nil
	})
}

// lookFor reads a row's object. It returns the row with any ID that it lacked. If updates has
// a change for the row, that is recorded as an update which may have been made.
func (r *run) lookFor(row *record.Resource, updates map[string]plan.Change) (*record.Resource, error) {
	step, err := r.objects.Open(r.working, row)
	if err == nil && row.Stage == record.Intended {
		return seek(step)
	}
	if err == nil {
		_, err = step.Inspect()
	}
	if row.Standing != record.Live || row.Stage != record.Ready {
		return row, err
	}
	observed := row.Object.Properties
	if err == nil {
		if seen, unread := step.Observe(); unread == nil {
			observed = seen.Properties
		}
	}
	if !observed.Equal(row.Object.Properties) {
		r.journal.Warn(row.Path, "It is not as the restored record has it, and may have changed since the backup. "+
			"Check the stack for drift.", remedy.CheckDrift.OnStack(r.stack.Name))
	}
	if change, updated := updates[row.ID]; updated {
		return r.perhapsUpdated(row, change, observed), err
	}
	return row, err
}

// seek looks for the object of a row that was backed up before its create was answered.
func seek(step *object.Step) (*record.Resource, error) {
	row := step.Row()
	identity, found, err := step.Seek()
	switch {
	case err != nil:
		return row, err
	case !found:
		return row, provider.NotFound.Errorf("nothing has its mark")
	}
	return row.With(func(row *record.Resource) {
		row.Stage = record.Creating
		row.Object.Identity = identity
	}), nil
}

// unsettled reports whether a rollback or a clean-up might delete a row's object
// unasked. Even an obsolete one may have been taken back into use since the backup.
func (r *run) unsettled(row *record.Resource) bool {
	if row.Standing != record.Live || row.Cell == "" {
		return row.Standing != record.Live
	}
	// A cell commits before its stack does.
	cell := r.rows.LiveAt(row.Cell)
	return cell == nil || cell.Nest == nil || cell.Nest.Revision > r.stack.Committed
}
