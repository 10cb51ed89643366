package engine

import (
	"context"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// create makes the object of a new row.
func (s *step) create(row *record.Resource) error {
	if err := s.intend(row); err != nil {
		return err
	}
	if err := s.bringAbout(false); err != nil {
		return err
	}
	return s.completeCreate()
}

// resume goes on with a create that a crash or a failure cut short.
func (s *step) resume() error {
	s.put(s.row.With(func(row *record.Resource) { row.Note = "" }))
	if s.row.Borrowed {
		return s.mark()
	}
	if s.row.Stage == record.Intended {
		if err := s.bringAbout(true); err != nil {
			return err
		}
	}
	return s.completeCreate()
}

// bringAbout gets the object an ID. While it is in doubt whether a create took
// effect, the object is sought before another is sent.
func (s *step) bringAbout(inDoubt bool) error {
	budget := s.budget()
	everInDoubt := inDoubt
	for {
		if inDoubt {
			identity, found, err := s.seek()
			if err != nil {
				return s.setback(record.Intended, record.CreateFailed, err)
			}
			if found {
				return s.identified(identity)
			}
			s.doubt()
		}
		var identity provider.Identity
		err := s.send(func(ctx context.Context) (err error) {
			identity, err = s.handler.Create(ctx, s.row.Object)
			return err
		})
		if err == nil {
			return s.identified(identity)
		}
		if inDoubt = provider.Unsure.Is(err) && !interrupted(err); inDoubt {
			everInDoubt = true
			s.put(s.row.With(func(row *record.Resource) { row.MadeAt = time.Now() }))
		}
		switch err = s.pause(budget, err); {
		case err == nil:
		case everInDoubt, interrupted(err) && handingOver(s.ctx):
			// An earlier call may be what this one ran into, so a delete must still look.
			// After a handover, the next server goes on from here.
			s.row = s.row.With(func(row *record.Resource) { row.Contested = row.Contested || provider.Foreign.Is(err) })
			return s.setback(record.Intended, record.CreateFailed, err)
		default:
			return s.setback(record.Rejected, record.CreateFailed, err)
		}
	}
}

func (s *step) identified(identity provider.Identity) error {
	row := s.row.With(func(row *record.Resource) {
		row.Stage, row.Object.Identity, row.MadeAt = record.Creating, identity, time.Now()
	})
	// With no mark to tell them apart, cleaning up either row would delete both's object.
	if twin := s.rows.Twin(row); twin != nil && s.kind.Unmarked {
		return s.setback(record.Rejected, record.CreateFailed, provider.Foreign.Errorf(
			"the target made nothing new, and returned %s, which is already %s. Give it a name of its own", identity.ID, twin.Path))
	}
	s.put(row)
	return nil
}

func (s *step) completeCreate() error {
	err := s.complete(true)
	switch {
	case err == nil:
		return nil
	case provider.Transient.Is(err), provider.Unsure.Is(err):
		// Nothing is known against the object, so the next attempt can go on with it.
		return s.setback(record.Creating, record.CreateFailed, err)
	default:
		return s.setback(record.Broken, record.CreateFailed, err)
	}
}
