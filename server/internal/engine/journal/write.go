package journal

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// batch is the entries of one transaction.
type batch struct {
	rows    map[string]*record.Resource // nil drops the row
	jobs    map[string]*record.Job
	events  []record.Event
	op      record.Operation
	durable chan struct{}
}

// Write commits batches until ctx ends, or the operation is taken over.
func (j *Journal) Write(ctx context.Context) error {
	for {
		select {
		case <-j.dirty:
		case <-ctx.Done():
			return nil
		}
		select {
		case <-j.urgent:
		case <-time.After(linger):
		case <-ctx.Done():
			return nil
		}
		if err := j.commit(ctx); err != nil {
			return err
		}
	}
}

func (j *Journal) commit(ctx context.Context) error {
	var b *batch
	err := j.store.WithRetry(ctx, func() error {
		return j.store.Write(ctx, func(tx *store.Tx) error {
			// The batch is closed only now, so it has all that came in while others had the database.
			if b == nil {
				b = j.closeBatch()
			}
			return b.write(ctx, tx)
		})
	})
	if err != nil && !errors.Is(err, store.ErrAlreadyWritten) {
		return err
	}
	close(b.durable)
	j.committed(b.op.ID)
	return nil
}

func (j *Journal) closeBatch() *batch {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.op.Writes++
	b := j.open
	b.op = j.op
	j.open = nil
	select {
	case <-j.urgent:
	default:
	}
	return b
}

func (b *batch) write(ctx context.Context, tx *store.Tx) error {
	if err := tx.Advance(ctx, &b.op); err != nil {
		return err
	}
	var put []*record.Resource
	var drop []string
	for id, row := range b.rows {
		if row == nil {
			drop = append(drop, id)
		} else {
			put = append(put, row)
		}
	}
	if err := tx.PutResources(ctx, b.op.Project, put); err != nil {
		return err
	}
	if err := tx.DropResources(ctx, drop); err != nil {
		return err
	}
	if err := tx.UpdateJobs(ctx, slices.Collect(maps.Values(b.jobs))...); err != nil {
		return err
	}
	return tx.AddEvents(ctx, b.op.StackID, b.events...)
}
