package store

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/event"
	"github.com/belay-run/belay/server/internal/record"
)

// OperationEvents returns an operation's events after a sequence number.
func (q Queries) OperationEvents(ctx context.Context, operationID string, after int64, limit int) ([]record.Event, error) {
	rows, err := q.client.Event.Query().Where(event.OperationID(operationID), event.SequenceGT(after)).
		Order(event.BySequence()).Limit(limit).All(ctx)
	return decodeAll(rows, err, decodeEvent)
}

// EventFilter narrows and orders a list of a stack's events.
type EventFilter struct {
	StackID     string
	Path        string
	NewestFirst bool
}

// ListEvents lists by position (Position.Number).
func (q Queries) ListEvents(ctx context.Context, filter EventFilter, page Page) ([]record.Event, error) {
	query := q.client.Event.Query().Where(event.StackID(filter.StackID), oneOf(event.FieldPath, filter.Path))
	if filter.NewestFirst {
		if query.Order(ent.Desc(event.FieldID)); page.After.Number > 0 {
			query.Where(event.IDLT(page.After.Number))
		}
	} else {
		query.Order(event.ByID()).Where(event.IDGT(page.After.Number))
	}
	rows, err := query.Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, decodeEvent)
}

// AddEvents appends events to a stack's history.
func (tx *Tx) AddEvents(ctx context.Context, stackID string, events ...record.Event) error {
	for chunk := range slices.Chunk(events, chunkSize) {
		err := tx.client.Event.MapCreateBulk(chunk, func(create *ent.EventCreate, i int) {
			e := chunk[i]
			create.SetStackID(stackID).SetOperationID(e.OperationID).SetSequence(e.Sequence).SetPath(e.Path).SetDetail(encode(e))
		}).Exec(ctx)
		if err != nil {
			return failed(err)
		}
	}
	return nil
}

func decodeEvent(row *ent.Event) (record.Event, error) {
	e := record.Event{Position: row.ID, OperationID: row.OperationID, Sequence: row.Sequence, Path: row.Path}
	err := json.Unmarshal(row.Detail, &e)
	return e, err
}
