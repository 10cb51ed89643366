package store

import (
	"context"

	"github.com/belay-run/belay/ent/project"
)

// Projects returns the projects' names in order.
func (q Queries) Projects(ctx context.Context) ([]string, error) {
	names, err := q.client.Project.Query().Order(project.ByID()).IDs(ctx)
	return names, failed(err)
}

// AddProject makes a project, unless it exists.
func (tx *Tx) AddProject(ctx context.Context, name string) error {
	return failed(tx.client.Project.Create().SetID(name).SetChanges(0).OnConflictColumns(project.FieldID).Ignore().Exec(ctx))
}

// CheckProject refuses a project that does not exist.
func (q Queries) CheckProject(ctx context.Context, name string) error {
	_, err := q.client.Project.Get(ctx, name)
	return missing(err, "project", name)
}
