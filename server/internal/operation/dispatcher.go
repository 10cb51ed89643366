// Package operation decides which operation has a stack, and which server runs it.
//
// An operation is queued on River in the transaction that accepts it. River does
// not notice a dead process, so each operation also has an epoch. A takeover
// raises it and queues a new job, and from then on the old worker can write nothing.
package operation

import (
	"context"
	"errors"
	"time"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/lifecycle"
	"github.com/belay-run/belay/server/internal/store"
)

// Dispatcher starts, follows and stops operations. It runs none.
type Dispatcher struct {
	store *store.Store
	locks lifecycle.Locks
	hub   *hub
}

// NewDispatcher returns the dispatcher of a server.
func NewDispatcher(locks lifecycle.Locks) *Dispatcher {
	return &Dispatcher{store: locks.Store, locks: locks, hub: newHub()}
}

// CheckFree refuses an operation of a kind that would have to wait for the stack.
// A destroy pre-empts anything, and anything pre-empts a background retry.
func CheckFree(ctx context.Context, q store.Queries, stack *record.Stack, kind record.Kind) error {
	if stack.Holder == "" || kind == record.KindDestroy {
		return nil
	}
	if stack.Successor != "" {
		return Busy(stack, stack.Successor)
	}
	holder, err := q.Operation(ctx, stack.Project, stack.Holder)
	if err != nil || holder.Background() {
		return err
	}
	return Busy(stack, holder.ID)
}

// Busy is the refusal to touch a stack that an operation holds.
func Busy(stack *record.Stack, operationID string) error {
	wayOut := "Wait for it to end, or cancel it."
	action := remedy.Cancel
	if stack.Held().OperationID != "" {
		wayOut = "That has waited since a restore. Resume the stack to go on with it."
		action = remedy.ResumeStack
	}
	refused := refusal.Busy.Errorf("stack", stack.Name,
		"the stack %s is held by the operation %s. %s", stack.Name, operationID, wayOut).By(operationID).With(action.OnStack(stack.Name))
	refused.StackStatus = string(stack.Status)
	return refused
}

// New returns an operation on a stack, for Start. The options are those of its kind.
func New(stack *record.Stack, kind record.Kind, options record.Options) *record.Operation {
	op := &record.Operation{
		ID: record.NewID(), Project: stack.Project, StackID: stack.ID, StackName: stack.Name, StackStatus: stack.Status,
		State: record.Queued, Kind: kind, Options: options, CreatedAt: time.Now(),
	}
	if timeout := op.Common().Timeout; timeout > 0 {
		op.Deadline = op.CreatedAt.Add(timeout)
	}
	return op
}

// Accept serves a request that starts an operation, once. work runs under the
// project's lock, and returns the operation's ID.
func (d *Dispatcher) Accept(ctx context.Context, request store.Request, work func(*store.Tx) (string, error)) (*record.Operation, error) {
	id, err := d.store.Once(ctx, request, work)
	if err != nil {
		return nil, err
	}
	d.Nudge()
	return d.store.Operation(ctx, request.Project, id)
}

// Nudge has this server look at once for requests to stop, and for work in a new project.
func (d *Dispatcher) Nudge() { d.locks.Queue.StopRequested() }

// Start stores an operation and its stack, which was read in this transaction.
func (d *Dispatcher) Start(ctx context.Context, tx *store.Tx, stack *record.Stack, op *record.Operation) error {
	if err := CheckFree(ctx, tx.Queries, stack, op.Kind); err != nil {
		return err
	}
	if err := checkStarter(ctx, tx.Queries, stack, op); err != nil {
		return err
	}
	runnable, err := d.locks.HomeIsUp(ctx, tx, stack)
	if err != nil {
		return err
	}
	if !runnable && !op.Forced() {
		return refusal.TargetUnusable.Errorf("stack", stack.Name,
			"the stack %s has objects in the data folder %s, and no server with that folder is running. "+
				"Start one. If the folder is lost, destroy the stack by force.",
			stack.Name, stack.Home).
			With(remedy.ForceDestroy.OnStack(stack.Name))
	}
	if !op.Background() {
		stack.Serial++
	}
	start := d.locks.Acquire
	if stack.Holder != "" {
		start = d.preempt
	}
	if err := start(ctx, tx, stack, op); err != nil {
		return err
	}
	return tx.PutStack(ctx, stack)
}

// preempt makes op the next to hold the stack, and tells the holder to make way.
func (d *Dispatcher) preempt(ctx context.Context, tx *store.Tx, stack *record.Stack, op *record.Operation) error {
	if stack.Successor != "" {
		waiting, err := tx.Operation(ctx, stack.Project, stack.Successor)
		if err != nil {
			return err
		}
		lifecycle.Supersede(waiting, op.ID)
		if err := tx.PutOperation(ctx, waiting); err != nil {
			return err
		}
	}
	stack.Successor = op.ID
	if err := tx.PutOperation(ctx, op); err != nil {
		return err
	}
	holder, err := tx.LockOperation(ctx, stack.Project, stack.Holder)
	if err != nil {
		return err
	}
	if holder.Replica != "" {
		return tx.RequestStop(ctx, holder.ID, record.StopPreempt)
	}
	// No worker has it, and perhaps none can: its data folder may be gone.
	if err := lifecycle.Preempt(ctx, tx, stack, holder); err != nil {
		return err
	}
	if err := d.locks.Release(ctx, tx, stack); err != nil {
		return err
	}
	return tx.PutOperation(ctx, holder)
}

// Cancel stores a request to stop, which outlives any worker.
func (d *Dispatcher) Cancel(ctx context.Context, project, id string) (*record.Operation, error) {
	return d.Accept(ctx, store.Request{Project: project}, func(tx *store.Tx) (string, error) {
		op, err := tx.Operation(ctx, project, id)
		if err != nil {
			return "", err
		}
		stack, err := tx.Stack(ctx, project, op.StackID)
		if err != nil {
			return "", err
		}
		switch {
		case op.Stop != "" && op.State.Done():
			return id, nil
		case op.Stop != "":
			return id, d.cancelHeld(ctx, tx, stack)
		case op.State.Done():
			return "", refusal.WrongState.Errorf("operation", id, "the operation %s has already ended.", id)
		case !lifecycle.Cancellable(op):
			return "", refusal.WrongState.Errorf("operation", id,
				"the operation %s is rolling back or cleaning up, which only a destroy of the stack can stop.", id).
				With(remedy.Destroy.OnStack(op.StackName))
		}
		// To cancel an update is to roll it back, which runs its scripts.
		if op.Kind != record.KindDestroy && op.Kind != record.KindRun {
			if err := CheckCaller(ctx, tx.Queries, stack); err != nil {
				return "", err
			}
		}
		if err := tx.RequestStop(ctx, id, record.StopCancel); err != nil {
			return "", err
		}
		if id != stack.Holder {
			return id, nil
		}
		return id, d.cancelHeld(ctx, tx, stack)
	})
}

// StartRetries starts the background retries that are due, and counts them.
func (d *Dispatcher) StartRetries(ctx context.Context) (started int, err error) {
	now := time.Now()
	due, err := d.store.StacksToRetry(ctx, now)
	for _, listed := range due {
		failed := d.store.Change(ctx, listed.Project, func(tx *store.Tx) error {
			stack, err := tx.Stack(ctx, listed.Project, listed.ID)
			if err != nil || stack.Holder != "" || stack.Retry.At.IsZero() || stack.Retry.At.After(now) {
				return err
			}
			if up, err := d.locks.HomeIsUp(ctx, tx, stack); err != nil || !up {
				return err
			}
			started++
			return d.Start(ctx, tx, stack, New(stack, stack.Retry.Kind, stack.Retry.Options))
		})
		err = errors.Join(err, failed)
	}
	return started, err
}
