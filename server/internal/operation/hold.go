package operation

import (
	"context"
	"time"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// Resume queues the operation of a stack that a restore has held, if there is
// one. The caller stores the stack.
func (d *Dispatcher) Resume(ctx context.Context, tx *store.Tx, stack *record.Stack) error {
	if err := CheckCaller(ctx, tx.Queries, stack); err != nil {
		return err
	}
	return d.requeueHeld(ctx, tx, stack)
}

func (d *Dispatcher) requeueHeld(ctx context.Context, tx *store.Tx, stack *record.Stack) error {
	if stack.Held().OperationID == "" {
		return nil
	}
	stack.Hold.OperationID = ""
	op, err := tx.LockOperation(ctx, stack.Project, stack.Holder)
	if err != nil {
		return err
	}
	// The time since the backup was not the operation's to use.
	if timeout := op.Common().Timeout; timeout > 0 {
		op.Deadline = time.Now().Add(timeout)
	}
	op.Epoch++
	op.JobID, err = d.locks.Enqueue(ctx, tx, stack, op, op.Epoch)
	if err != nil {
		return err
	}
	return tx.PutOperation(ctx, op)
}

// cancelHeld lets a held operation run, so that it can act on the request to stop.
func (d *Dispatcher) cancelHeld(ctx context.Context, tx *store.Tx, stack *record.Stack) error {
	if stack.Held().OperationID == "" {
		return nil
	}
	if err := d.requeueHeld(ctx, tx, stack); err != nil {
		return err
	}
	return tx.PutStack(ctx, stack)
}
