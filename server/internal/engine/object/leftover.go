package object

import (
	"context"
	"errors"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
)

var leftInPlace = record.Warning{
	Message:  "Some objects were left in place. They are listed as leftovers.",
	Remedies: []remedy.Remedy{remedy.ListLeftovers.Remedy()},
}

// AskedFor reports whether a row is a leftover that the operation has to delete.
func (m *Manager) AskedFor(row *record.Resource) bool {
	return row.Standing == record.Leftover && m.config.RetriesLeftovers
}

// Leave gives up on an object, and keeps it listed as a leftover. It makes no call.
func (m *Manager) Leave(row *record.Resource, cause record.Cause, why string, remedies ...remedy.Remedy) {
	row = row.With(func(row *record.Resource) {
		row.Standing = record.Leftover
		row.Cause = cause
		row.SetNote(why, remedies...)
		// A leftover outlives the rows of nests, and a later try at it must still know the order.
		row.DependsOn = m.config.Rows.ThroughNests(row.DependsOn)
	})
	m.config.Journal.Record(journal.Entry{
		Put:           []*record.Resource{row},
		Events:        []record.Event{row.Event(record.DeleteSkipped, why)},
		Warnings:      []record.Warning{leftInPlace},
		StepCompleted: true,
	})
}

// GiveUp is Leave for an object whose step has failed with err.
func (m *Manager) GiveUp(row *record.Resource, cause record.Cause, err error) {
	if failed, ok := errors.AsType[stepError](err); ok {
		row = failed.row
	}
	m.Leave(row, cause, "Given up on: "+record.Sentence(err.Error()), remedy.Of(err)...)
}

// Retain leaves an object in place as a leftover, marked so that a reap leaves it too.
func (m *Manager) Retain(ctx context.Context, row *record.Resource, why string, remedies ...remedy.Remedy) error {
	served, known := m.config.Types.Type(row.Type)
	needsMark := known && !served.Unmarked && !row.Object.Mark.Keep && row.Usable()
	if known && served.RunsWork && row.Object.ID != "" {
		if err := m.stopWork(ctx, row); err != nil {
			return NotDeleted(row, err)
		}
		// Marking is an update, which would resume one that broke off, and so start more work.
		needsMark = needsMark && len(row.Object.Earlier) == 0
	}
	// After a restore, that update would set the object back to what the backup has.
	if row.Retain && row.Standing == record.Live && len(row.Object.Earlier) > 0 {
		needsMark = false
	}
	if needsMark {
		s, err := m.Open(ctx, row)
		if err == nil {
			err = s.SetKeep(true)
			row = s.row
		}
		switch {
		case errors.Is(err, ErrVanished):
			return nil
		case Interrupted(err):
			return err
		case err != nil:
			why += " It could not be marked to keep: " + record.Sentence(err.Error())
			remedies = remedy.Merge(remedies, remedy.Of(err))
		}
	}
	m.Leave(row, record.Retained, why, remedies...)
	return nil
}
