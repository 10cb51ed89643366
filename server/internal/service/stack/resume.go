package stack

import (
	"context"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// Resume lets a stack go on with all that a restore has held. It returns the
// operation that was held, or nil.
func (s *Service) Resume(ctx context.Context, request store.Request, name string, liftTimeToLive bool) (*record.Operation, error) {
	operationID, err := s.Store.Once(ctx, request, func(tx *store.Tx) (string, error) {
		stack, err := Find(ctx, tx.Queries, request.Project, name)
		if err != nil {
			return "", err
		}
		held := stack.Held()
		if !held.Any() {
			return "", wrongState(stack, "nothing of it is held since a restore, so there is nothing to resume.")
		}
		if err := s.Operations.Resume(ctx, tx, stack); err != nil {
			return "", err
		}
		stack.Hold = record.RestoreHold{}
		if liftTimeToLive {
			stack.Expiry = record.Expiry{}
		}
		return held.OperationID, tx.PutStack(ctx, stack)
	})
	if err != nil || operationID == "" {
		return nil, err
	}
	s.Operations.Nudge()
	return s.Store.Operation(ctx, request.Project, operationID)
}
