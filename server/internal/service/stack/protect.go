package stack

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// SetProtection protects a stack, or with a path the objects there, or lifts that.
// If marks have to follow, it starts an operation for those.
func (s *Service) SetProtection(ctx context.Context, request store.Request, name, path string, protected bool) (stack *record.Stack, marking *record.Operation, err error) {
	ids, err := s.Store.Once(ctx, request, func(tx *store.Tx) (string, error) {
		stack, err := findStanding(ctx, tx.Queries, request.Project, name)
		if err != nil {
			return "", err
		}
		// A running operation has its own copy of the rows, and may be deleting them.
		if stack.Holder != "" {
			return "", operation.Busy(stack, stack.Holder)
		}
		if err := operation.CheckCaller(ctx, tx.Queries, stack); err != nil {
			return "", err
		}
		var affected []*record.Resource
		if path == "" {
			stack.Protected = protected
			affected, err = tx.Resources(ctx, stack.ID)
		} else {
			affected, err = pin(ctx, tx, stack, path, protected)
		}
		if err != nil {
			return "", err
		}
		if protected && stack.Retry.Kind == record.KindDestroy {
			stack.Retry = record.Retry{}
		}
		stale := func(row *record.Resource) bool {
			return row.Standing != record.Leftover && engine.MarkIsStale(s.Types, stack, row)
		}
		if slices.ContainsFunc(affected, stale) {
			op := operation.New(stack, record.KindMark, record.MarkOptions{Path: path})
			return stack.ID + " " + op.ID, s.Operations.Start(ctx, tx, stack, op)
		}
		stack.Serial++
		return stack.ID, tx.PutStack(ctx, stack)
	})
	if err != nil {
		return nil, nil, err
	}
	stackID, operationID, started := strings.Cut(ids, " ")
	if stack, err = s.Store.Stack(ctx, request.Project, stackID); err == nil && started {
		marking, err = s.Store.Operation(ctx, request.Project, operationID)
	}
	return stack, marking, err
}

func pin(ctx context.Context, tx *store.Tx, stack *record.Stack, path string, protected bool) (changed []*record.Resource, err error) {
	rows, err := tx.Resources(ctx, stack.ID)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		wanted := row.Standing == record.Live || row.Standing == record.Provisional && row.MayHoldData()
		if wanted && record.Within(row.Path, path) {
			changed = append(changed, row.With(func(row *record.Resource) {
				row.ProtectedByUser, row.Protected = protected, row.Protected && protected
			}))
		}
	}
	if len(changed) == 0 {
		return nil, noSuchResource(stack, rows, path)
	}
	return changed, tx.PutResources(ctx, stack.Project, changed)
}
