package api

import (
	"context"
	"strconv"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/store"
)

type targetHandler struct{ Services }

func (h targetHandler) CreateTarget(ctx context.Context, r *belayv1.CreateTargetRequest) (*belayv1.CreateTargetResponse, error) {
	if err := h.Targets.Create(ctx, h.identify(r), r.GetName(), r.GetKind(), r.GetSettings()); err != nil {
		return nil, err
	}
	t, err := h.Targets.Get(ctx, r.GetProject(), r.GetName())
	return &belayv1.CreateTargetResponse{Target: targetToProto(t)}, err
}

func (h targetHandler) GetTarget(ctx context.Context, r *belayv1.GetTargetRequest) (*belayv1.GetTargetResponse, error) {
	t, err := h.Targets.Get(ctx, r.GetProject(), r.GetName())
	return &belayv1.GetTargetResponse{Target: targetToProto(t)}, err
}

func (h targetHandler) ListTargets(ctx context.Context, r *belayv1.ListTargetsRequest) (*belayv1.ListTargetsResponse, error) {
	targets, next, err := paginate(r,
		func(page store.Page) ([]*record.Target, error) {
			return h.Targets.List(ctx, r.GetProject(), r.GetKind(), page)
		},
		func(t *record.Target) store.Position { return store.Position{Name: t.Name} })
	return &belayv1.ListTargetsResponse{Targets: each(targets, targetToProto), NextPageToken: next}, err
}

func (h targetHandler) UpdateTarget(ctx context.Context, r *belayv1.UpdateTargetRequest) (*belayv1.UpdateTargetResponse, error) {
	if err := h.Targets.Update(ctx, h.identify(r), r.GetName(), r.GetSettings(), r.GetRemoveSettings()); err != nil {
		return nil, err
	}
	t, err := h.Targets.Get(ctx, r.GetProject(), r.GetName())
	return &belayv1.UpdateTargetResponse{Target: targetToProto(t)}, err
}

func (h targetHandler) DeleteTarget(ctx context.Context, r *belayv1.DeleteTargetRequest) (*belayv1.DeleteTargetResponse, error) {
	return &belayv1.DeleteTargetResponse{}, h.Targets.Delete(ctx, h.identify(r), r.GetName())
}

func (h targetHandler) CheckTarget(ctx context.Context, r *belayv1.CheckTargetRequest) (*belayv1.CheckTargetResponse, error) {
	account, report, err := h.Targets.Check(ctx, r.GetProject(), r.GetName())
	if refusal.TargetUnusable.Is(err) {
		return &belayv1.CheckTargetResponse{Problem: text(err.Error()), Remedies: remediesToProto(remedy.Of(err))}, nil
	}
	response := &belayv1.CheckTargetResponse{Ok: true, Account: account}
	if report != nil {
		response.Facts = map[string]string{
			"version":    text(report.Version),
			"accounting": strconv.FormatBool(report.Accounting),
			"base-dir":   text(report.BaseDir),
		}
		response.Partitions = each(report.Partitions, func(p scheduler.Partition) *belayv1.Partition {
			return &belayv1.Partition{
				Name:      text(p.Name),
				IsDefault: p.Default,
				State:     text(p.State),
				TimeLimit: text(p.TimeLimit),
				Nodes:     int32(p.Nodes),
			}
		})
	}
	return response, err
}

func (h targetHandler) AttachLogin(ctx context.Context, r *belayv1.AttachLoginRequest) (*belayv1.AttachLoginResponse, error) {
	return &belayv1.AttachLoginResponse{}, h.Targets.AttachLogin(ctx, r.GetProject(), r.GetTarget(), r.GetSettings())
}

func (h targetHandler) DetachLogin(ctx context.Context, r *belayv1.DetachLoginRequest) (*belayv1.DetachLoginResponse, error) {
	token := auth.TokenOf(ctx)
	isAdmin := auth.Holds(token, record.Admin)
	switch holder := r.GetHolder(); {
	case holder != "" && isAdmin:
		return &belayv1.DetachLoginResponse{}, h.Targets.DetachLoginOf(ctx, r.GetProject(), r.GetTarget(), holder)
	case holder == "", holder == token.Name, holder == token.Holder():
		return &belayv1.DetachLoginResponse{}, h.Targets.DetachLogin(ctx, r.GetProject(), r.GetTarget())
	}
	return nil, denied("only an admin can detach the login of another")
}

func targetToProto(t *record.Target) *belayv1.Target {
	if t == nil {
		return nil
	}
	return &belayv1.Target{
		Project: t.Project, Name: t.Name, Kind: t.Kind, Settings: t.Settings,
		CreateTime: timeToProto(t.CreatedAt), UpdateTime: timeToProto(t.UpdatedAt),
	}
}
