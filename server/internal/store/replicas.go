package store

import (
	"context"
	"time"

	"entgo.io/ent/dialect"

	"github.com/belay-run/belay/ent/replica"
)

// Replica is a server process.
type Replica struct {
	ID, Home string
	// Silence is the time since its last heartbeat.
	Silence time.Duration
}

// now reads the database's clock, so replicas' own clocks need not agree.
func (q Queries) now(ctx context.Context) (milliseconds int64, err error) {
	query := "SELECT CAST(unixepoch('subsec') * 1000 AS INTEGER)"
	if q.dialect == dialect.Postgres {
		query = "SELECT CAST(extract(epoch FROM clock_timestamp()) * 1000 AS bigint)"
	}
	rows, err := q.client.QueryContext(ctx, query)
	if err != nil {
		return 0, failed(err)
	}
	defer func() { _ = rows.Close() }()
	if rows.Next() {
		err = rows.Scan(&milliseconds)
		return milliseconds, failed(err)
	}
	return 0, failed(rows.Err())
}

// Replicas returns the replicas that have not been declared dead.
func (q Queries) Replicas(ctx context.Context) ([]Replica, error) {
	now, err := q.now(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := q.client.Replica.Query().All(ctx)
	replicas := make([]Replica, len(rows))
	for i, row := range rows {
		replicas[i] = Replica{ID: row.ID, Home: row.Home, Silence: time.Duration(now-row.SeenAt) * time.Millisecond}
	}
	return replicas, failed(err)
}

// AddReplica registers a process.
func (tx *Tx) AddReplica(ctx context.Context, id, home string) error {
	now, err := tx.now(ctx)
	if err != nil {
		return err
	}
	return failed(tx.client.Replica.Create().SetID(id).SetHome(home).SetSeenAt(now).Exec(ctx))
}

// Heartbeat says that a replica is alive, or returns ErrFenced if it has been
// declared dead.
func (tx *Tx) Heartbeat(ctx context.Context, id string) error {
	now, err := tx.now(ctx)
	if err != nil {
		return err
	}
	found, err := tx.client.Replica.Update().Where(replica.ID(id)).SetSeenAt(now).Save(ctx)
	if err == nil && found == 0 {
		return ErrFenced
	}
	return failed(err)
}

// DropReplica declares a replica dead, provided it has been silent that long.
func (tx *Tx) DropReplica(ctx context.Context, id string, silence time.Duration) error {
	drop := tx.client.Replica.Delete().Where(replica.ID(id))
	if silence > 0 {
		now, err := tx.now(ctx)
		if err != nil {
			return err
		}
		drop.Where(replica.SeenAtLTE(now - silence.Milliseconds()))
	}
	_, err := drop.Exec(ctx)
	return failed(err)
}
