package operation

import (
	"context"
	"errors"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// Claim gives an operation to a worker, or returns store.ErrFenced if the job is stale.
func (d *Dispatcher) Claim(ctx context.Context, project, id string, epoch int, replica string) (op *record.Operation, err error) {
	err = d.store.WithRetry(ctx, func() error {
		return d.store.Write(store.OnBehalfOf(ctx, project), func(tx *store.Tx) error {
			if err := tx.Claim(ctx, id, epoch, replica); err != nil {
				return err
			}
			op, err = tx.Operation(ctx, project, id)
			return err
		})
	})
	d.hub.wake(id)
	return op, err
}

// Reassign takes an operation from whoever had it at seen.Epoch, and queues it
// again. It does nothing if that has happened already, or the operation has ended.
// Like Claim it takes no project's lock, so a busy project does not delay a takeover.
func (d *Dispatcher) Reassign(ctx context.Context, seen *record.Operation, crashed bool) error {
	if err := d.reassign(ctx, seen, crashed); !errors.Is(err, store.ErrFenced) {
		return err
	}
	return nil
}

func (d *Dispatcher) reassign(ctx context.Context, seen *record.Operation, crashed bool) error {
	return d.store.Write(ctx, func(tx *store.Tx) error {
		op, err := tx.LockOperation(ctx, seen.Project, seen.ID)
		if err != nil {
			return err
		}
		if op.Replica != seen.Replica || op.Epoch != seen.Epoch || op.State.Done() {
			return store.ErrFenced // it has moved on in the meantime
		}
		stack, err := tx.Stack(ctx, op.Project, op.StackID)
		if err != nil {
			return err
		}
		jobID, err := d.locks.Enqueue(ctx, tx, stack, op, seen.Epoch+1)
		if err != nil {
			return err
		}
		return tx.Reassign(ctx, seen, jobID, crashed)
	})
}
