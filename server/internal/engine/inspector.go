package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// Inspector reads a stack's objects outside any operation, under the rules that
// an operation has for ownership, retries, time-outs and panics. It changes nothing
// and stores nothing, and is safe for concurrent use.
type Inspector struct{ run *run }

// Inspect returns an inspector that works until ctx ends.
func (e *Engine) Inspect(ctx context.Context, stack *record.Stack, rows []*record.Resource) Inspector {
	r := &run{
		Engine: e, stack: stack, rows: plan.NewRows(e.Types, rows), started: time.Now(), impatient: true,
		alive: ctx, working: ctx, wanted: ctx,
		control: Control{Lease: func(context.Context) error { return errors.New("an inspector changes nothing") }},
	}
	r.journal = newJournal(e, &record.Operation{}, r.rows) // nothing writes it out
	return Inspector{r}
}

// Observe returns an object's properties as they are now. Its error is NotFound or
// Foreign as in an operation, or a refusal if the target cannot be used.
func (i Inspector) Observe(row *record.Resource) (seen provider.Observation, err error) {
	fault := i.run.contain(func() { seen, err = i.observe(row) })
	return seen, cmp.Or(fault, err)
}

func (i Inspector) observe(row *record.Resource) (seen provider.Observation, err error) {
	s, err := i.run.stepOn(i.run.alive, row)
	if err == nil {
		_, err = s.inspect()
	}
	if err != nil {
		return seen, err
	}
	observer, observes := s.handler.(provider.Observer)
	if !observes {
		return provider.Observation{Properties: row.Object.Properties, Unread: row.Object.Properties.Keys()}, nil
	}
	err = s.ask(func(ctx context.Context) (err error) {
		seen, err = observer.Observe(ctx, row.Object)
		return err
	})
	return seen, err
}

// CheckImport says why an adoption would fail, as far as that can be told now.
func (i Inspector) CheckImport(adoption plan.Adoption) (err error) {
	fault := i.run.contain(func() { err = i.checkImport(adoption) })
	return cmp.Or(fault, err)
}

func (i Inspector) checkImport(adoption plan.Adoption) error {
	p := i.run.newPass(i.run.alive, record.Applying)
	defer p.stop()
	s, err := p.newStep(p.ctx, nil, adoption.Type, adoption.Binding)
	if err != nil {
		return err
	}
	if adoption.Type.Unmarked && !adoption.Spec.Properties.Known() {
		return s.checkImportable() // such an object is known by its properties
	}
	row, err := p.identifyImport(s, adoption.Desired, lineage{}, adoption.ID)
	if err != nil {
		return err
	}
	p.rows.Put(row) // so that the next adoption is refused the same object
	if adoption.Type.Unmarked {
		return nil
	}
	s.row = row.With(func(row *record.Resource) {
		row.Object.Properties = knownFields(row.Object.Properties)
		row.Object.WasReady = true
	})
	state, err := s.read()
	switch mark := state.Mark; {
	case provider.NotFound.Is(err):
		return fmt.Errorf("the target has no %s %q to import", adoption.Type.Name, adoption.ID)
	case err == nil && mark.Token != "" && mark.StackID != p.stack.ID && !mark.SameObject(row.Former):
		return fmt.Errorf("%s has the mark of the stack %s, and was left untouched. Recover that stack, or remove the mark", row.Object.ID, mark.StackName)
	}
	return err
}
