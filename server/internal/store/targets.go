package store

import (
	"context"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/login"
	"github.com/belay-run/belay/ent/target"
	"github.com/belay-run/belay/server/internal/record"
)

// Target returns one of the project's registered targets.
func (q Queries) Target(ctx context.Context, project, name string) (*record.Target, error) {
	row, err := q.client.Target.Query().Where(target.Project(project), target.Name(name)).Only(ctx)
	if err != nil {
		return nil, missing(err, "target", name)
	}
	return q.decodeTarget(row)
}

// ListTargets lists by name. An empty kind matches any.
func (q Queries) ListTargets(ctx context.Context, project, kind string, page Page) ([]*record.Target, error) {
	rows, err := q.client.Target.Query().Where(target.Project(project), oneOf(target.FieldKind, kind), target.NameGT(page.After.Name)).
		Order(target.ByName()).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, q.decodeTarget)
}

// PutTarget stores a target.
func (tx *Tx) PutTarget(ctx context.Context, t *record.Target) error {
	return failed(tx.client.Target.Create().SetID(t.ID).SetProject(t.Project).SetName(t.Name).SetKind(t.Kind).
		SetSealed(tx.seal(t.Settings)).SetCreatedAt(t.CreatedAt.UTC()).SetUpdatedAt(t.UpdatedAt.UTC()).
		OnConflictColumns(target.FieldID).UpdateNewValues().Exec(ctx))
}

// DropTarget removes a target.
func (tx *Tx) DropTarget(ctx context.Context, id string) error {
	if _, err := tx.client.Login.Delete().Where(login.TargetID(id)).Exec(ctx); err != nil {
		return failed(err)
	}
	return failed(tx.client.Target.DeleteOneID(id).Exec(ctx))
}

func (q Queries) decodeTarget(row *ent.Target) (*record.Target, error) {
	t := &record.Target{
		ID:        row.ID,
		Project:   row.Project,
		Name:      row.Name,
		Kind:      row.Kind,
		CreatedAt: row.CreatedAt,
		UpdatedAt: row.UpdatedAt,
	}
	return t, q.unseal(row.Sealed, &t.Settings)
}
