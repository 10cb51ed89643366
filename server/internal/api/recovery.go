package api

import (
	"context"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
)

func (h adminHandler) ListOrphans(ctx context.Context, r *belayv1.ListOrphansRequest) (*belayv1.ListOrphansResponse, error) {
	stacks, survey, err := h.Stacks.ListOrphans(ctx, r.GetProject(), r.GetTarget())
	return &belayv1.ListOrphansResponse{
		Stacks:       each(stacks, orphansToProto),
		CoveredTypes: survey.Covered,
		Failures:     each(survey.Failures, text),
		Warnings:     each(survey.Warnings, text),
	}, err
}

func orphansToProto(orphans *stack.Orphans) *belayv1.OrphanedStack {
	return &belayv1.OrphanedStack{
		StackId: text(orphans.StackID), StackName: text(orphans.StackName), Installation: text(orphans.Installation),
		OtherInstallation: orphans.OtherInstallation, OnRecord: orphans.OnRecord,
		Objects: each(orphans.Objects, func(orphan stack.Orphan) *belayv1.OrphanedStack_Object {
			return &belayv1.OrphanedStack_Object{
				LogicalId: text(orphan.Mark.Path), Type: orphan.Type, PhysicalId: text(orphan.ID),
				Keep: orphan.Mark.Keep, MayBeKept: orphan.MayBeKept, Unmarked: each(orphan.Unmarked, text),
			}
		}),
	}
}

func (h adminHandler) ReapStack(ctx context.Context, r *belayv1.ReapStackRequest) (*belayv1.ReapStackResponse, error) {
	lost := stack.Lost{StackID: r.GetStackId(), FromInstallation: r.GetFromInstallation()}
	options := record.DestroyOptions{EmptyBuckets: r.GetEmptyBuckets(), DeleteUnmarked: r.GetDeleteUnmarked()}
	op, err := h.Stacks.Reap(ctx, h.identify(r), r.GetTarget(), lost, options)
	return &belayv1.ReapStackResponse{Operation: operationToProto(op)}, err
}

func (h stackHandler) RecoverStack(ctx context.Context, r *belayv1.RecoverStackRequest) (*belayv1.RecoverStackResponse, error) {
	spec, err := specFromProto(r.GetSpec())
	if err != nil {
		return nil, err
	}
	if spec.Revision > 0 || spec.RepairDrift || spec.AcceptNew || len(spec.Given)+len(spec.DeleteFirst) > 0 {
		return nil, refusal.Invalid.Errorf("field", "spec",
			"a recovery changes nothing, so it takes only a template, parameters, targets and tags.")
	}
	spec.Given = r.GetSupplied()
	op, err := h.Stacks.Recover(ctx, h.identify(r), stack.Recovery{
		Lost:    stack.Lost{StackID: r.GetStackId(), FromInstallation: r.GetFromInstallation()},
		Stack:   r.GetStack(),
		Spec:    spec,
		Ignored: r.GetIgnored(),
	})
	return &belayv1.RecoverStackResponse{Operation: operationToProto(op)}, err
}

func (h stackHandler) DetectDrift(ctx context.Context, r *belayv1.DetectDriftRequest) (*belayv1.DetectDriftResponse, error) {
	drifts, err := h.Stacks.DetectDrift(ctx, r.GetProject(), r.GetStack())
	if err != nil {
		return nil, err
	}
	return &belayv1.DetectDriftResponse{Resources: each(drifts, func(drift stack.Drift) *belayv1.Drift {
		return &belayv1.Drift{
			LogicalId:        drift.Row.Path,
			Type:             drift.Row.ShownType(),
			PhysicalId:       text(drift.Row.Object.ID),
			State:            enumOf[belayv1.Drift_State](drift.State),
			Differences:      each(drift.Differences, differenceToProto),
			UnreadProperties: drift.Unread,
			Problem:          text(drift.Problem),
			Remedies:         remediesToProto(drift.Remedies),
		}
	})}, nil
}
