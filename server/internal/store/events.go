package store

import (
	"context"
	"database/sql"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/event"
	"github.com/belay-run/belay/server/internal/record"
)

// OperationEvents returns an operation's events after a sequence number.
func (q Queries) OperationEvents(ctx context.Context, operationID string, after int64, limit int) (events []record.Event, err error) {
	columns := record.Event{OperationID: operationID}
	var detail sql.RawBytes
	err = q.scan(ctx, "SELECT id, sequence, path, detail FROM events WHERE operation_id = $1 AND sequence > $2 ORDER BY sequence LIMIT $3",
		[]any{operationID, after, limit}, []any{&columns.Position, &columns.Sequence, &columns.Path, &detail}, func() error {
			events = append(events, columns)
			return decode(detail, &events[len(events)-1])
		})
	return events, err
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
		query.Order(ent.Desc(event.FieldID))
		if page.After.Number > 0 {
			query.Where(event.IDLT(page.After.Number))
		}
	} else {
		query.Order(event.ByID()).Where(event.IDGT(page.After.Number))
	}
	rows, err := query.Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, decodeEvent)
}

var addEvent = insertion("events", "", "stack_id text", "operation_id text", "sequence bigint", "path text", "detail bytea")

// AddEvents appends events to a stack's history.
func (tx *Tx) AddEvents(ctx context.Context, stackID string, events ...record.Event) error {
	return addEvent.run(ctx, tx, len(events), func(i int) []any {
		e := &events[i]
		return []any{stackID, e.OperationID, e.Sequence, e.Path, encode(e)}
	})
}

func decodeEvent(row *ent.Event) (record.Event, error) {
	e := record.Event{Position: row.ID, OperationID: row.OperationID, Sequence: row.Sequence, Path: row.Path}
	err := decode(row.Detail, &e)
	return e, err
}
