// Package stack checks what users ask of stacks, and turns it into operations.
// A request that it refuses stores nothing.
package stack

import (
	"context"

	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/source"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
)

// Service serves the requests that plan or change a stack.
type Service struct {
	Store      *store.Store
	Types      *provider.Registry
	Targets    *target.Pool
	Sources    *source.Loader
	Operations *operation.Dispatcher
	Engine     *engine.Engine
}

// Find returns a stack by its name or ID. Only the ID finds a destroyed one.
func Find(ctx context.Context, q store.Queries, project, nameOrID string) (*record.Stack, error) {
	stack, err := q.StackNamed(ctx, project, nameOrID)
	if refusal.NotFound.Is(err) {
		return q.Stack(ctx, project, nameOrID)
	}
	return stack, err
}

// findStanding is Find for a request that a destroyed stack cannot serve.
func findStanding(ctx context.Context, q store.Queries, project, nameOrID string) (*record.Stack, error) {
	stack, err := Find(ctx, q, project, nameOrID)
	if err == nil && stack.Status == record.DeleteComplete {
		return nil, wrongState(stack, "it has been destroyed.")
	}
	return stack, err
}

func wrongState(stack *record.Stack, wayOut string, remedies ...remedy.Remedy) error {
	refused := refusal.WrongState.Errorf("stack", stack.Name, "the stack %s is %s: %s", stack.Name, stack.Status, wayOut)
	refused.StackStatus = string(stack.Status)
	return refused.With(remedies...)
}

// start serves a request whose checks all fit in the transaction that accepts it.
func (s *Service) start(ctx context.Context, request store.Request, name string, kind record.Kind, options record.Options,
	check func(*store.Tx, *record.Stack, *record.Operation) error,
) (*record.Operation, error) {
	return s.Operations.Accept(ctx, request, func(tx *store.Tx) (string, error) {
		stack, err := findStanding(ctx, tx.Queries, request.Project, name)
		if err != nil {
			return "", err
		}
		if err := operation.CheckFree(ctx, tx.Queries, stack, kind); err != nil {
			return "", err
		}
		op := operation.New(stack, kind, options)
		if err := check(tx, stack, op); err != nil {
			return "", err
		}
		return op.ID, s.Operations.Start(ctx, tx, stack, op)
	})
}

// Rollback returns a held or half rolled back stack to its committed revision.
func (s *Service) Rollback(ctx context.Context, request store.Request, name string) (*record.Operation, error) {
	check := func(_ *store.Tx, stack *record.Stack, _ *record.Operation) error {
		switch stack.Status {
		case record.CreateFailed, record.UpdateFailed, record.RollbackFailed, record.UpdateRollbackFailed:
			return nil
		// A user's operation would have had the request refused as busy, so these statuses mean a background retry.
		case record.CreateInProgress, record.UpdateInProgress, record.RollbackInProgress,
			record.UpdateRollbackInProgress, record.UpdateRollbackCleanupInProgress:
			return nil
		default:
			return wrongState(stack,
				"it has no failed create or update to roll back. To go back to an earlier revision, deploy that revision.",
				remedy.ApplyRevision.OnStack(stack.Name))
		}
	}
	return s.start(ctx, request, name, record.KindRollback, record.ChangeOptions{}, check)
}
