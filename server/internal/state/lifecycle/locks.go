package lifecycle

import (
	"context"
	"slices"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// Queue hands operations to workers.
type Queue interface {
	// Enqueue adds a job for the operation at an epoch. Unless home is empty, only
	// a server with that data folder may take it.
	Enqueue(ctx context.Context, tx *store.Tx, op *record.Operation, epoch int, home string) (jobID int64, err error)
	// StopRequested says that a request to stop an operation may have been stored.
	StopRequested()
}

// Locks passes each stack from one operation to the next, and queues the one that has it.
type Locks struct {
	Store *store.Store
	Queue Queue
	// Home is the ID of this server's data folder.
	Home string
}

// Acquire gives a free stack to an operation, and queues and stores that.
func (l Locks) Acquire(ctx context.Context, tx *store.Tx, stack *record.Stack, op *record.Operation) (err error) {
	if err := begin(ctx, tx, stack, op); err != nil {
		return err
	}
	op.JobID, err = l.Enqueue(ctx, tx, stack, op, op.Epoch)
	if err != nil {
		return err
	}
	return tx.PutOperation(ctx, op)
}

// Release frees a stack whose operation has ended, and gives it to its successor if it has one.
func (l Locks) Release(ctx context.Context, tx *store.Tx, stack *record.Stack) error {
	next := stack.Successor
	stack.Holder = ""
	stack.Successor = ""
	if next == "" {
		return nil
	}
	op, err := tx.Operation(ctx, stack.Project, next)
	if err != nil {
		return err
	}
	return l.Acquire(ctx, tx, stack, op)
}

// Enqueue queues an operation at an epoch, for the servers that can run it.
func (l Locks) Enqueue(ctx context.Context, tx *store.Tx, stack *record.Stack, op *record.Operation, epoch int) (jobID int64, err error) {
	up, err := l.HomeIsUp(ctx, tx, stack)
	if err != nil {
		return 0, err
	}
	home := stack.Home
	// Any server can end an operation, or give up on the objects of a lost folder.
	if !l.Store.Shared() || op.Stop == record.StopPreempt || op.Forced() && !up {
		home = ""
	}
	return l.Queue.Enqueue(ctx, tx, op, epoch, home)
}

// HomeIsUp reports whether a server is running that can reach the stack's local objects.
func (l Locks) HomeIsUp(ctx context.Context, tx *store.Tx, stack *record.Stack) (bool, error) {
	if !l.Store.Shared() || stack.Home == "" || stack.Home == l.Home {
		return true, nil
	}
	replicas, err := tx.Replicas(ctx)
	return slices.ContainsFunc(replicas, func(r store.Replica) bool { return r.Home == stack.Home }), err
}
