package engine

import (
	"context"
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// verifyRestored checks the rows of a stack that was backed up in the middle of a
// change. That change has since gone one way or the other, and the record does not
// know which: what it takes for a new object, to be deleted by a rollback, may have
// been live for weeks. So rows whose objects are gone are dropped, and an object
// that may be the one in use is retained where it would have been deleted.
func (r *run) verifyRestored() error {
	rows := slices.DeleteFunc(r.rows.Within(""), func(row *record.Resource) bool { return row.Nest != nil || row.Stage == record.Rejected })
	answers := make([]error, len(rows))
	r.walk(r.working, independent(len(rows), func(i int) bool {
		rows[i], answers[i] = r.lookFor(rows[i])
		return true
	}))
	if err := r.halted(); err != nil {
		return err
	}

	unsure := map[string]bool{} // by path
	for i, row := range rows {
		deleting := row.Stage == record.Deleting || row.Stage == record.DeleteBroke
		unsure[row.Path] = unsure[row.Path] || answers[i] != nil && !deleting
	}
	// One entry, or a crash could drop a row and lose the reason to keep its sibling.
	var e entry
	for i, row := range rows {
		served, known := r.Types.Type(row.Type)
		switch {
		case provider.NotFound.Is(answers[i]) && row.Stage == record.Intended:
		case provider.NotFound.Is(answers[i]):
			e.drop = append(e.drop, row.ID)
			e.events = append(e.events, eventOf(row, record.DeleteComplete, "It has been deleted since the backup."))
			if row.Standing == record.Live {
				e.warnings = append(e.warnings, record.Warning{Path: row.Path, Message: row.Object.ID + " has been deleted since the backup."})
			}
		case known && served.Dataless, row.Stage == record.Broken:
		case r.unsettled(row), unsure[row.Path] && len(r.rows.At(row.Path)) > 1:
			e.put = append(e.put, row.With(func(row *record.Resource) { row.Spare = true }))
		}
	}
	r.journal.record(e)
	return r.proceed(func(t *transition) error {
		t.stack.Unverified = false
		return nil
	})
}

// lookFor reads a row's object, and returns the row with any ID that it lacked.
func (r *run) lookFor(row *record.Resource) (*record.Resource, error) {
	s, err := r.stepOn(r.working, row)
	if err != nil {
		return row, err
	}
	if row.Stage != record.Intended {
		_, err = s.inspect()
		if err == nil && row.Standing == record.Live && row.Stage == record.Ready && s.differs() {
			r.warn(row.Path, "It is not as the restored record has it, and may have changed since the backup. Check with `belay stack drift`.")
		}
		return row, err
	}
	identity, found, err := s.seek()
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

// differs reports whether an object is seen to have other properties than its row.
func (s *step) differs() bool {
	observer, observes := s.handler.(provider.Observer)
	var seen provider.Observation
	return observes && s.ask(func(ctx context.Context) (err error) {
		seen, err = observer.Observe(ctx, s.row.Object)
		return err
	}) == nil && !seen.Properties.Equal(s.row.Object.Properties)
}
