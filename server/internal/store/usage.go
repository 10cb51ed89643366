package store

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/resource"
	"github.com/belay-run/belay/ent/usage"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template/fact"
)

const (
	usesExport = "export"
	usesTarget = "target"
)

// AddUsage records the exports and targets that a revision relies on.
func (tx *Tx) AddUsage(ctx context.Context, project string, r *record.Revision) error {
	add := func(kind, name string) error {
		return failed(tx.client.Usage.Create().SetProject(project).SetKind(kind).SetName(name).SetStackID(r.StackID).SetRevision(r.Number).
			OnConflictColumns(usage.FieldProject, usage.FieldKind, usage.FieldName, usage.FieldStackID, usage.FieldRevision).
			Ignore().Exec(ctx))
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

// Import is a revision that has asked for an export of some name.
type Import struct {
	StackID  string
	Revision int
}

// Imports returns the revisions in use that ask for an export of a name, in any scope.
func (q Queries) Imports(ctx context.Context, project, name string) ([]Import, error) {
	rows, err := q.client.Usage.Query().Where(usage.Project(project), usage.Kind(usesExport), usage.Name(name)).All(ctx)
	return decodeAll(rows, err, func(row *ent.Usage) (Import, error) { return Import{row.StackID, row.Revision}, nil })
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
	bound, err := q.client.Usage.Query().Where(usage.Project(project), usage.Kind(usesTarget), usage.Name(name)).
		Unique(true).Select(usage.FieldStackID).Strings(ctx)
	ids = append(ids, bound...)
	if err != nil || len(ids) == 0 {
		return nil, failed(err)
	}
	names, err := q.StackNames(ctx, ids)
	return slices.Sorted(maps.Values(names)), err
}
