package store

import (
	"context"
	"slices"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/resource"
	"github.com/belay-run/belay/server/internal/record"
)

// Resources returns every row of a stack, leftovers included, by path and age.
func (q Queries) Resources(ctx context.Context, stackID string) ([]*record.Resource, error) {
	rows, err := q.client.Resource.Query().Where(resource.StackID(stackID)).Order(resource.ByPath(), resource.ByID()).All(ctx)
	return decodeAll(rows, err, q.decodeResource)
}

// ResourcesOfType returns every row of a type, in any stack. It reads the whole table.
func (q Queries) ResourcesOfType(ctx context.Context, typeName string) ([]*record.Resource, error) {
	rows, err := q.client.Resource.Query().Where(resource.Type(typeName)).All(ctx)
	return decodeAll(rows, err, q.decodeResource)
}

// KnownResources returns which of some IDs have a row, in any project.
func (q Queries) KnownResources(ctx context.Context, ids []string) (map[string]bool, error) {
	known := map[string]bool{}
	for chunk := range slices.Chunk(ids, chunkSize) {
		found, err := q.client.Resource.Query().Where(resource.IDIn(chunk...)).IDs(ctx)
		if err != nil {
			return nil, failed(err)
		}
		for _, id := range found {
			known[id] = true
		}
	}
	return known, nil
}

// ResourceFilter narrows a list of a stack's resources.
type ResourceFilter struct {
	StackID    string
	Statuses   []record.Status
	Type       string
	PathPrefix string
}

// ListResources lists by path (Position.Name) and ID, without leftovers.
func (q Queries) ListResources(ctx context.Context, filter ResourceFilter, page Page) ([]*record.Resource, error) {
	rows, err := q.client.Resource.Query().Where(
		resource.StackID(filter.StackID), resource.StandingNEQ(string(record.Leftover)),
		oneOf(resource.FieldStatus, filter.Statuses...), oneOf(resource.FieldType, filter.Type),
		hasPrefix(resource.FieldPath, filter.PathPrefix), after(resource.FieldPath, page.After),
	).Order(resource.ByPath(), resource.ByID()).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, q.decodeResource)
}

// LeftoverFilter narrows a list of leftovers. An empty list admits any.
type LeftoverFilter struct {
	Project       string
	StackIDs, IDs []string
}

// ListLeftovers lists by ID, which is oldest first.
func (q Queries) ListLeftovers(ctx context.Context, filter LeftoverFilter, page Page) ([]*record.Resource, error) {
	rows, err := q.client.Resource.Query().Where(
		resource.Project(filter.Project), resource.Standing(string(record.Leftover)), resource.IDGT(page.After.ID),
		oneOf(resource.FieldStackID, filter.StackIDs...), oneOf(resource.FieldID, filter.IDs...),
	).Order(resource.ByID()).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, q.decodeResource)
}

// PutResources stores rows. No two may have the same ID.
func (tx *Tx) PutResources(ctx context.Context, project string, resources []*record.Resource) error {
	for chunk := range slices.Chunk(resources, chunkSize) {
		err := tx.client.Resource.MapCreateBulk(chunk, func(create *ent.ResourceCreate, i int) {
			r := chunk[i]
			create.SetID(r.ID).SetStackID(r.StackID).SetProject(project).SetPath(r.Path).SetType(r.ShownType()).
				SetTarget(r.Binding.Target).SetStanding(string(r.Standing)).SetStatus(string(r.Status())).SetSealed(tx.seal(r))
		}).OnConflictColumns(resource.FieldID).UpdatePath().UpdateType().UpdateTarget().UpdateStanding().UpdateStatus().UpdateSealed().Exec(ctx)
		if err != nil {
			return failed(err)
		}
	}
	return nil
}

// SetStanding changes nothing but the rows' standing, which is all that a
// commit does to most of them.
func (tx *Tx) SetStanding(ctx context.Context, ids []string, standing record.Standing) error {
	for chunk := range slices.Chunk(ids, chunkSize) {
		if err := tx.client.Resource.Update().Where(resource.IDIn(chunk...)).SetStanding(string(standing)).Exec(ctx); err != nil {
			return failed(err)
		}
	}
	return nil
}

// DropResources removes rows.
func (tx *Tx) DropResources(ctx context.Context, ids []string) error {
	for chunk := range slices.Chunk(ids, chunkSize) {
		if _, err := tx.client.Resource.Delete().Where(resource.IDIn(chunk...)).Exec(ctx); err != nil {
			return failed(err)
		}
		if err := tx.DropSignals(ctx, chunk...); err != nil {
			return err
		}
	}
	return nil
}

func (q Queries) decodeResource(row *ent.Resource) (*record.Resource, error) {
	r := &record.Resource{ID: row.ID, StackID: row.StackID, Path: row.Path, Type: row.Type, Standing: record.Standing(row.Standing)}
	return r, q.unseal(row.Sealed, r)
}
