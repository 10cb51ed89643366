package api

import (
	"context"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

func (h stackHandler) ListHeldStacks(ctx context.Context, r *belayv1.ListHeldStacksRequest) (*belayv1.ListHeldStacksResponse, error) {
	stacks, next, err := paginate(r,
		func(page store.Page) ([]*record.Stack, error) {
			return h.Store.ListHeldStacks(ctx, r.GetProject(), page)
		},
		func(s *record.Stack) store.Position { return store.Position{ID: s.ID} })
	return &belayv1.ListHeldStacksResponse{Stacks: each(stacks, stackToProto), NextPageToken: next}, err
}

func (h stackHandler) ResumeStack(ctx context.Context, r *belayv1.ResumeStackRequest) (*belayv1.ResumeStackResponse, error) {
	op, err := h.Stacks.Resume(ctx, h.identify(r), r.GetStack(), r.GetLiftTimeToLive())
	return &belayv1.ResumeStackResponse{Operation: operationToProto(op)}, err
}

func holdToProto(held record.RestoreHold) *belayv1.RestoreHold {
	if !held.Any() {
		return nil
	}
	return &belayv1.RestoreHold{
		BackupTime: timeToProto(held.BackupTime), OperationId: held.OperationID,
		Retry: held.Retry, TimeToLive: held.Expiry, Alarms: held.Reactions,
	}
}
