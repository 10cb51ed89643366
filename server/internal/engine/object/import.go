package object

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Import gives a new row the existing object that has an ID, and changes nothing but
// that object's mark. Until the stack commits the row is borrowed, and [Manager.Delete]
// only erases the mark again.
func (s *Step) Import(row *record.Resource, id string) error {
	row, err := s.identifyImport(row, id)
	if err != nil {
		return err
	}
	s.row = nil // so that the intent has its event
	if err := s.intend(row); err != nil {
		return err
	}
	return s.writeMark()
}

// CheckImport says why Import would fail, as far as that can be told by reading. The
// row's properties may be unknown. It returns the row with its ID, if that was found.
func (s *Step) CheckImport(row *record.Resource, id string) (identified *record.Resource, err error) {
	if s.kind.Unmarked && !row.Object.Properties.Known() {
		return nil, s.checkImportable() // such an object is known by its properties
	}
	identified, err = s.identifyImport(row, id)
	if err != nil || s.kind.Unmarked {
		return identified, err
	}
	s.row = identified.With(func(row *record.Resource) {
		row.Object.Properties = knownFields(row.Object.Properties)
		row.Object.WasReady = true
	})
	state, err := s.read()
	mark := state.Mark
	switch {
	case provider.NotFound.Is(err):
		return nil, s.nothingToImport(id)
	case err == nil && mark.Token != "" && mark.StackID != row.StackID && !mark.SameObject(identified.Former):
		err = fmt.Errorf("%s has the mark of the stack %s, and was left untouched. Recover that stack, or remove the mark",
			identified.Object.ID, mark.StackName)
	}
	return identified, err
}

func (s *Step) nothingToImport(id string) error {
	return fmt.Errorf("the target has no %s %q to import", s.kind.Name, id)
}

// identifyImport returns the row for an object that it may adopt. It only reads.
func (s *Step) identifyImport(row *record.Resource, id string) (*record.Resource, error) {
	if err := s.checkImportable(); err != nil {
		return nil, err
	}
	s.row = row.With(func(row *record.Resource) {
		row.Stage = record.Creating
		row.Imported = true
		row.Borrowed = true
	})
	identity, err := s.identify(s.row.Object, id)
	if provider.NotFound.Is(err) {
		return nil, s.nothingToImport(id)
	} else if err != nil {
		return nil, err
	}
	s.row = withID(s.row, identity)
	if err := s.checkName(); err != nil {
		return nil, err
	}
	if err := s.checkProperties(); err != nil {
		return nil, err
	}
	s.row.Former, err = s.manager.formerMark(s.row)
	if err != nil {
		return nil, err
	}
	return s.row, nil
}

func (s *Step) checkImportable() error {
	_, identifies := s.handler.(provider.Identifier)
	_, marks := s.handler.(provider.Adopter)
	if !identifies || !marks && !s.kind.Unmarked {
		return fmt.Errorf("an object of the type %s cannot be imported", s.kind.Name)
	}
	return nil
}

// identify calls a [provider.Identifier], which gets only the properties that are known.
func (s *Step) identify(sought provider.Object, given string) (identity provider.Identity, err error) {
	sought.Properties = knownFields(sought.Properties)
	err = s.ask(func(ctx context.Context) (err error) {
		identity, err = s.handler.(provider.Identifier).Identify(ctx, sought, given)
		return err
	})
	return identity, err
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
func (s *Step) checkName() error {
	if s.kind.UniqueName == nil {
		return nil
	}
	name := s.kind.UniqueName(s.row.Object.Properties)
	if !name.IsScalar() {
		return nil
	}
	named, err := s.identify(provider.Object{Spec: s.row.Object.Spec}, "")
	switch {
	case provider.NotFound.Is(err), err == nil && named.ID != s.row.Object.ID:
		return fmt.Errorf("the template gives it the %s, which is not that of %s", name.Text(), s.row.Object.ID)
	case provider.Permanent.Is(err):
		return nil // the name does not single out one object
	}
	return err
}

// checkProperties compares the template with an object that the stack did not just
// make. It refuses a difference that only a replacement could mend, and warns of others.
func (s *Step) checkProperties() error {
	declared := s.row.Object.Properties
	if _, observes := s.handler.(provider.Observer); !observes || !declared.Known() {
		return nil
	}
	seen, err := s.observe()
	if err != nil {
		return err
	}
	proposal := s.propose(declared)
	proposal.Prior.Properties = seen.Properties
	diff, err := s.kind.Diff(proposal)
	if err != nil {
		return err
	}
	if len(diff.Replace) > 0 {
		return fmt.Errorf("%s has another %s than the template gives it. Correct the template or its parameters",
			s.row.Object.ID, strings.Join(diff.Replace, " and "))
	}
	if !seen.Properties.Equal(declared) {
		s.journal.Warn(s.row.Path, "It differs from the template. A check for drift shows how.",
			remedy.CheckDrift.OnStack(s.manager.config.Stack.Name))
	}
	return nil
}

// formerMark refuses an object that is on record, marked or not, unless it is one
// of the project's leftovers. Then it returns that leftover's mark.
func (m *Manager) formerMark(row *record.Resource) (former provider.Mark, err error) {
	twin := m.config.Rows.Twin(row)
	earlierAttempt := twin != nil && (twin.Stage == record.Broken || twin.Borrowed && twin.Path == row.Path)
	if twin != nil && !earlierAttempt {
		return former, fmt.Errorf("%s is already this stack's %s", row.Object.ID, twin.Path)
	}
	st, ctx := m.config.Store, m.config.Alive
	err = st.WithRetry(ctx, func() error {
		others, err := st.ResourcesOfType(ctx, row.Type)
		for _, other := range others {
			leftover := other.Standing == record.Leftover
			sameObject := other.Object.ID == row.Object.ID && other.Binding.Account == row.Binding.Account
			if !sameObject || other.Cause == record.Foreign || other.StackID == row.StackID && !leftover {
				continue
			}
			owner, err := st.StackAnywhere(ctx, other.StackID)
			switch {
			case err != nil:
				return err
			case owner.Project != m.config.Stack.Project:
				return fmt.Errorf("%s belongs to a stack of another project", row.Object.ID)
			case !leftover:
				return fmt.Errorf(
					"%s belongs to the stack %s, as %s. Have that stack retain it first", row.Object.ID, owner.Name, other.Path)
			}
			former = other.Object.Mark
		}
		return err
	})
	return former, err
}

// writeMark marks a borrowed object. The handler refuses one that has another mark.
func (s *Step) writeMark() (err error) {
	if adopter, ok := s.handler.(provider.Adopter); ok && !s.kind.Unmarked {
		err = s.sendWithMark(s.row.Former, adopter.Disown)
		if err == nil {
			err = s.sendWithMark(s.row.Object.Mark, adopter.Adopt)
		}
	}
	if err == nil {
		err = s.complete(false)
	}
	if err != nil && !Interrupted(err) {
		return failedAt(s.row, record.Broken, record.CreateFailed, err)
	}
	return err
}

// undoImport gives a borrowed object back the mark that it had, if any, and drops its row.
func (s *Step) undoImport() error {
	if adopter, ok := s.handler.(provider.Adopter); ok && !s.kind.Unmarked {
		err := s.sendWithMark(s.row.Object.Mark, adopter.Disown)
		if err == nil {
			err = s.sendWithMark(s.row.Former, adopter.Adopt)
		}
		if err != nil && !provider.NotFound.Is(err) {
			return failedAt(s.row, record.DeleteBroke, record.DeleteFailed, err)
		}
	}
	event := s.row.Event(record.DeleteSkipped, "Its import was undone. The object stays, without this stack's mark.")
	s.journal.Record(journal.Entry{Drop: []string{s.row.ID}, Events: []record.Event{event}, StepCompleted: true})
	return nil
}

// sendWithMark writes or erases a mark, and does nothing for an empty one. Such a call
// checks marks by itself and is safe to repeat, so it needs no Inspect before it.
func (s *Step) sendWithMark(mark provider.Mark, call func(context.Context, provider.Object) error) error {
	if mark.Token == "" {
		return nil
	}
	object := s.row.Object
	object.Mark = mark
	return s.repeat(func() error {
		return s.send(func(ctx context.Context) error { return call(ctx, object) })
	})
}
