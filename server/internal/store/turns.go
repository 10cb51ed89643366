package store

import (
	"context"
	"math"

	"entgo.io/ent/dialect"

	"github.com/belay-run/belay/server/internal/store/fair"
)

// Of a server's connections to Postgres, writes get only some, and one project's
// fewer still, so that they never crowd out reads, heartbeats or other projects.
const (
	maxConnections   = 20
	maxWrites        = 14
	maxProjectWrites = 8
	// maxLockers is one write that has a project's lock, and one that is ready to take it.
	maxLockers = 2
)

// turns holds the queues that writes wait in, so that projects take turns.
type turns struct{ write, lock *fair.Gate }

func newTurns(of string) turns {
	if of == dialect.SQLite {
		return turns{write: fair.NewGate(1, 1), lock: fair.NewGate(math.MaxInt, math.MaxInt)}
	}
	return turns{write: fair.NewGate(maxWrites, maxProjectWrites), lock: fair.NewGate(math.MaxInt, maxLockers)}
}

type projectKey struct{}

// OnBehalfOf makes the context's writes wait in a project's queue. Writes for no project have a queue of their own.
func OnBehalfOf(ctx context.Context, project string) context.Context {
	return context.WithValue(ctx, projectKey{}, project)
}

func (s *Store) awaitTurn(ctx context.Context) (leave func(), err error) {
	project, _ := ctx.Value(projectKey{}).(string)
	leave, err = s.turns.write.Enter(ctx, project)
	return leave, failed(err)
}
