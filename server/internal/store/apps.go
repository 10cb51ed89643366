package store

import (
	"context"
	"fmt"

	entsql "entgo.io/ent/dialect/sql"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/app"
	"github.com/belay-run/belay/ent/stack"
	"github.com/belay-run/belay/server/internal/record"
)

// App returns a version of one of the project's apps, or with version 0 the latest.
func (q Queries) App(ctx context.Context, project, name string, version int) (*record.App, error) {
	which := app.Latest(true)
	called := name
	if version > 0 {
		which = app.Version(version)
		called = fmt.Sprintf("%s@%d", name, version)
	}
	row, err := q.client.App.Query().Where(app.Project(project), app.Name(name), which).Only(ctx)
	if err != nil {
		return nil, missing(err, "app", called)
	}
	return decodeApp(row)
}

// ListApps lists the latest versions, by name.
func (q Queries) ListApps(ctx context.Context, project string, page Page) ([]*record.App, error) {
	// app.Latest(true) is the bare column, which SQLite does not look up in an index.
	latest := entsql.FieldIn(app.FieldLatest, true)
	rows, err := q.client.App.Query().Where(inProject(project), latest, app.NameGT(page.After.Name)).
		Order(app.ByName()).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, decodeApp)
}

// ListAppVersions lists by version (Position.Number), newest first.
func (q Queries) ListAppVersions(ctx context.Context, project, name string, page Page) ([]*record.App, error) {
	query := q.client.App.Query().Where(app.Project(project), app.Name(name))
	if page.After.Number > 0 {
		query.Where(app.VersionLT(int(page.After.Number)))
	}
	rows, err := query.Order(ent.Desc(app.FieldVersion)).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, decodeApp)
}

// AppUsers returns the sorted names of an app's deployments.
func (q Queries) AppUsers(ctx context.Context, project, name string) ([]string, error) {
	names, err := q.client.Stack.Query().Where(stack.Project(project), stack.App(name), stack.LiveNameNotNil()).
		Order(stack.ByName()).Select(stack.FieldName).Strings(ctx)
	return names, failed(err)
}

// AddApp stores an app's new latest version.
func (tx *Tx) AddApp(ctx context.Context, a *record.App) error {
	err := tx.client.App.Update().Where(app.Project(a.Project), app.Name(a.Name), app.Latest(true)).SetLatest(false).Exec(ctx)
	if err != nil {
		return failed(err)
	}
	return failed(tx.client.App.Create().SetID(record.NewID()).SetProject(a.Project).SetName(a.Name).SetVersion(a.Version).
		SetLatest(true).SetDetail(encode(a)).Exec(ctx))
}

// DropApp removes every version of an app.
func (tx *Tx) DropApp(ctx context.Context, project, name string) error {
	_, err := tx.client.App.Delete().Where(app.Project(project), app.Name(name)).Exec(ctx)
	return failed(err)
}

func decodeApp(row *ent.App) (*record.App, error) {
	a := new(record.App)
	return a, decode(row.Detail, a)
}
