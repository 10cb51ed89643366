package store

import (
	"context"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/resource"
	"github.com/belay-run/belay/ent/signal"
	"github.com/belay-run/belay/server/internal/record"
)

// Addressee returns the row with an ID, and its project.
func (q Queries) Addressee(ctx context.Context, id string) (row *record.Resource, project string, err error) {
	stored, err := q.client.Resource.Query().Where(resource.ID(id), resource.StandingNEQ(string(record.Leftover))).Only(ctx)
	if err != nil {
		return nil, "", missing(err, "resource", id)
	}
	row, err = q.decodeResource(stored)
	return row, stored.Project, err
}

// ResourcesAt returns the rows of one path, newest first, without leftovers.
func (q Queries) ResourcesAt(ctx context.Context, stackID, path string) ([]*record.Resource, error) {
	rows, err := q.client.Resource.Query().
		Where(resource.StackID(stackID), resource.Path(path), resource.StandingNEQ(string(record.Leftover))).
		Order(ent.Desc(resource.FieldID)).All(ctx)
	return decodeAll(rows, err, q.decodeResource)
}

// Signals returns what a resource has been sent, in the order of first arrival.
func (q Queries) Signals(ctx context.Context, resourceID string) ([]record.Signal, error) {
	rows, err := q.client.Signal.Query().Where(signal.ResourceID(resourceID)).Order(signal.ByID()).All(ctx)
	return decodeAll(rows, err, func(row *ent.Signal) (s record.Signal, err error) {
		err = q.unseal(row.Sealed, &s)
		return s, err
	})
}

// CountSignals returns how many signals a resource holds.
func (q Queries) CountSignals(ctx context.Context, resourceID string) (int, error) {
	n, err := q.client.Signal.Query().Where(signal.ResourceID(resourceID)).Count(ctx)
	return n, failed(err)
}

// PutSignal stores a signal, over any with its ID.
func (tx *Tx) PutSignal(ctx context.Context, resourceID string, s record.Signal) error {
	return failed(tx.client.Signal.Create().SetResourceID(resourceID).SetSender(tx.Digest([]byte(s.ID))).SetSealed(tx.seal(s)).
		OnConflictColumns(signal.FieldResourceID, signal.FieldSender).UpdateSealed().Exec(ctx))
}

// DropSignals forgets what resources have been sent.
func (tx *Tx) DropSignals(ctx context.Context, resourceIDs ...string) error {
	_, err := tx.client.Signal.Delete().Where(signal.ResourceIDIn(resourceIDs...)).Exec(ctx)
	return failed(err)
}
