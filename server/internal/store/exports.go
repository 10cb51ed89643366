package store

import (
	"context"
	"slices"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/export"
	"github.com/belay-run/belay/server/internal/record"
)

// Export returns one of the project's exports.
func (q Queries) Export(ctx context.Context, project, name string) (record.Export, error) {
	row, err := q.client.Export.Query().Where(export.Project(project), export.Name(name)).Only(ctx)
	if err != nil {
		return record.Export{}, missing(err, "export", name)
	}
	return q.decodeExport(row)
}

// ExportsOf returns a stack's exports by name.
func (q Queries) ExportsOf(ctx context.Context, stackID string) ([]record.Export, error) {
	rows, err := q.client.Export.Query().Where(export.StackID(stackID)).Order(export.ByName()).All(ctx)
	return decodeAll(rows, err, q.decodeExport)
}

// ListExports lists by name.
func (q Queries) ListExports(ctx context.Context, project, namePrefix string, page Page) ([]record.Export, error) {
	rows, err := q.client.Export.Query().
		Where(export.Project(project), hasPrefix(export.FieldName, namePrefix), export.NameGT(page.After.Name)).
		Order(export.ByName()).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, q.decodeExport)
}

// SetExports replaces a stack's exports.
func (tx *Tx) SetExports(ctx context.Context, s *record.Stack, exports []record.Export) error {
	if _, err := tx.client.Export.Delete().Where(export.StackID(s.ID)).Exec(ctx); err != nil {
		return failed(err)
	}
	for chunk := range slices.Chunk(exports, chunkSize) {
		err := tx.client.Export.MapCreateBulk(chunk, func(create *ent.ExportCreate, i int) {
			create.SetProject(s.Project).SetStackID(s.ID).SetName(chunk[i].Name).SetSealed(tx.seal(chunk[i].Value))
		}).Exec(ctx)
		if err != nil {
			return failed(err)
		}
	}
	return nil
}

func (q Queries) decodeExport(row *ent.Export) (record.Export, error) {
	e := record.Export{Name: row.Name, StackID: row.StackID}
	err := q.unseal(row.Sealed, &e.Value)
	return e, err
}
