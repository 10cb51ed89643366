package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-run/belay/server/internal/record"
)

var (
	errPreempted = errors.New("the operation was pre-empted")
	errCancelled = errors.New("the operation was cancelled")
	errTimedOut  = errors.New("the operation timed out")
)

// lifetimes are the three ways in which a run can be stopped. Each context also ends
// with the one above it.
type lifetimes struct {
	// alive ends when nothing more can be recorded. Only that abandons a call in flight:
	// the other two just keep steps from starting, and interrupt waits.
	alive context.Context
	// working ends on pre-emption or a handover. Rollbacks and clean-ups run under it.
	working context.Context
	// wanted ends on a cancel or at the deadline. Going forward runs under it.
	wanted context.Context
}

// derive sets the contexts. stop acts on a request to end early.
func (l *lifetimes) derive(alive context.Context, deadline time.Time) (stop func(record.Stop), release func()) {
	working, halt := context.WithCancelCause(alive)
	wanted, cancel := context.WithCancelCause(working)
	release = func() {}
	if !deadline.IsZero() {
		wanted, release = context.WithDeadlineCause(wanted, deadline, errTimedOut)
	}
	*l = lifetimes{alive: alive, working: working, wanted: wanted}
	return func(request record.Stop) {
		switch request {
		case record.StopCancel:
			cancel(errCancelled)
		case record.StopPreempt:
			halt(errPreempted)
		case record.StopHandover:
			halt(ErrHandedOver)
		}
	}, release
}

// halted returns why the run must stop short, or nil.
func (l *lifetimes) halted() error { return context.Cause(l.working) }

// failIfStopped records a cancel or a time-out as a failure, and reports whether cause was one.
func (r *run) failIfStopped(cause error) bool {
	switch {
	case errors.Is(cause, errCancelled):
		r.journal.Fail(record.Failure{Message: "Cancelled on request.", Cancel: true})
	case errors.Is(cause, errTimedOut):
		op := r.journal.Operation()
		r.journal.Fail(record.Failure{Message: fmt.Sprintf("Not done within the time-out of %s.", op.Common().Timeout)})
	default:
		return false
	}
	return true
}
