package stack

import (
	"context"

	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// SetProtection protects a stack, or with a path the objects there, or lifts that.
func (s *Service) SetProtection(ctx context.Context, request store.Request, name, path string, protected bool) (*record.Stack, error) {
	id, err := s.Store.Once(ctx, request, func(tx *store.Tx) (string, error) {
		stack, err := findStanding(ctx, tx.Queries, request.Project, name)
		if err != nil {
			return "", err
		}
		// A running operation has its own copy of the rows, and may be deleting them.
		if stack.Holder != "" {
			return "", operation.Busy(stack, stack.Holder)
		}
		if path == "" {
			stack.Protected = protected
		} else if err := pin(ctx, tx, stack, path, protected); err != nil {
			return "", err
		}
		if protected && stack.Retry.Kind == record.KindDestroy {
			stack.Retry = record.Retry{}
		}
		stack.Serial++
		return stack.ID, tx.PutStack(ctx, stack)
	})
	if err != nil {
		return nil, err
	}
	return s.Store.Stack(ctx, request.Project, id)
}

func pin(ctx context.Context, tx *store.Tx, stack *record.Stack, path string, protected bool) error {
	rows, err := tx.Resources(ctx, stack.ID)
	if err != nil {
		return err
	}
	var changed []*record.Resource
	for _, row := range rows {
		wanted := row.Standing == record.Live || row.Standing == record.Provisional && row.MayHoldData()
		if wanted && record.Within(row.Path, path) {
			changed = append(changed, row.With(func(row *record.Resource) {
				row.Pinned, row.Protected = protected, row.Protected && protected
			}))
		}
	}
	if len(changed) == 0 {
		return noSuchResource(stack, rows, path)
	}
	return tx.PutResources(ctx, stack.Project, changed)
}
