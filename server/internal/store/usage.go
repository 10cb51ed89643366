package store

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/ent/resource"
	"github.com/belay-run/belay/ent/usage"
	"github.com/belay-run/belay/server/internal/fact"
	"github.com/belay-run/belay/server/internal/record"
)

const (
	usesExport = "export"
	usesTarget = "target"
)

// AddUsage records the exports and targets that a revision relies on.
func (tx *Tx) AddUsage(ctx context.Context, project string, r *record.Revision) error {
	add := func(kind, name string) error {
		return failed(tx.client.Usage.Create().SetProject(project).SetKind(kind).SetName(name).SetStackID(r.StackID).SetRevision(r.Number).
			OnConflictColumns(usage.FieldProject, usage.FieldKind, usage.FieldName, usage.FieldStackID, usage.FieldRevision).Ignore().Exec(ctx))
	}
	for _, known := range r.Facts {
		if known.Query.Kind == fact.Export {
			if err := add(usesExport, known.Query.Key); err != nil {
				return err
			}
		}
	}
	for _, binding := range r.Targets {
		if err := add(usesTarget, binding.Target); err != nil {
			return err
		}
	}
	return nil
}

// DropUsage releases what a stack relies on, but for the revisions in keep.
func (tx *Tx) DropUsage(ctx context.Context, stackID string, keep ...int) error {
	_, err := tx.client.Usage.Delete().Where(usage.StackID(stackID), usage.RevisionNotIn(keep...)).Exec(ctx)
	return failed(err)
}

// Importers returns the sorted names of the stacks that import an export.
func (q Queries) Importers(ctx context.Context, project, name string) ([]string, error) {
	return q.users(ctx, project, usesExport, name, nil)
}

// TargetUsers returns the sorted names of the stacks that are bound to a target
// or manage an object there.
func (q Queries) TargetUsers(ctx context.Context, project, name string) ([]string, error) {
	ids, err := q.client.Resource.Query().
		Where(resource.Project(project), resource.Target(name), resource.StandingNEQ(string(record.Leftover))).
		Unique(true).Select(resource.FieldStackID).Strings(ctx)
	if err != nil {
		return nil, failed(err)
	}
	return q.users(ctx, project, usesTarget, name, ids)
}

func (q Queries) users(ctx context.Context, project, kind, name string, others []string) ([]string, error) {
	ids, err := q.client.Usage.Query().Where(usage.Project(project), usage.Kind(kind), usage.Name(name)).
		Unique(true).Select(usage.FieldStackID).Strings(ctx)
	if ids = append(ids, others...); err != nil || len(ids) == 0 {
		return nil, failed(err)
	}
	names, err := q.StackNames(ctx, ids)
	return slices.Sorted(maps.Values(names)), err
}
