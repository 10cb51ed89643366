package api

import (
	"context"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/app"
	"github.com/belay-run/belay/server/internal/store"
)

type appHandler struct {
	Services
	apps app.Service
}

func (h appHandler) AddApp(ctx context.Context, r *belayv1.AddAppRequest) (*belayv1.AddAppResponse, error) {
	bundle, err := bundleFromProto(r.GetBundle())
	if err != nil {
		return nil, err
	}
	added, warnings, err := h.apps.Add(ctx, h.identify(r), r.GetName(), bundle, r.GetDialect())
	if err != nil {
		return nil, err
	}
	described, _, err := h.describe(ctx, added)
	return &belayv1.AddAppResponse{App: described, Warnings: each(warnings, diagnosticToProto)}, err
}

func (h appHandler) describe(ctx context.Context, a *record.App) (*belayv1.App, *record.Bundle, error) {
	details, err := h.apps.Describe(ctx, a)
	described := appToProto(a)
	described.Parameters = each(details.Parameters, declarationToProto)
	described.Deployments = details.Deployments
	return described, details.Bundle, err
}

func (h appHandler) GetApp(ctx context.Context, r *belayv1.GetAppRequest) (*belayv1.GetAppResponse, error) {
	found, err := h.Store.App(ctx, r.GetProject(), r.GetName(), int(r.GetVersion()))
	if err != nil {
		return nil, err
	}
	described, bundle, err := h.describe(ctx, found)
	response := &belayv1.GetAppResponse{App: described}
	if err == nil && r.GetIncludeBundle() {
		revision := &record.Revision{BundleID: found.BundleID, Dialect: found.Dialect}
		response.Bundle, err = h.disclose(ctx, belayv1connect.AppServiceGetAppProcedure, r, bundle, revision)
	}
	return response, err
}

func (h appHandler) ListApps(ctx context.Context, r *belayv1.ListAppsRequest) (*belayv1.ListAppsResponse, error) {
	apps, next, err := paginate(r,
		func(page store.Page) ([]*record.App, error) { return h.Store.ListApps(ctx, r.GetProject(), page) },
		func(a *record.App) store.Position { return store.Position{Name: a.Name} })
	return &belayv1.ListAppsResponse{Apps: each(apps, appToProto), NextPageToken: next}, err
}

func (h appHandler) ListAppVersions(ctx context.Context, r *belayv1.ListAppVersionsRequest) (*belayv1.ListAppVersionsResponse, error) {
	if _, err := h.Store.App(ctx, r.GetProject(), r.GetName(), 0); err != nil {
		return nil, err
	}
	versions, next, err := paginate(r,
		func(page store.Page) ([]*record.App, error) {
			return h.Store.ListAppVersions(ctx, r.GetProject(), r.GetName(), page)
		},
		func(a *record.App) store.Position { return store.Position{Number: int64(a.Version)} })
	return &belayv1.ListAppVersionsResponse{Versions: each(versions, appToProto), NextPageToken: next}, err
}

func (h appHandler) DeleteApp(ctx context.Context, r *belayv1.DeleteAppRequest) (*belayv1.DeleteAppResponse, error) {
	return &belayv1.DeleteAppResponse{}, h.apps.Delete(ctx, h.identify(r), r.GetName(), 0)
}

func appToProto(a *record.App) *belayv1.App {
	return &belayv1.App{
		Project:     a.Project,
		Name:        a.Name,
		Version:     int32(a.Version),
		Description: text(a.Description),
		CreateTime:  timeToProto(a.CreatedAt),
	}
}
