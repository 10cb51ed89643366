package engine

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/value"
)

// borrow adopts an existing object, changing nothing but its mark.
func (p *pass) borrow(s *step, d *plan.Desired, from lineage, id string) error {
	// An earlier attempt may have left its mark on the object.
	for _, earlier := range p.rows.At(d.Path) {
		if !earlier.Borrowed {
			continue
		}
		if err := p.delete(s.ctx, earlier); err != nil {
			return err
		}
	}
	row, err := p.identifyImport(s, d, from, id)
	if err != nil {
		return err
	}
	s.row = nil // so that the intent has its event
	if err := s.intend(row); err != nil {
		return err
	}
	return s.mark()
}

// identifyImport returns the row for an object that the resource may adopt. It only reads.
func (p *pass) identifyImport(s *step, d *plan.Desired, from lineage, id string) (*record.Resource, error) {
	if err := s.checkImportable(); err != nil {
		return nil, err
	}
	identifier := s.handler.(provider.Identifier)
	s.row = p.newRow(d, from, func(row *record.Resource) { row.Stage, row.Imported, row.Borrowed = record.Creating, true, true })
	// A plan may not know every property, and a handler gets only those that are known.
	sought := s.row.Object
	sought.Properties = knownFields(sought.Properties)
	var identity provider.Identity
	err := s.ask(func(ctx context.Context) (err error) {
		identity, err = identifier.Identify(ctx, sought, id)
		return err
	})
	if provider.NotFound.Is(err) {
		return nil, fmt.Errorf("the target has no %s %q to import", d.Type.Name, id)
	} else if err != nil {
		return nil, err
	}
	s.row = s.row.With(func(row *record.Resource) { row.Object.Identity, row.MadeAt = identity, time.Now() })
	if err := s.checkName(identifier); err != nil {
		return nil, err
	}
	if err := s.checkProperties(); err != nil {
		return nil, err
	}
	s.row.Former, err = p.formerMark(s.row)
	return s.row, err
}

func (s *step) checkImportable() error {
	_, identifies := s.handler.(provider.Identifier)
	_, marks := s.handler.(provider.Adopter)
	if !identifies || !marks && !s.kind.Unmarked {
		return fmt.Errorf("an object of the type %s cannot be imported", s.kind.Name)
	}
	return nil
}

func knownFields(properties value.Value) value.Value {
	if properties.Known() {
		return properties
	}
	fields := properties.Fields()
	maps.DeleteFunc(fields, func(_ string, field value.Value) bool { return !field.Known() })
	return value.Map(fields)
}

// checkName refuses an object that the template calls something else.
func (s *step) checkName(identifier provider.Identifier) error {
	if s.kind.UniqueName == nil || !s.kind.UniqueName(s.row.Object.Properties).IsScalar() {
		return nil
	}
	spec := s.row.Object.Spec
	spec.Properties = knownFields(spec.Properties)
	var named provider.Identity
	err := s.ask(func(ctx context.Context) (err error) {
		named, err = identifier.Identify(ctx, provider.Object{Spec: spec}, "")
		return err
	})
	if provider.NotFound.Is(err) || err == nil && named.ID != s.row.Object.ID {
		return fmt.Errorf("the template gives it the %s, which is not that of %s", s.kind.UniqueName(s.row.Object.Properties).Text(), s.row.Object.ID)
	}
	if provider.Permanent.Is(err) {
		return nil // the name does not single one out
	}
	return err
}

// checkProperties refuses a template that contradicts an object which the stack
// did not just make, where putting the template right would replace the object.
func (s *step) checkProperties() error {
	observer, observes := s.handler.(provider.Observer)
	if !observes || !s.row.Object.Properties.Known() {
		return nil
	}
	var seen provider.Observation
	err := s.ask(func(ctx context.Context) (err error) {
		seen, err = observer.Observe(ctx, s.row.Object)
		return err
	})
	if err != nil {
		return err
	}
	if names := s.kind.Replacing(seen.Properties, s.row.Object.Properties); len(names) > 0 {
		return fmt.Errorf("%s has another %s than the template gives it. Correct the template or its parameters", s.row.Object.ID, strings.Join(names, " and "))
	}
	if !seen.Properties.Equal(s.row.Object.Properties) {
		s.warn(s.row.Path, "It differs from the template. `belay stack drift` shows how.")
	}
	return nil
}

// formerMark refuses an object that is on record, marked or not, unless it is one
// of the project's leftovers. Then it returns that one's mark.
func (p *pass) formerMark(row *record.Resource) (former provider.Mark, err error) {
	twin := p.rows.Twin(row)
	if twin != nil && twin.Stage != record.Broken && (!twin.Borrowed || twin.Path != row.Path) {
		return former, fmt.Errorf("%s is already this stack's %s", row.Object.ID, twin.Path)
	}
	err = p.Store.Patiently(p.alive, func() error {
		others, err := p.Store.ResourcesOfType(p.alive, row.Type)
		for _, other := range others {
			leftover := other.Standing == record.Leftover
			if other.Object.ID != row.Object.ID || other.Binding.Account != row.Binding.Account || other.Cause == record.Foreign || other.StackID == row.StackID && !leftover {
				continue
			}
			owner, err := p.Store.StackAnywhere(p.alive, other.StackID)
			switch {
			case err != nil:
				return err
			case owner.Project != p.stack.Project:
				return fmt.Errorf("%s belongs to a stack of another project", row.Object.ID)
			case !leftover:
				return fmt.Errorf("%s belongs to the stack %s, as %s. Have that stack retain it first", row.Object.ID, owner.Name, other.Path)
			}
			former = other.Object.Mark
		}
		return err
	})
	return former, err
}

// withFormerMark makes a call on the object as the leftover that it was.
func (s *step) withFormerMark(call func(context.Context, provider.Object) error) error {
	if s.row.Former.Token == "" {
		return nil
	}
	return s.insist(func(ctx context.Context, object provider.Object) error {
		object.Mark = s.row.Former
		return call(ctx, object)
	})
}

// mark writes the mark of a borrowed object. The handler refuses one that has another.
func (s *step) mark() (err error) {
	if adopter, ok := s.handler.(provider.Adopter); ok && !s.kind.Unmarked {
		if err = s.withFormerMark(adopter.Disown); err == nil {
			err = s.insist(adopter.Adopt)
		}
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
		err := s.insist(adopter.Disown)
		if err == nil {
			err = s.withFormerMark(adopter.Adopt)
		}
		if err != nil && !provider.NotFound.Is(err) {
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
