package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// borrow adopts an existing object, changing nothing but its mark.
func (p *pass) borrow(s *step, d *plan.Desired, from lineage, id string) error {
	identifier, identifies := s.handler.(provider.Identifier)
	if _, marks := s.handler.(provider.Adopter); !identifies || !marks && !d.Type.Unmarked {
		return fmt.Errorf("an object of the type %s cannot be imported", d.Type.Name)
	}
	s.row = p.newRow(d, from, func(row *record.Resource) { row.Stage, row.Imported, row.Borrowed = record.Creating, true, true })
	var identity provider.Identity
	err := s.ask(func(ctx context.Context) (err error) {
		identity, err = identifier.Identify(ctx, s.row.Object, id)
		return err
	})
	if provider.NotFound.Is(err) {
		return fmt.Errorf("the target has no %s %q to import", d.Type.Name, id)
	} else if err != nil {
		return err
	}
	row := s.row.With(func(row *record.Resource) { row.Object.Identity, row.MadeAt = identity, time.Now() })
	if twin := p.rows.Twin(row); twin != nil && twin.Stage != record.Broken {
		return fmt.Errorf("%s is already this stack's %s", identity.ID, twin.Path)
	}
	s.row = nil // so that the intent has its event
	if err := s.intend(row); err != nil {
		return err
	}
	return s.mark()
}

// mark writes the mark of a borrowed object. The handler refuses one that has another.
func (s *step) mark() (err error) {
	if adopter, ok := s.handler.(provider.Adopter); ok && !s.kind.Unmarked {
		err = s.insist(adopter.Adopt)
	}
	if err == nil {
		err = s.complete(false)
	}
	if err != nil && !interrupted(err) {
		return s.setback(record.Broken, record.CreateFailed, err)
	}
	return err
}

// giveBack undoes an import that never committed. The object is not deleted.
func (s *step) giveBack() error {
	if adopter, ok := s.handler.(provider.Adopter); ok && !s.kind.Unmarked {
		if err := s.insist(adopter.Disown); err != nil && !provider.NotFound.Is(err) {
			return s.setback(record.DeleteBroke, record.DeleteFailed, err)
		}
	}
	why := "Its import was undone. The object stays, without this stack's mark."
	s.journal.record(entry{drop: []string{s.row.ID}, events: []record.Event{eventOf(s.row, record.DeleteSkipped, why)}, headway: true})
	return nil
}

// insist sends a call that is safe to repeat, and checks marks by itself.
func (s *step) insist(call func(context.Context, provider.Object) error) error {
	for budget := s.budget(); ; {
		err := s.send(func(ctx context.Context) error { return call(ctx, s.row.Object) })
		if err == nil {
			return nil
		}
		if err := s.pause(budget, err); err != nil {
			return err
		}
	}
}
