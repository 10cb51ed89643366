package stack

import (
	"context"
	"slices"

	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/results"
	"github.com/belay-run/belay/server/internal/store"
)

// RetryLeftovers starts another try at deleting leftovers of one stack.
func (s *Service) RetryLeftovers(ctx context.Context, request store.Request, options record.LeftoverOptions) (*record.Operation, error) {
	return s.Operations.Accept(ctx, request, func(tx *store.Tx) (string, error) {
		stacks, err := ownersOf(ctx, tx, request.Project, options.Leftovers)
		if err != nil {
			return "", err
		}
		if len(stacks) > 1 {
			return "", refusal.Invalid.Errorf("field", "ids",
				"these leftovers are of %d stacks. Retry those of one stack at a time.", len(stacks))
		}
		if err := checkResults(ctx, tx, stacks[0], options); err != nil {
			return "", err
		}
		op := operation.New(stacks[0], record.KindRetryLeftovers, options)
		return op.ID, s.Operations.Start(ctx, tx, stacks[0], op)
	})
}

// checkResults refuses a retry that could destroy results, unless the user has agreed to that.
func checkResults(ctx context.Context, tx *store.Tx, stack *record.Stack, options record.LeftoverOptions) error {
	if options.DeleteResults || stack.Role == "" {
		return nil
	}
	rows, err := tx.Resources(ctx, stack.ID)
	if err != nil {
		return err
	}
	found, err := results.Find(ctx, tx.Queries, stack, rows)
	if err != nil {
		return err
	}
	named := slices.DeleteFunc(rows, func(row *record.Resource) bool { return !slices.Contains(options.Leftovers, row.ID) })
	kept := found.Kept(named)
	for _, row := range named {
		if kept[row.ID] {
			return results.Refusal("deleting the leftover "+row.Path, results.FolderOf(row))
		}
	}
	return nil
}

// DismissLeftovers forgets leftovers, and touches no object.
func (s *Service) DismissLeftovers(ctx context.Context, request store.Request, ids []string) error {
	_, err := s.Store.Once(ctx, request, func(tx *store.Tx) (string, error) {
		stacks, err := ownersOf(ctx, tx, request.Project, ids)
		if err != nil {
			return "", err
		}
		for _, stack := range stacks {
			if stack.Holder != "" {
				return "", operation.Busy(stack, stack.Holder)
			}
		}
		return "", tx.DropResources(ctx, ids)
	})
	return err
}

// ownersOf returns the stacks of some leftovers, and refuses an ID that is not a leftover's.
func ownersOf(ctx context.Context, tx *store.Tx, project string, ids []string) (stacks []*record.Stack, err error) {
	leftovers, err := tx.ListLeftovers(ctx, store.LeftoverFilter{Project: project, IDs: ids}, store.Page{Limit: len(ids)})
	if err != nil {
		return nil, err
	}
	owners := make(map[string]string, len(leftovers))
	for _, row := range leftovers {
		owners[row.ID] = row.StackID
	}
	for _, id := range ids {
		owner, found := owners[id]
		if !found {
			return nil, refusal.Missing("leftover", id)
		}
		if !slices.ContainsFunc(stacks, func(stack *record.Stack) bool { return stack.ID == owner }) {
			stack, err := tx.Stack(ctx, project, owner)
			if err != nil {
				return nil, err
			}
			stacks = append(stacks, stack)
		}
	}
	return stacks, nil
}
