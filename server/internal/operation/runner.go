package operation

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/platform/duty"
	"github.com/belay-run/belay/server/internal/platform/memory"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/telemetry"
)

const (
	// handoverGrace is how long a stopping server waits for the calls it has sent.
	handoverGrace = 20 * time.Second
)

// Options is how a server runs operations.
type Options struct {
	// LockDir is in its data folder.
	LockDir   string
	Log       *slog.Logger
	Telemetry telemetry.Recorder
	// Memory makes large operations take turns at reading and compiling their stacks.
	Memory *memory.Budget
}

// Runner runs operations on this server.
type Runner struct {
	*Dispatcher
	log     *slog.Logger
	queue   *Queue
	engine  *engine.Engine
	options Options
	self    atomic.Pointer[replica]

	mu       sync.Mutex
	running  map[job]*worker
	draining bool

	// Only the patrol uses these: when each job was first seen waiting, and the operations as of its last pass.
	unclaimed map[job]time.Time
	versions  map[string]version
}

// worker is the way to a running operation.
type worker struct {
	stops chan record.Stop
	told  map[record.Stop]bool
}

// NewRunner returns the runner of a server. It takes the jobs of a queue, which has no other runner.
func NewRunner(queue *Queue, d *Dispatcher, e *engine.Engine, options Options) *Runner {
	r := &Runner{Dispatcher: d, queue: queue, engine: e, options: options, log: options.Log, running: map[job]*worker{}}
	queue.deliverTo(r.work)
	return r
}

// Start joins the replicas, resumes what a dead one left, and begins to take
// jobs. The function that it returns hands the work over, and leaves.
func (r *Runner) Start(ctx context.Context) (stop func(), err error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	err = r.join(ctx)
	if err == nil {
		err = r.patrol(ctx)
	}
	if err == nil {
		err = r.queue.jobs.Start(ctx)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	endDuties := duty.Start(ctx, r.log, r.duties(ctx)...)
	return func() {
		defer cancel()
		r.drain(ctx)
		endDuties()
		r.leave(ctx)
	}, nil
}

// duties returns the runner's periodic work. life ends only once the runner has left.
func (r *Runner) duties(life context.Context) []duty.Periodic {
	const timeout = 2 * takeoverAfter
	startRetries := func(ctx context.Context) error {
		_, err := r.StartRetries(ctx)
		return err
	}
	duties := []duty.Periodic{
		{Name: "looking after operations", Interval: patrolInterval, Timeout: timeout, Pass: r.patrol, Wake: r.queue.stopRequests},
		{Name: "starting background retries", Interval: time.Second, Timeout: timeout, Pass: startRetries},
		{Name: "tidying the job queue", Interval: tidyInterval, Timeout: timeout, Pass: r.queue.tidy},
	}
	if r.store.Shared() {
		heartbeat := func(ctx context.Context) error { return r.heartbeat(ctx, life) }
		duties = append(duties, duty.Periodic{Name: "sending a heartbeat", Interval: heartbeatInterval, Timeout: timeout, Pass: heartbeat})
	}
	return duties
}

// work runs an operation. If that leaves it unfinished, a patrol queues it again.
func (r *Runner) work(j job, parent telemetry.Parent) {
	self := r.self.Load()
	w := &worker{stops: make(chan record.Stop, 3), told: map[record.Stop]bool{}}
	r.mu.Lock()
	r.running[j] = w
	if r.draining {
		w.tell(record.StopHandover)
	}
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.running, j)
	}()

	op, err := r.Claim(self.ctx, j.Project, j.OperationID, j.Epoch, self.id)
	if errors.Is(err, store.ErrFenced) {
		return
	}
	if err == nil {
		r.log.Info("operation running", "operation", op.ID, "kind", op.Kind, "stack", op.StackName, "epoch", op.Epoch)
		claim := r.options.Memory.ForOperation()
		defer claim.Release()
		ctx := memory.WithClaim(store.OnBehalfOf(self.ctx, op.Project), claim)
		err = r.runMeasured(ctx, op, engine.Control{Stops: w.stops, Lease: self.lease, Stored: r.Wake}, parent)
	}
	switch {
	case err == nil:
		r.log.Info("operation ended", "operation", j.OperationID)
	case errors.Is(err, engine.ErrHandedOver), errors.Is(err, store.ErrFenced), self.ctx.Err() != nil:
		r.log.Info("operation left to another worker", "operation", j.OperationID, "cause", err)
	default:
		r.log.Error("operation broke off, and will be resumed", "operation", j.OperationID, "error", err)
	}
}

func (r *Runner) runMeasured(ctx context.Context, op *record.Operation, control engine.Control, parent telemetry.Parent) error {
	recorder := r.options.Telemetry
	if recorder == (telemetry.Recorder{}) {
		return r.engine.Run(ctx, op, control)
	}
	ctx, end := recorder.Operation(ctx, op, parent)
	control.Measure = recorder.Call
	err := r.engine.Run(ctx, op, control)
	state := record.Running
	if err == nil {
		if ended, unread := r.store.Operation(ctx, op.Project, op.ID); unread == nil {
			state = ended.State
		}
	}
	end(state)
	return err
}

// tell passes each request on once, so it never blocks. The runner's lock is held.
func (w *worker) tell(stop record.Stop) {
	if stop != "" && !w.told[stop] {
		w.told[stop] = true
		w.stops <- stop
	}
}

// drain takes no more jobs, and lets the running ones record the calls they have sent.
func (r *Runner) drain(ctx context.Context) {
	r.mu.Lock()
	r.draining = true
	for _, w := range r.running {
		w.tell(record.StopHandover)
	}
	r.mu.Unlock()
	giveUp := time.AfterFunc(handoverGrace, func() { r.self.Load().end(errors.New("the server is stopping")) })
	defer giveUp.Stop()
	ctx, cancel := context.WithTimeout(ctx, handoverGrace+takeoverAfter)
	defer cancel()
	if err := r.queue.jobs.Stop(ctx); err != nil {
		r.log.WarnContext(ctx, "the job queue did not stop in time", "error", err)
	}
}
