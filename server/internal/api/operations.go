package api

import (
	"cmp"
	"context"
	"time"

	"connectrpc.com/connect"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

type operationHandler struct{ Services }

func (h operationHandler) GetOperation(ctx context.Context, r *belayv1.GetOperationRequest) (*belayv1.GetOperationResponse, error) {
	op, err := h.Store.Operation(ctx, r.GetProject(), r.GetId())
	return &belayv1.GetOperationResponse{Operation: operationToProto(op)}, err
}

func (h operationHandler) ListOperations(ctx context.Context, r *belayv1.ListOperationsRequest) (*belayv1.ListOperationsResponse, error) {
	stackIDs, err := h.stacksCalled(ctx, r.GetProject(), r.GetStack())
	if err != nil {
		return nil, err
	}
	filter := store.OperationFilter{Project: r.GetProject(), StackIDs: stackIDs, States: namesOf[record.State](r.GetStates())}
	ops, next, err := paginate(r,
		func(page store.Page) ([]*record.Operation, error) { return h.Store.ListOperations(ctx, filter, page) },
		func(op *record.Operation) store.Position { return store.Position{ID: op.ID} })
	return &belayv1.ListOperationsResponse{Operations: each(ops, operationToProto), NextPageToken: next}, err
}

func (h operationHandler) WaitOperation(ctx context.Context, r *belayv1.WaitOperationRequest) (*belayv1.WaitOperationResponse, error) {
	op, err := h.Stacks.Operations.Wait(ctx, r.GetProject(), r.GetId(), cmp.Or(r.GetTimeout().AsDuration(), time.Minute))
	return &belayv1.WaitOperationResponse{Operation: operationToProto(op)}, err
}

func (h operationHandler) WatchOperation(
	ctx context.Context, r *belayv1.WatchOperationRequest, stream *connect.ServerStream[belayv1.WatchOperationResponse],
) error {
	send := func(events []record.Event, op *record.Operation) error {
		return stream.Send(&belayv1.WatchOperationResponse{Events: each(events, eventToProto), Operation: operationToProto(op)})
	}
	return h.Stacks.Operations.Watch(ctx, r.GetProject(), r.GetId(), r.GetAfterSequence(), send)
}

func (h operationHandler) CancelOperation(
	ctx context.Context, r *belayv1.CancelOperationRequest,
) (*belayv1.CancelOperationResponse, error) {
	op, err := h.Stacks.Operations.Cancel(ctx, r.GetProject(), r.GetId())
	return &belayv1.CancelOperationResponse{Operation: operationToProto(op)}, err
}

// stacksCalled returns the IDs of the stacks that a list's filter names, or nil for any stack.
func (s Services) stacksCalled(ctx context.Context, project, nameOrID string) ([]string, error) {
	if nameOrID == "" {
		return nil, nil
	}
	return s.Store.StackIDs(ctx, project, nameOrID)
}
