package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/engine/object"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// Inspector reads a stack's objects outside any operation, under the rules that
// an operation has for ownership, retries, time-outs and panics. It changes nothing
// and stores nothing, and is safe for concurrent use.
type Inspector struct {
	engine  *Engine
	ctx     context.Context
	stack   *record.Stack
	rows    *plan.Rows
	objects *object.Manager
}

// Inspect returns an inspector that works until ctx ends.
func (e *Engine) Inspect(ctx context.Context, stack *record.Stack, rows []*record.Resource) Inspector {
	index := plan.NewRows(e.Types, rows)
	objects := object.NewManager(object.Config{
		Store: e.Store, Types: e.Types, Targets: e.Targets, Stack: stack, Rows: index,

		Journal:   journal.New(e.Store, &record.Operation{}, index, nil), // nothing writes it out
		Alive:     ctx,
		Lease:     func(context.Context) error { return errors.New("an inspector changes nothing") },
		Impatient: true,
	})
	return Inspector{engine: e, ctx: ctx, stack: stack, rows: index, objects: objects}
}

// Plan says what applying a revision to the stack's rows would do. See [plan.Make].
func (i Inspector) Plan(source *plan.Source) (*plan.Plan, template.Diagnostics) {
	return plan.Make(source, i.rows, i.objects.Asker(i.ctx))
}

// Observe returns an object's properties as they are now. Its error is NotFound or
// Foreign as in an operation, or a refusal if the target cannot be used.
func (i Inspector) Observe(row *record.Resource) (seen provider.Observation, err error) {
	err = i.guarded(func() error {
		step, err := i.objects.Open(i.ctx, row)
		if err == nil {
			seen, err = step.Observe()
		}
		return err
	})
	return seen, err
}

// CheckOwnership fails as NotFound or Foreign unless an object is there, and is its row's.
func (i Inspector) CheckOwnership(row *record.Resource) error {
	return i.guarded(func() error {
		step, err := i.objects.Open(i.ctx, row)
		if err != nil {
			return err
		}
		return step.CheckOwnership()
	})
}

// Scan lists the marked objects of a target, or returns [object.ErrCannotScan].
func (i Inspector) Scan(binding record.Binding) (found provider.Survey, err error) {
	err = i.guarded(func() error {
		found, err = i.objects.Scan(i.ctx, binding)
		return err
	})
	return found, err
}

// Children lists what hangs on an object, and would go with it.
func (i Inspector) Children(row *record.Resource) (children []provider.Child, err error) {
	err = i.guarded(func() error {
		step, err := i.objects.Open(i.ctx, row)
		if err == nil {
			children, err = step.Children()
		}
		return err
	})
	return children, err
}

// CheckImport says why an import would fail, as far as that can be told now.
func (i Inspector) CheckImport(wanted plan.Adoption) error {
	return i.guarded(func() error {
		step, err := i.objects.OpenAs(i.ctx, nil, wanted.Type, wanted.Binding)
		if err != nil {
			return err
		}
		identified, err := step.CheckImport(newRow(i.stack, wanted.Desired, nil, nil, markImported), wanted.ID)
		if identified != nil {
			i.rows.Put(identified) // so that the next import is refused the same object
		}
		return err
	})
}

func (i Inspector) guarded(work func() error) (err error) {
	fault := i.engine.catchPanic(i.ctx, i.stack, func() { err = work() })
	return cmp.Or(fault, err)
}
