package store

import (
	"context"

	"entgo.io/ent/dialect"

	"github.com/belay-run/belay/server/internal/fair"
)

// Of a server's connections to Postgres, writes get only some, and one project's
// fewer still. Those that queue for a project's lock so never crowd out reads,
// heartbeats or other projects.
const (
	maxConnections   = 20
	maxWrites        = 14
	maxProjectWrites = 8
)

func newTurns(of string) *fair.Gate {
	if of == dialect.SQLite {
		return fair.NewGate(1, 1)
	}
	return fair.NewGate(maxWrites, maxProjectWrites)
}

type projectKey struct{}

// OnBehalfOf makes the context's writes wait in a project's line. Those of no
// project have a line of their own.
func OnBehalfOf(ctx context.Context, project string) context.Context {
	return context.WithValue(ctx, projectKey{}, project)
}

func (s *Store) awaitTurn(ctx context.Context) (leave func(), err error) {
	project, _ := ctx.Value(projectKey{}).(string)
	leave, err = s.turns.Enter(ctx, project)
	return leave, failed(err)
}
