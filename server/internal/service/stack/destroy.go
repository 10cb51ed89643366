package stack

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/export"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template"
)

// Destroy starts to delete a stack, whatever its state and whatever holds it.
func (s *Service) Destroy(
	ctx context.Context, request store.Request, name string, options record.DestroyOptions,
) (*record.Operation, error) {
	return s.DestroyIf(ctx, request, name, options, func(*record.Stack) error { return nil })
}

// DestroyIf is Destroy, unless check refuses the stack. The check runs under the project's lock.
func (s *Service) DestroyIf(
	ctx context.Context, request store.Request, name string, options record.DestroyOptions, check func(*record.Stack) error,
) (*record.Operation, error) {
	// The rows may be many, so they are read before the lock is taken. The engine
	// checks protection again.
	refused := s.checkRows(ctx, request.Project, name, options.Retain)
	return s.start(ctx, request, name, record.KindDestroy, options, func(tx *store.Tx, stack *record.Stack, op *record.Operation) error {
		if stack.Protected {
			return refusal.Protected.Errorf("stack", stack.Name,
				"the stack %s is protected. Unprotect it first.", stack.Name).
				With(remedy.Unprotect.OnStack(stack.Name))
		}
		if err := cmp.Or(refused, check(stack)); err != nil {
			return err
		}
		cycle, err := export.CheckDestroy(ctx, tx.Queries, stack)
		if err != nil {
			return err
		}
		for _, importer := range cycle {
			op.Warnings = append(op.Warnings, record.Warning{
				Message: "The stack " + importer + " still imports from this one, in a cycle. Destroy it next, or update it to do without.",
			})
		}
		// The exports go now, so that no other stack starts to import them during the destroy.
		return tx.SetExports(ctx, stack, nil)
	})
}

func (s *Service) checkRows(ctx context.Context, project, name string, retain []string) error {
	stack, err := findStanding(ctx, s.Store.Queries, project, name)
	if err != nil {
		return err
	}
	var paths, protected []string
	err = s.Store.EachResource(ctx, stack.ID, func(row *record.Resource) {
		paths = append(paths, row.Path)
		if row.Guarded() && !record.WithinAny(row.Path, retain) && (row.Standing == record.Live || row.Standing == record.Provisional) {
			protected = append(protected, row.Path)
		}
	})
	if err != nil {
		return err
	}
	for _, root := range retain {
		if root == "" || !slices.ContainsFunc(paths, func(path string) bool { return record.Within(path, root) }) {
			return noSuchPath(stack, paths, root)
		}
	}
	if len(protected) > 0 {
		return plan.ProtectedError(stack.Name, protected)
	}
	return nil
}

func noSuchResource(stack *record.Stack, rows []*record.Resource, path string) error {
	paths := make([]string, len(rows))
	for i, row := range rows {
		paths[i] = row.Path
	}
	return noSuchPath(stack, paths, path)
}

func noSuchPath(stack *record.Stack, paths []string, path string) error {
	return refusal.NotFound.Errorf("resource", path,
		"the stack %s has no resource %q.%s", stack.Name, path, template.DidYouMean(path, paths))
}
