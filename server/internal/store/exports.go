package store

import (
	"context"
	"slices"

	entsql "entgo.io/ent/dialect/sql"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/export"
	"github.com/belay-run/belay/server/internal/record"
)

// ExportsNamed returns the project's exports of one name, by scope.
func (q Queries) ExportsNamed(ctx context.Context, project, name string) ([]record.Export, error) {
	rows, err := q.client.Export.Query().Where(export.Project(project), export.Name(name)).Order(export.ByScope()).All(ctx)
	return decodeAll(rows, err, q.decodeExport)
}

// ExportsOf returns a stack's exports by name.
func (q Queries) ExportsOf(ctx context.Context, stackID string) ([]record.Export, error) {
	rows, err := q.client.Export.Query().Where(export.StackID(stackID)).Order(export.ByName(), export.ByScope()).All(ctx)
	return decodeAll(rows, err, q.decodeExport)
}

// ListExports lists by name and scope (Position.ID).
func (q Queries) ListExports(ctx context.Context, project, namePrefix string, page Page) ([]record.Export, error) {
	past := func(s *entsql.Selector) {
		s.Where(entsql.CompositeGT([]string{s.C(export.FieldName), s.C(export.FieldScope)}, page.After.Name, page.After.ID))
	}
	rows, err := q.client.Export.Query().
		Where(export.Project(project), hasPrefix(export.FieldName, namePrefix), past).
		Order(export.ByName(), export.ByScope()).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, q.decodeExport)
}

// SetExports replaces a stack's exports.
func (tx *Tx) SetExports(ctx context.Context, s *record.Stack, exports []record.Export) error {
	if _, err := tx.client.Export.Delete().Where(export.StackID(s.ID)).Exec(ctx); err != nil {
		return failed(err)
	}
	for chunk := range slices.Chunk(exports, chunkSize) {
		err := tx.client.Export.MapCreateBulk(chunk, func(create *ent.ExportCreate, i int) {
			create.SetProject(s.Project).SetStackID(s.ID).SetName(chunk[i].Name).SetScope(chunk[i].Scope).
				SetSealed(tx.seal(chunk[i].Value))
		}).Exec(ctx)
		if err != nil {
			return failed(err)
		}
	}
	return nil
}

func (q Queries) decodeExport(row *ent.Export) (record.Export, error) {
	e := record.Export{Name: row.Name, Scope: row.Scope, StackID: row.StackID}
	err := q.unseal(row.Sealed, &e.Value)
	return e, err
}
