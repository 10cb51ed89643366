// Package engine runs operations: journal, act, journal.
//
// It keeps no list of steps. A pass walks a revision, and for each resource
// decides from the rows on record what is left to do. Resuming after a crash is
// therefore the same as starting, and a rollback is a pass over the committed
// revision. Deleting needs no revision at all: a sweep follows the rows' edges.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/belay-run/belay/server/internal/duty"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/results"
	"github.com/belay-run/belay/server/internal/source"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/target"
)

const (
	defaultParallel = 256
	// maxCrashes keeps an operation that kills its server from doing so for ever.
	maxCrashes = 25
)

// ErrHandedOver means that the operation is unfinished, with all that was sent
// on record, and is free for another server to resume.
var ErrHandedOver = errors.New("the operation was handed over")

var (
	errPreempted = errors.New("the operation was pre-empted")
	errCancelled = errors.New("the operation was cancelled")
	errTimedOut  = errors.New("the operation timed out")
)

// Engine runs operations. It keeps nothing between them.
type Engine struct {
	Store    *store.Store
	Types    *provider.Registry
	Targets  *target.Pool
	Sources  *source.Loader
	Workflow Workflow
	// Release frees the stack, in the transaction that ends its operation.
	Release func(context.Context, *store.Tx, *record.Stack) error
	// Changed is called after each write of an operation.
	Changed func(operationID string)
}

// Control is how a worker steers an operation that it has claimed.
type Control struct {
	// Stops delivers the requests to end early that arrive while it runs.
	Stops <-chan record.Stop
	// Lease returns once it is certain that nobody has taken the operation over.
	// It is called before each side effect.
	Lease func(context.Context) error
	// Measure, unless it is nil, is called before each call of a handler, and end after it.
	Measure func(ctx context.Context, typeName string, row *record.Resource) (end func(error))
}

// run is one worker's time with one operation.
type run struct {
	*Engine
	control Control
	started time.Time
	options record.Options
	stack   *record.Stack // as of the last transition
	rows    *plan.Rows
	journal *journal
	slots   chan struct{}
	// results is what has to be kept. It is empty if the user has agreed to lose it.
	results results.Set
	// impatient gives up soon on a target that does not answer.
	impatient bool

	// Each context ends with the one before it. Once alive ends nothing more can
	// be recorded, so calls in flight are abandoned. The other two only keep steps
	// from starting and interrupt waits: working ends on pre-emption or handover,
	// and wanted also on a cancel or the deadline, which a rollback outlasts.
	alive, working, wanted context.Context

	// obstructed is set between waves, once one has left objects behind.
	obstructed  bool
	connections sync.Map // record.Binding → *connection
}

// Run takes an operation from wherever it is to its end, and returns nil once
// that is on record. Otherwise the operation is left to be resumed.
func (e *Engine) Run(ctx context.Context, op *record.Operation, control Control) error {
	alive, abort := context.WithCancelCause(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer abort(nil)

	r := &run{
		Engine: e, control: control, started: time.Now(), options: op.Options, impatient: op.Options.Force, alive: alive,
		slots: make(chan struct{}, cmp.Or(op.Options.Parallel, defaultParallel)),
	}
	stop, release := r.deriveContexts(op.Deadline)
	defer release()
	stop(op.Stop)
	background.Go(func() {
		for {
			select {
			case request := <-control.Stops:
				stop(request)
			case <-alive.Done():
				return
			}
		}
	})
	if err := r.load(op); err != nil {
		return err
	}
	r.journal = newJournal(e, op, r.rows)
	background.Go(func() {
		abort(duty.Once(alive, e.Store.Log, "journal", r.journal.write))
	})

	err := r.perform(op)
	if alive.Err() != nil {
		return context.Cause(alive)
	}
	return err
}

func (r *run) deriveContexts(deadline time.Time) (stop func(record.Stop), release func()) {
	working, halt := context.WithCancelCause(r.alive)
	wanted, cancel := context.WithCancelCause(working)
	release = func() {}
	if !deadline.IsZero() {
		wanted, release = context.WithDeadlineCause(wanted, deadline, errTimedOut)
	}
	r.working, r.wanted = working, wanted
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

func (r *run) load(op *record.Operation) error {
	return r.Store.Patiently(r.alive, func() (err error) {
		if r.stack, err = r.Store.Stack(r.alive, op.Project, op.StackID); err != nil {
			return err
		}
		var rows []*record.Resource
		if op.Crashes < maxCrashes {
			rows, err = r.Store.Resources(r.alive, op.StackID)
		}
		r.rows = plan.NewRows(r.Types, rows)
		if err == nil && !op.Options.DeleteResults && op.Kind != record.KindRun {
			r.results, err = results.Find(r.alive, r.Store.Queries, r.stack, rows)
		}
		return err
	})
}

func (r *run) perform(op *record.Operation) (err error) {
	r.containInPhase(func() { err = r.work(op) })
	switch {
	case errors.Is(err, ErrHandedOver):
		return cmp.Or(r.journal.sync(r.alive), err)
	case errors.Is(err, errPreempted):
		return r.finish(true)
	case err != nil:
		return err
	}
	return r.finish(false)
}

// work does what is left of the operation, from the phase that it is in.
func (r *run) work(op *record.Operation) (err error) {
	if op.Crashes < maxCrashes && r.stack.Unverified && op.Kind.SetsStatus() && op.Kind != record.KindDestroy {
		if err := r.verifyRestored(); err != nil {
			return err
		}
	}
	switch {
	case op.Crashes >= maxCrashes:
		r.fail(record.Failure{Message: fmt.Sprintf(
			"The server stopped %d times in a row without completing a step, so the operation was given up. See the server's log.", maxCrashes)})
	case op.Kind == record.KindRetryLeftovers:
		err = r.retryLeftovers()
	case op.Kind == record.KindRun:
		err = r.runJobs(op)
	case op.Kind == record.KindRecover && op.Phase == record.Applying:
		err = r.recover()
	case op.Kind == record.KindMark:
		err = r.markProtection()
	case op.Kind == record.KindMove:
		err = r.move()
	case op.Phase == record.Applying:
		err = r.apply()
	case op.Phase == record.CleaningUp:
		err = r.cleanUp()
	case op.Phase == record.RollingBack:
		err = r.rollBack()
	case op.Phase == record.Destroying:
		err = r.destroy()
	default:
		return fmt.Errorf("an operation of kind %s cannot be in the phase %q", op.Kind, op.Phase)
	}
	return err
}

// halted returns why the run must stop short, or nil.
func (r *run) halted() error { return context.Cause(r.working) }

// restart forgets what a phase had found before a crash, since it tries everything again.
func (r *run) restart(phase record.Phase) {
	r.connections.Clear()
	r.journal.restart(phase)
}
