package api

import (
	"cmp"
	"context"
	"slices"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/deployment"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/state/results"
	"github.com/belay-run/belay/server/internal/store"
)

type deploymentHandler struct {
	Services
	deployments deployment.Service
}

func deploymentSpecFromProto(given *belayv1.DeploymentSpec) (stack.Spec, error) {
	spec, err := specFromProto(&belayv1.StackSpec{
		Parameters:      given.GetParameters(),
		ResetParameters: given.GetResetParameters(),
		Targets:         given.GetTargets(),
	})
	spec.App = record.AppVersion{Name: given.GetApp(), Version: int(given.GetAppVersion())}
	spec.Simulate = given.GetSimulate()
	spec.DeleteResults = given.GetDeleteResults()
	spec.AllowMove = given.GetAllowMove()
	return spec, err
}

func (h deploymentHandler) PlanDeployment(ctx context.Context, r *belayv1.PlanDeploymentRequest) (*belayv1.PlanDeploymentResponse, error) {
	spec, err := deploymentSpecFromProto(r.GetSpec())
	if err != nil {
		return nil, err
	}
	proposal, err := h.deployments.Plan(ctx, r.GetProject(), r.GetDeployment(), spec)
	if err != nil {
		return nil, err
	}
	return &belayv1.PlanDeploymentResponse{Plan: proposalToProto(proposal, 0)}, nil
}

// installRequest is what the requests to create and to update a deployment have in common.
type installRequest interface {
	mutation
	GetDeployment() string
	GetSpec() *belayv1.DeploymentSpec
	GetOptions() *belayv1.ApplyOptions
}

func (h deploymentHandler) apply(ctx context.Context, r installRequest, mode stack.Mode) (*belayv1.Operation, error) {
	spec, err := deploymentSpecFromProto(r.GetSpec())
	if err != nil {
		return nil, err
	}
	op, err := h.deployments.Apply(ctx, h.identify(r), applicationOf(r.GetDeployment(), mode, spec, r.GetOptions()))
	return operationToProto(op), err
}

func (h deploymentHandler) CreateDeployment(
	ctx context.Context, r *belayv1.CreateDeploymentRequest,
) (*belayv1.CreateDeploymentResponse, error) {
	op, err := h.apply(ctx, r, stack.CreateOnly)
	return &belayv1.CreateDeploymentResponse{Operation: op}, err
}

func (h deploymentHandler) UpdateDeployment(
	ctx context.Context, r *belayv1.UpdateDeploymentRequest,
) (*belayv1.UpdateDeploymentResponse, error) {
	op, err := h.apply(ctx, r, stack.UpdateOnly)
	return &belayv1.UpdateDeploymentResponse{Operation: op}, err
}

func (h deploymentHandler) RunDeployment(ctx context.Context, r *belayv1.RunDeploymentRequest) (*belayv1.RunDeploymentResponse, error) {
	parameters, err := parametersFromProto(r.GetParameters())
	if err != nil {
		return nil, err
	}
	op, err := h.deployments.Run(ctx, h.identify(r), r.GetDeployment(), deployment.RunOptions{
		Parameters: parameters, KeepGoing: r.GetKeepGoing(), Resume: r.GetResume(), Timeout: r.GetTimeout().AsDuration(),
	})
	return &belayv1.RunDeploymentResponse{Operation: operationToProto(op)}, err
}

func (h deploymentHandler) DestroyDeployment(
	ctx context.Context, r *belayv1.DestroyDeploymentRequest,
) (*belayv1.DestroyDeploymentResponse, error) {
	if r.GetKeepResults() && r.GetDeleteResults() {
		return nil, refusal.Invalid.Errorf("field", "delete_results", "results cannot be both kept and deleted. Say one of the two.")
	}
	op, err := h.deployments.Destroy(ctx, h.identify(r), r.GetDeployment(),
		record.DestroyOptions{Force: r.GetForce(), Timeout: r.GetTimeout().AsDuration(), DeleteResults: r.GetDeleteResults()})
	return &belayv1.DestroyDeploymentResponse{Operation: operationToProto(op)}, err
}

func (h deploymentHandler) GetDeployment(ctx context.Context, r *belayv1.GetDeploymentRequest) (*belayv1.GetDeploymentResponse, error) {
	s, err := deployment.Find(ctx, h.Store.Queries, r.GetProject(), r.GetDeployment())
	if err != nil {
		return nil, err
	}
	described, revision, err := h.summarize(ctx, s)
	if err != nil {
		return nil, err
	}
	described.Simulated = revision.Simulate
	described.Parameters = valuesToProto(revision.Parameters)
	described.Targets = targetNames(revision)
	described.Outputs = stackToProto(s).GetOutputs()
	described.Workspaces = map[string]string{}
	rows, err := h.Store.Resources(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	used, err := results.Find(ctx, h.Store.Queries, s, rows)
	for _, row := range rows {
		if !results.IsWorkspace(row) || row.Standing == record.Leftover {
			continue
		}
		described.Workspaces[row.Path] = text(row.Object.ID)
		if used.Holds(row) {
			described.Results = append(described.Results, text(row.Object.ID))
		}
	}
	slices.Sort(described.GetResults())
	return &belayv1.GetDeploymentResponse{Deployment: described}, err
}

func (h deploymentHandler) ListDeployments(
	ctx context.Context, r *belayv1.ListDeploymentsRequest,
) (*belayv1.ListDeploymentsResponse, error) {
	filter := store.StackFilter{Project: r.GetProject(), Roles: []record.Role{record.RoleDeployment}, App: r.GetApp()}
	stacks, next, err := paginate(r,
		func(page store.Page) ([]*record.Stack, error) { return h.Store.ListStacks(ctx, filter, page) },
		func(s *record.Stack) store.Position { return store.Position{Name: s.Name, ID: s.ID} })
	response := &belayv1.ListDeploymentsResponse{NextPageToken: next}
	for _, s := range stacks {
		summary, _, err := h.summarize(ctx, s)
		if err != nil {
			return nil, err
		}
		response.Deployments = append(response.Deployments, summary)
	}
	return response, err
}

// summarize returns a deployment as lists give it, and the revision that it stands at.
func (h deploymentHandler) summarize(ctx context.Context, s *record.Stack) (*belayv1.Deployment, *record.Revision, error) {
	revision, err := h.Store.Revision(ctx, s.ID, cmp.Or(s.Committed, s.Latest))
	if err != nil {
		return nil, nil, err
	}
	var lastRun *record.Operation
	if s.LastRun.Number > 0 {
		lastRun, err = h.Store.Operation(ctx, s.Project, s.LastRun.OperationID)
	}
	return &belayv1.Deployment{
		Id: s.ID, Project: s.Project, Name: s.Name, App: revision.App.Name, AppVersion: int32(revision.App.Version),
		Status: enumOf[belayv1.Stack_Status](s.Status), StatusReason: s.Reason, LastRun: operationToProto(lastRun),
		Remedies:  remediesToProto(s.Remedies),
		Protected: s.Protected, ActiveOperationId: s.Holder,
		ExpireTime: timeToProto(s.Expiry.At), CreateTime: timeToProto(s.CreatedAt), UpdateTime: timeToProto(s.UpdatedAt),
	}, revision, err
}
