package stack

import (
	"context"
	"slices"

	"github.com/belay-run/belay/server/internal/nest"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// Move renames a resource on record, and starts an operation that updates its mark.
func (s *Service) Move(ctx context.Context, request store.Request, name string, move record.Move) (*record.Operation, error) {
	options := record.MoveOptions{Move: move}
	return s.start(ctx, request, name, record.KindMove, options, func(tx *store.Tx, stack *record.Stack, _ *record.Operation) error {
		if err := checkOwner(nil, stack); err != nil {
			return err
		}
		if !stack.Status.Sound() {
			return wrongState(stack, "a resource can be moved only in a stack that matches its template. Deploy it or roll it back first.",
				remedy.Apply.OnStack(stack.Name), remedy.RollBack.OnStack(stack.Name))
		}
		rows, err := tx.Resources(ctx, stack.ID)
		if err != nil {
			return err
		}
		rows = slices.DeleteFunc(rows, func(row *record.Resource) bool { return row.Standing == record.Leftover })
		if err := checkMove(stack, rows, move); err != nil {
			return err
		}
		var moved []*record.Resource
		for _, row := range rows {
			if record.Within(row.Path, move.From) {
				moved = append(moved, row.With(func(row *record.Resource) {
					row.Path = move.Apply(row.Path)
					row.Cell = move.Apply(row.Cell)
				}))
			}
		}
		if err := tx.PutResources(ctx, stack.Project, moved); err != nil {
			return err
		}
		// The committed template keeps the old name, and a rollback still has to find the row.
		revision, err := tx.Revision(ctx, stack.ID, stack.Committed)
		if err != nil {
			return err
		}
		revision.Moves = append(revision.Moves, move)
		return tx.PutRevision(ctx, revision)
	})
}

func checkMove(stack *record.Stack, rows []*record.Resource, move record.Move) error {
	at := func(path string) *record.Resource {
		if i := slices.IndexFunc(rows, func(row *record.Resource) bool { return row.Path == path && row.Standing == record.Live }); i >= 0 {
			return rows[i]
		}
		return nil
	}
	from := at(move.From)
	parentPath := record.Parent(move.To)
	parent := at(parentPath)
	switch {
	case from == nil:
		return noSuchResource(stack, rows, move.From)
	case slices.ContainsFunc(rows, func(row *record.Resource) bool { return record.Within(row.Path, move.To) }):
		return refusal.AlreadyExists.Errorf("resource", move.To, "the stack %s already has a resource %s.", stack.Name, move.To)
	case record.Within(move.To, move.From):
		return refusal.Invalid.Errorf("resource", move.To, "%s cannot be moved into itself.", move.From)
	case len(move.To) > plan.MaxPathLength:
		return refusal.Invalid.Errorf("resource", move.To,
			"a logical ID, with those that lead to it, is at most %d bytes.", plan.MaxPathLength)
	case from.Cell != "" || parent != nil && parent.Cell != "":
		return refusal.Invalid.Errorf("resource", move.From,
			"a cell and what is in it cannot be moved, since each cell has its own revision.")
	case parentPath != "" && (parent == nil || !nest.IsStack(parent.Type)):
		return refusal.Invalid.Errorf("resource", move.To,
			"%s is not a nested stack of %s. Deploy it first, then move the resource into it.", parentPath, stack.Name)
	}
	return nil
}
