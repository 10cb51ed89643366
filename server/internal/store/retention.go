package store

import (
	"context"
	"fmt"
	"time"

	"github.com/belay-run/belay/ent/audit"
	"github.com/belay-run/belay/ent/event"
	"github.com/belay-run/belay/ent/operation"
	"github.com/belay-run/belay/ent/receipt"
	"github.com/belay-run/belay/server/internal/record"
)

// idAt sorts just before the IDs that record.NewID makes at a time.
func idAt(t time.Time) string {
	milliseconds := max(t.UnixMilli(), 0)
	return fmt.Sprintf("%08x-%04x", milliseconds>>16, milliseconds&0xffff)
}

// OperationsBefore lists by ID the operations of every project that were accepted before a time.
func (q Queries) OperationsBefore(ctx context.Context, before time.Time, page Page) ([]*record.Operation, error) {
	rows, err := q.client.Operation.Query().Where(operation.IDGT(page.After.ID), operation.IDLT(idAt(before))).
		Order(operation.ByID()).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, decodeOperation)
}

// TrimOperation deletes up to limit of an operation's events, oldest first. If none remain, it deletes the operation
// too. So the last event lasts as long as the operation, and a watcher always reaches the end.
func (tx *Tx) TrimOperation(ctx context.Context, id string, limit int) (events int, gone bool, err error) {
	ids, err := tx.client.Event.Query().Where(event.OperationID(id)).Order(event.BySequence()).Limit(limit + 1).IDs(ctx)
	if err != nil {
		return 0, false, failed(err)
	}
	gone = len(ids) <= limit
	events, err = tx.client.Event.Delete().Where(event.IDIn(ids[:min(len(ids), limit)]...)).Exec(ctx)
	if err == nil && gone {
		_, err = tx.client.Operation.Delete().Where(operation.ID(id)).Exec(ctx)
	}
	return events, gone, failed(err)
}

// DropReceipts forgets up to limit of the requests that were served before a time.
func (tx *Tx) DropReceipts(ctx context.Context, before time.Time, limit int) (dropped int, err error) {
	ids, err := tx.client.Receipt.Query().Where(receipt.CreatedAtLT(before.UTC())).Order(receipt.ByID()).Limit(limit).IDs(ctx)
	if err == nil {
		dropped, err = tx.client.Receipt.Delete().Where(receipt.IDIn(ids...)).Exec(ctx)
	}
	return dropped, failed(err)
}

// DropAuditEntries deletes up to limit of the entries made before a time.
func (tx *Tx) DropAuditEntries(ctx context.Context, before time.Time, limit int) (dropped int, err error) {
	ids, err := tx.client.Audit.Query().Where(audit.IDLT(idAt(before))).Order(audit.ByID()).Limit(limit).IDs(ctx)
	if err == nil {
		dropped, err = tx.client.Audit.Delete().Where(audit.IDIn(ids...)).Exec(ctx)
	}
	return dropped, failed(err)
}
