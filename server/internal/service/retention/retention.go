// Package retention deletes old history, in transactions small enough to delay no other writer.
package retention

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/platform/duty"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

const (
	// batch is the most rows that one transaction deletes.
	batch = 500
	// keepReceipts outlasts any client's retries, and any sign-in code.
	keepReceipts = 24 * time.Hour
)

// Policy says how long to keep things. Zero means for ever.
type Policy struct {
	// History is finished operations and their events, counted from their end.
	History time.Duration
	Audit   time.Duration
}

// Counts is what a pass deleted.
type Counts struct{ Operations, Events, Receipts, AuditEntries int }

// Duty prunes at once and then at intervals. It is off if the policy keeps everything.
func (p Policy) Duty(st *store.Store, log *slog.Logger) duty.Periodic {
	if p == (Policy{}) {
		return duty.Periodic{}
	}
	interval := time.Hour
	for _, keep := range []time.Duration{p.History, p.Audit} {
		if keep > 0 {
			interval = min(interval, max(keep/2, time.Second))
		}
	}
	return duty.Periodic{Name: "deleting old history", Interval: interval, AtStart: true, Pass: func(ctx context.Context) error {
		deleted, err := p.Prune(ctx, st, time.Now())
		if deleted != (Counts{}) {
			log.InfoContext(ctx, "deleted old history", "operations", deleted.Operations, "events", deleted.Events,
				"receipts", deleted.Receipts, "audit", deleted.AuditEntries)
		}
		return err
	}}
}

// Prune deletes what is too old as of a time. Several servers may do so at once.
func (p Policy) Prune(ctx context.Context, st *store.Store, now time.Time) (deleted Counts, err error) {
	if p.History > 0 {
		if err := pruneOperations(ctx, st, now.Add(-p.History), &deleted); err != nil {
			return deleted, err
		}
		deleted.Receipts, err = drain(ctx, st, (*store.Tx).DropReceipts, now.Add(-max(p.History, keepReceipts)))
		if err != nil {
			return deleted, err
		}
	}
	if p.Audit > 0 {
		deleted.AuditEntries, err = drain(ctx, st, (*store.Tx).DropAuditEntries, now.Add(-p.Audit))
	}
	return deleted, err
}

func drain(
	ctx context.Context, st *store.Store, drop func(*store.Tx, context.Context, time.Time, int) (int, error), before time.Time,
) (total int, err error) {
	for dropped := batch; dropped == batch; total += dropped {
		err := st.Write(ctx, func(tx *store.Tx) (err error) {
			dropped, err = drop(tx, ctx, before, batch)
			return err
		})
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

func pruneOperations(ctx context.Context, st *store.Store, before time.Time, deleted *Counts) error {
	// This cache is safe even when stale: once a stack has stopped needing an operation, it never needs it again.
	needs := map[string][]string{}
	for page := (store.Page{Limit: batch}); ; {
		old, err := st.OperationsBefore(ctx, before, page)
		if err != nil || len(old) == 0 {
			return err
		}
		var expired []string
		for _, op := range old {
			page.After.ID = op.ID
			if !op.State.Done() || !op.EndedAt.Before(before) {
				continue
			}
			if _, known := needs[op.StackID]; !known {
				needs[op.StackID], err = neededBy(ctx, st, op.Project, op.StackID)
				if err != nil {
					return err
				}
			}
			if !slices.Contains(needs[op.StackID], op.ID) {
				expired = append(expired, op.ID)
			}
		}
		if err := dropOperations(ctx, st, expired, deleted); err != nil {
			return err
		}
	}
}

// neededBy returns the operations that a live stack keeps however old they are:
// its latest, its last run, and the last to have settled its status.
func neededBy(ctx context.Context, st *store.Store, project, stackID string) (ids []string, err error) {
	stack, err := st.StackAnywhere(ctx, stackID)
	if err != nil || stack == nil || stack.Status == record.DeleteComplete {
		return nil, err
	}
	ids = []string{stack.LastRun.OperationID}
	filter := store.OperationFilter{Project: project, StackIDs: []string{stackID}}
	for page := (store.Page{Limit: 20}); ; {
		newest, err := st.ListOperations(ctx, filter, page)
		if err != nil || len(newest) == 0 {
			return ids, err
		}
		if page.After.ID == "" {
			ids = append(ids, newest[0].ID)
		}
		for _, op := range newest {
			page.After.ID = op.ID
			if op.Kind.SetsStatus() && op.State.Done() {
				return append(ids, op.ID), nil
			}
		}
	}
}

// dropOperations packs small operations into one transaction, and splits a large one over several.
func dropOperations(ctx context.Context, st *store.Store, ids []string, deleted *Counts) error {
	for len(ids) > 0 {
		var operations, events int
		err := st.Write(ctx, func(tx *store.Tx) error {
			for operations < len(ids) && operations+events < batch {
				trimmed, gone, err := tx.TrimOperation(ctx, ids[operations], batch-operations-events-1)
				events += trimmed
				if err != nil || !gone {
					return err
				}
				operations++
			}
			return nil
		})
		if err != nil {
			return err
		}
		ids = ids[operations:]
		deleted.Operations += operations
		deleted.Events += events
	}
	return nil
}
