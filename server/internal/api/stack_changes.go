package api

import (
	"context"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
)

type stackHandler struct{ Services }

func (h stackHandler) ValidateTemplate(ctx context.Context, r *belayv1.ValidateTemplateRequest) (*belayv1.ValidateTemplateResponse, error) {
	bundle, err := bundleFromProto(r.GetBundle())
	if err != nil {
		return nil, err
	}
	entry, problems := h.Stacks.Sources.Validate(ctx, bundle, r.GetDialect())
	response := &belayv1.ValidateTemplateResponse{Valid: !problems.Failed(), Diagnostics: each(problems, diagnosticToProto)}
	if entry != nil {
		response.Description = text(entry.Description)
		response.Parameters = each(entry.Parameters, declarationToProto)
	}
	return response, nil
}

func (h stackHandler) PlanStack(ctx context.Context, r *belayv1.PlanStackRequest) (*belayv1.PlanStackResponse, error) {
	spec, err := specFromProto(r.GetSpec())
	if err != nil {
		return nil, err
	}
	proposal, err := h.Stacks.Plan(ctx, r.GetProject(), r.GetStack(), spec)
	if err != nil {
		return nil, err
	}
	return &belayv1.PlanStackResponse{Plan: proposalToProto(proposal, r.GetMaxAdditions())}, nil
}

// applyRequest is what the three requests that apply a spec have in common.
type applyRequest interface {
	mutation
	GetStack() string
	GetSpec() *belayv1.StackSpec
	GetOptions() *belayv1.ApplyOptions
}

func (h stackHandler) apply(ctx context.Context, r applyRequest, mode stack.Mode) (*belayv1.Operation, error) {
	spec, err := specFromProto(r.GetSpec())
	if err != nil {
		return nil, err
	}
	op, err := h.Stacks.Apply(ctx, h.identify(r), applicationOf(r.GetStack(), mode, spec, r.GetOptions()))
	return operationToProto(op), err
}

func applicationOf(name string, mode stack.Mode, spec stack.Spec, options *belayv1.ApplyOptions) stack.Application {
	a := stack.Application{
		Stack: name, Mode: mode, Spec: spec, Fingerprint: options.GetPlanFingerprint(),
		Options: record.ChangeOptions{
			EmptyBuckets: options.GetEmptyBuckets(),
			Hold:         options.GetOnFailure() == belayv1.ApplyOptions_HOLD,
			Parallel:     int(options.GetParallel()),
			Timeout:      options.GetTimeout().AsDuration(),
			SkipSignals:  options.GetSkipSignals(),
		},
	}
	if life := options.GetTimeToLive(); life != nil {
		a.TimeToLive = &stack.TimeToLive{Duration: life.GetDuration().AsDuration(), DeleteResults: life.GetDeleteResults()}
	}
	return a
}

func (h stackHandler) ApplyStack(ctx context.Context, r *belayv1.ApplyStackRequest) (*belayv1.ApplyStackResponse, error) {
	op, err := h.apply(ctx, r, stack.CreateOrUpdate)
	return &belayv1.ApplyStackResponse{Operation: op}, err
}

func (h stackHandler) CreateStack(ctx context.Context, r *belayv1.CreateStackRequest) (*belayv1.CreateStackResponse, error) {
	op, err := h.apply(ctx, r, stack.CreateOnly)
	return &belayv1.CreateStackResponse{Operation: op}, err
}

func (h stackHandler) UpdateStack(ctx context.Context, r *belayv1.UpdateStackRequest) (*belayv1.UpdateStackResponse, error) {
	op, err := h.apply(ctx, r, stack.UpdateOnly)
	return &belayv1.UpdateStackResponse{Operation: op}, err
}

func (h stackHandler) RollbackStack(ctx context.Context, r *belayv1.RollbackStackRequest) (*belayv1.RollbackStackResponse, error) {
	op, err := h.Stacks.Rollback(ctx, h.identify(r), r.GetStack())
	return &belayv1.RollbackStackResponse{Operation: operationToProto(op)}, err
}

func (h stackHandler) DestroyStack(ctx context.Context, r *belayv1.DestroyStackRequest) (*belayv1.DestroyStackResponse, error) {
	op, err := h.Stacks.Destroy(ctx, h.identify(r), r.GetStack(), record.DestroyOptions{
		Force:        r.GetForce(),
		EmptyBuckets: r.GetEmptyBuckets(),
		Retain:       r.GetRetain(),
		Timeout:      r.GetTimeout().AsDuration(),
		Parallel:     int(r.GetParallel()),
	})
	return &belayv1.DestroyStackResponse{Operation: operationToProto(op)}, err
}

func (h stackHandler) MoveResource(ctx context.Context, r *belayv1.MoveResourceRequest) (*belayv1.MoveResourceResponse, error) {
	op, err := h.Stacks.Move(ctx, h.identify(r), r.GetStack(), record.Move{From: r.GetFromLogicalId(), To: r.GetToLogicalId()})
	return &belayv1.MoveResourceResponse{Operation: operationToProto(op)}, err
}

func (h stackHandler) SetProtection(ctx context.Context, r *belayv1.SetProtectionRequest) (*belayv1.SetProtectionResponse, error) {
	changed, op, err := h.Stacks.SetProtection(ctx, h.identify(r), r.GetStack(), r.GetLogicalId(), r.GetProtected())
	if err != nil {
		return nil, err
	}
	described, err := h.describe(ctx, changed)
	return &belayv1.SetProtectionResponse{Stack: described, Operation: operationToProto(op)}, err
}

func (h stackHandler) RetryLeftovers(ctx context.Context, r *belayv1.RetryLeftoversRequest) (*belayv1.RetryLeftoversResponse, error) {
	op, err := h.Stacks.RetryLeftovers(ctx, h.identify(r), record.LeftoverOptions{
		Leftovers: r.GetIds(), EmptyBuckets: r.GetEmptyBuckets(), DeleteResults: r.GetDeleteResults(),
	})
	return &belayv1.RetryLeftoversResponse{Operation: operationToProto(op)}, err
}

func (h stackHandler) DismissLeftovers(ctx context.Context, r *belayv1.DismissLeftoversRequest) (*belayv1.DismissLeftoversResponse, error) {
	return &belayv1.DismissLeftoversResponse{}, h.Stacks.DismissLeftovers(ctx, h.identify(r), r.GetIds())
}
