package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// linger is how long a result may wait for an intent to share a commit with.
const linger = 20 * time.Millisecond

// journal writes an operation's changes in the order they were recorded, many
// to a commit. Recording never waits. Only an intent has to, by calling sync.
type journal struct {
	engine *Engine
	rows   *plan.Rows
	dirty  chan struct{}
	urgent chan struct{}

	mu   sync.Mutex
	op   record.Operation
	open *batch // nil if nothing has been recorded since the last was taken
	last *batch
	// draft, unless it is nil, takes the rows in place of the batches. Only an
	// operation with no side effects can afford that.
	draft map[string]*record.Resource
}

// entry is a set of changes that become durable together.
type entry struct {
	put      []*record.Resource
	drop     []string
	job      *record.Job
	events   []record.Event
	failures []record.Failure
	warnings []record.Warning
	doubts   []record.Doubt
	progress record.Progress // added to the operation's
	// headway says that an action on an object was completed.
	headway bool
	// altered is added to the operation's record.Options.Altered.
	altered []string
}

type batch struct {
	rows    map[string]*record.Resource // nil drops the row
	jobs    map[string]*record.Job
	events  []record.Event
	op      record.Operation
	durable chan struct{}
}

func newJournal(engine *Engine, op *record.Operation, rows *plan.Rows) *journal {
	return &journal{engine: engine, rows: rows, op: *op, dirty: make(chan struct{}, 1), urgent: make(chan struct{}, 1)}
}

func (j *journal) record(e entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	b := j.batch()
	rows := b.rows
	if j.draft != nil {
		rows = j.draft
	}
	for _, row := range e.put {
		j.rows.Put(row)
		rows[row.ID] = row
	}
	for _, id := range e.drop {
		j.rows.Drop(id)
		rows[id] = nil
	}
	if e.job != nil {
		b.jobs[e.job.ID] = e.job
	}
	for _, event := range e.events {
		b.events = append(b.events, j.op.Stamp(event))
	}
	j.op.Failures = append(j.op.Failures, e.failures...)
	for _, warning := range e.warnings {
		b.events = append(b.events, addWarning(&j.op, warning)...)
	}
	j.op.Doubts = append(j.op.Doubts, e.doubts...)
	j.op.Options.Altered = append(j.op.Options.Altered, e.altered...)
	j.op.Progress.Total += e.progress.Total
	j.op.Progress.Done += e.progress.Done
	j.op.Progress.Failed += e.progress.Failed
	if e.headway {
		j.op.Crashes = 0
	}
}

// restart zeroes the progress, and drops the failures of a phase.
func (j *journal) restart(phase record.Phase) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.op.Progress = record.Progress{}
	j.op.Failures = slices.DeleteFunc(slices.Clone(j.op.Failures), func(f record.Failure) bool { return f.Phase == phase })
}

// operation returns the operation as recorded so far. Its slices only grow.
func (j *journal) operation() record.Operation {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.op
}

func (j *journal) batch() *batch {
	if j.open == nil {
		j.open = &batch{rows: map[string]*record.Resource{}, jobs: map[string]*record.Job{}, durable: make(chan struct{})}
		j.last = j.open
		signal(j.dirty)
	}
	return j.open
}

// sync returns once all that has been recorded is on disk.
func (j *journal) sync(ctx context.Context) error {
	j.mu.Lock()
	b := j.last
	if j.open != nil {
		signal(j.urgent)
	}
	j.mu.Unlock()
	if b != nil {
		select {
		case <-b.durable:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// write commits batches until ctx ends or the operation is taken over.
func (j *journal) write(ctx context.Context) error {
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

func (j *journal) commit(ctx context.Context) error {
	var b *batch
	err := j.engine.Store.Patiently(ctx, func() error {
		return j.engine.Store.Write(ctx, func(tx *store.Tx) error {
			// Taken only now, it holds all that came in while others had the database.
			if b == nil {
				b = j.take()
			}
			return b.write(ctx, tx)
		})
	})
	if err != nil && !errors.Is(err, store.ErrAlreadyWritten) {
		return err
	}
	close(b.durable)
	j.engine.Changed(b.op.ID)
	return nil
}

func (j *journal) take() *batch {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.op.Writes++
	b := j.open
	b.op, j.open = j.op, nil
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

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
