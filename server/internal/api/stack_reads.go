package api

import (
	"cmp"
	"context"
	"slices"
	"strings"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/gen/go/belay/v1/belayv1connect"
	"github.com/belay-run/belay/server/internal/nest"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/state/export"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template/value"
)

// aboutStack is a request that names a stack.
type aboutStack interface {
	GetProject() string
	GetStack() string
}

func (h stackHandler) find(ctx context.Context, r aboutStack) (*record.Stack, error) {
	return stack.Find(ctx, h.Store.Queries, r.GetProject(), r.GetStack())
}

// describe returns a stack with what its committed revision adds.
func (h stackHandler) describe(ctx context.Context, s *record.Stack) (*belayv1.Stack, error) {
	described := stackToProto(s)
	if s.Committed == 0 {
		return described, nil
	}
	revision, err := h.Store.Revision(ctx, s.ID, s.Committed)
	if err != nil {
		return nil, err
	}
	described.Parameters = valuesToProto(revision.Parameters)
	described.Targets = targetNames(revision)
	described.Tags = revision.Tags
	return described, nil
}

func (h stackHandler) GetStack(ctx context.Context, r *belayv1.GetStackRequest) (*belayv1.GetStackResponse, error) {
	s, err := h.find(ctx, r)
	if err != nil {
		return nil, err
	}
	described, err := h.describe(ctx, s)
	return &belayv1.GetStackResponse{Stack: described}, err
}

func (h stackHandler) RevealSecrets(ctx context.Context, r *belayv1.RevealSecretsRequest) (*belayv1.RevealSecretsResponse, error) {
	s, err := h.find(ctx, r)
	if err != nil {
		return nil, err
	}
	described, err := h.describe(ctx, s)
	if err != nil || s.Committed == 0 {
		return &belayv1.RevealSecretsResponse{Stack: described}, err
	}
	revision, err := h.Store.Revision(ctx, s.ID, s.Committed)
	if err != nil {
		return nil, err
	}
	described.Parameters = valuesToProto(value.Map(revision.Parameters).Revealed().Fields())
	for i, output := range s.Outputs {
		described.Outputs[i].Value = valueToProto(output.Value.Revealed())
	}
	return &belayv1.RevealSecretsResponse{Stack: described}, nil
}

func (h stackHandler) ListStacks(ctx context.Context, r *belayv1.ListStacksRequest) (*belayv1.ListStacksResponse, error) {
	filter := store.StackFilter{Project: r.GetProject(), Statuses: namesOf[record.Status](r.GetStatuses()), NamePrefix: r.GetNamePrefix()}
	filter.Roles = []record.Role{record.RoleStack, record.RoleDeployment} // a single job is listed as a job
	stacks, next, err := paginate(r,
		func(page store.Page) ([]*record.Stack, error) { return h.Store.ListStacks(ctx, filter, page) },
		func(s *record.Stack) store.Position { return store.Position{Name: s.Name, ID: s.ID} })
	return &belayv1.ListStacksResponse{Stacks: each(stacks, stackToProto), NextPageToken: next}, err
}

func (h stackHandler) ListResources(ctx context.Context, r *belayv1.ListResourcesRequest) (*belayv1.ListResourcesResponse, error) {
	s, err := h.find(ctx, r)
	if err != nil {
		return nil, err
	}
	filter := store.ResourceFilter{
		StackID:    s.ID,
		Statuses:   namesOf[record.Status](r.GetStatuses()),
		Type:       r.GetType(),
		PathPrefix: r.GetLogicalIdPrefix(),
	}
	rows, next, err := paginate(r,
		func(page store.Page) ([]*record.Resource, error) { return h.Store.ListResources(ctx, filter, page) },
		func(row *record.Resource) store.Position { return store.Position{Name: row.Path, ID: row.ID} })
	return &belayv1.ListResourcesResponse{Resources: each(rows, resourceToProto), NextPageToken: next}, err
}

func (h stackHandler) ListStackEvents(ctx context.Context, r *belayv1.ListStackEventsRequest) (*belayv1.ListStackEventsResponse, error) {
	s, err := h.find(ctx, r)
	if err != nil {
		return nil, err
	}
	filter := store.EventFilter{StackID: s.ID, Path: r.GetLogicalId(), NewestFirst: r.GetNewestFirst()}
	events, next, err := paginate(r,
		func(page store.Page) ([]record.Event, error) { return h.Store.ListEvents(ctx, filter, page) },
		func(event record.Event) store.Position { return store.Position{Number: event.Position} })
	return &belayv1.ListStackEventsResponse{Events: each(events, eventToProto), NextPageToken: next}, err
}

func (h stackHandler) GetRevision(ctx context.Context, r *belayv1.GetRevisionRequest) (*belayv1.GetRevisionResponse, error) {
	s, err := h.find(ctx, r)
	if err != nil {
		return nil, err
	}
	revision, err := h.Store.Revision(ctx, s.ID, cmp.Or(int(r.GetNumber()), s.Committed, s.Latest))
	if err != nil {
		return nil, err
	}
	bundle, err := h.Store.Bundle(ctx, revision.BundleID)
	if err != nil {
		return nil, err
	}
	described := revisionToProto(s, revision)
	described.Bundle, err = h.disclose(ctx, belayv1connect.StackServiceGetRevisionProcedure, r, bundle, revision)
	return &belayv1.GetRevisionResponse{Revision: described}, err
}

func (h stackHandler) ListRevisions(ctx context.Context, r *belayv1.ListRevisionsRequest) (*belayv1.ListRevisionsResponse, error) {
	s, err := h.find(ctx, r)
	if err != nil {
		return nil, err
	}
	revisions, next, err := paginate(r,
		func(page store.Page) ([]*record.Revision, error) { return h.Store.ListRevisions(ctx, s.ID, page) },
		func(revision *record.Revision) store.Position { return store.Position{Number: int64(revision.Number)} })
	described := each(revisions, func(revision *record.Revision) *belayv1.Revision { return revisionToProto(s, revision) })
	return &belayv1.ListRevisionsResponse{Revisions: described, NextPageToken: next}, err
}

func (h stackHandler) ListExports(ctx context.Context, r *belayv1.ListExportsRequest) (*belayv1.ListExportsResponse, error) {
	exports, next, err := paginate(r,
		func(page store.Page) ([]record.Export, error) {
			return h.Store.ListExports(ctx, r.GetProject(), r.GetNamePrefix(), page)
		},
		func(export record.Export) store.Position { return store.Position{Name: export.Name, ID: export.Scope} })
	if err != nil {
		return nil, err
	}
	names, err := h.Store.StackNames(ctx, each(exports, func(export record.Export) string { return export.StackID }))
	if err != nil {
		return nil, err
	}
	response := &belayv1.ListExportsResponse{NextPageToken: next}
	for _, e := range exports {
		users, err := export.Importers(ctx, h.Store.Queries, r.GetProject(), e)
		if err != nil {
			return nil, err
		}
		response.Exports = append(response.Exports,
			&belayv1.Export{Name: e.Name, Scope: e.Scope, Value: valueToProto(e.Value), Stack: names[e.StackID], ImportedBy: users})
	}
	return response, nil
}

func (h stackHandler) ListLeftovers(ctx context.Context, r *belayv1.ListLeftoversRequest) (*belayv1.ListLeftoversResponse, error) {
	stackIDs, err := h.stacksCalled(ctx, r.GetProject(), r.GetStack())
	if err != nil {
		return nil, err
	}
	filter := store.LeftoverFilter{Project: r.GetProject(), StackIDs: stackIDs}
	rows, next, err := paginate(r,
		func(page store.Page) ([]*record.Resource, error) { return h.Store.ListLeftovers(ctx, filter, page) },
		func(row *record.Resource) store.Position { return store.Position{ID: row.ID} })
	if err != nil {
		return nil, err
	}
	names, err := h.Store.StackNames(ctx, each(rows, func(row *record.Resource) string { return row.StackID }))
	return &belayv1.ListLeftoversResponse{NextPageToken: next, Leftovers: each(rows, func(row *record.Resource) *belayv1.Leftover {
		return &belayv1.Leftover{
			Resource:  resourceToProto(row),
			StackId:   row.StackID,
			StackName: names[row.StackID],
			Cause:     enumOf[belayv1.Leftover_Cause](row.Cause),
		}
	})}, err
}

func (h stackHandler) ListResourceTypes(
	_ context.Context, r *belayv1.ListResourceTypesRequest,
) (*belayv1.ListResourceTypesResponse, error) {
	all := each(nest.Declared(), func(kind nest.Kind) provider.Served { return provider.Served{Type: kind.Type()} })
	for _, name := range h.Stacks.Types.TypeNames() {
		served, _ := h.Stacks.Types.Type(name)
		all = append(all, served)
	}
	slices.SortFunc(all, func(a, b provider.Served) int { return cmp.Compare(a.Name, b.Name) })
	types, next, err := paginate(r,
		func(page store.Page) ([]provider.Served, error) {
			return slices.DeleteFunc(all, func(t provider.Served) bool {
				return t.Name <= page.After.Name || !strings.HasPrefix(t.Name, r.GetNamePrefix())
			}), nil
		},
		func(t provider.Served) store.Position { return store.Position{Name: t.Name} })
	return &belayv1.ListResourceTypesResponse{Types: each(types, typeToProto), NextPageToken: next}, err
}
