package operation

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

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
	// pooledPollInterval is how soon a new job is seen when Postgres cannot announce it.
	pooledPollInterval = 200 * time.Millisecond
)

// Options is how a server runs operations.
type Options struct {
	// LockDir is in its data folder.
	LockDir string
	// PerProject is how many of one project's operations it takes from a queue at once.
	PerProject int
	Log        *slog.Logger
	Telemetry  telemetry.Recorder
	// Memory makes large operations take turns at reading and compiling their stacks.
	Memory *memory.Budget
}

// Runner runs operations on this server. It is the dispatcher's Queue.
type Runner struct {
	*Dispatcher
	log     *slog.Logger
	jobs    *river.Client[*sql.Tx]
	options Options
	poke    chan struct{}
	self    atomic.Pointer[replica]

	mu       sync.Mutex
	running  map[job]*worker
	draining bool

	// Only the patrol uses these: when each job was first seen waiting, the lanes
	// being served, and the operations as of its last pass.
	unclaimed map[job]time.Time
	lanes     map[string]bool
	versions  map[string]version
	// stray is what tidyQueue saw last.
	stray []int64
}

// job is the right to run an operation at one epoch.
type job struct {
	Project     string `json:"project"`
	OperationID string `json:"operationId"`
	Epoch       int    `json:"epoch"`
}

func (job) Kind() string { return "operation" }

func jobOf(op *record.Operation) job { return job{op.Project, op.ID, op.Epoch} }

// worker is the way to a running operation.
type worker struct {
	stops chan record.Stop
	told  map[record.Stop]bool
}

// NewRunner returns the runner of a server.
func NewRunner(d *Dispatcher, options Options) (*Runner, error) {
	r := &Runner{Dispatcher: d, options: options, log: options.Log, poke: make(chan struct{}, 1), running: map[job]*worker{}, lanes: map[string]bool{}}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, taken *river.Job[job]) error {
		var carried metadata
		_ = json.Unmarshal(taken.Metadata, &carried) // without it, the trace starts here
		r.work(taken.Args, carried.Trace)
		return nil
	}))
	pollInterval := river.FetchPollIntervalDefault
	if d.store.Pooled() {
		pollInterval = pooledPollInterval
	}
	var err error
	r.jobs, err = river.NewClient(d.store.QueueDriver(), &river.Config{
		ID: record.NewID(),
		// The patrol adds the other lanes when they are first used.
		Queues:  r.queuesOf(laneOf(&record.Operation{Project: store.DefaultProject})),
		Workers: workers, Logger: slog.New(warningsOnly{r.log.Handler()}),
		FetchCooldown: 5 * time.Millisecond, FetchPollInterval: pollInterval, PollOnly: d.store.Pooled(),
		// An operation has its own deadline, and a takeover queues a new job.
		JobTimeout: -1, MaxAttempts: 1,
	})
	d.Queue = r
	return r, err
}

// StopRequested implements Queue.
func (r *Runner) StopRequested() {
	select {
	case r.poke <- struct{}{}:
	default:
	}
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
		err = r.jobs.Start(ctx)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	var duties sync.WaitGroup
	dutyCtx, endDuties := context.WithCancel(ctx)
	duties.Go(func() { r.every(dutyCtx, patrolInterval, r.poke, "looking after operations", r.patrol) })
	duties.Go(func() {
		r.every(dutyCtx, time.Second, nil, "starting background retries", func(ctx context.Context) error {
			_, err := r.StartRetries(ctx)
			return err
		})
	})
	duties.Go(func() { r.every(dutyCtx, tidyInterval, nil, "tidying the job queue", r.tidyQueue) })
	if r.store.Shared() {
		duties.Go(func() {
			r.every(dutyCtx, heartbeatInterval, nil, "sending a heartbeat", func(beat context.Context) error { return r.heartbeat(beat, ctx) })
		})
	}
	return func() {
		defer cancel()
		r.drain(ctx)
		endDuties()
		duties.Wait()
		r.leave(ctx)
	}, nil
}

// every runs a duty until ctx ends. It logs a failure once, and not on each pass.
func (r *Runner) every(
	ctx context.Context, interval time.Duration, early <-chan struct{}, name string, work func(context.Context) error,
) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ticker.C:
		case <-early:
		case <-ctx.Done():
			return
		}
		pass, cancel := context.WithTimeout(ctx, 2*takeoverAfter)
		err := duty.Once(pass, r.log, name, work)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			r.log.WarnContext(ctx, "a background duty is failing", "duty", name, "error", err)
		}
		failing = err != nil
	}
}

// work runs an operation. If that leaves it unfinished, a patrol queues it again.
func (r *Runner) work(j job, parent telemetry.Parent) {
	self := r.self.Load()
	w := &worker{stops: make(chan record.Stop, 3), told: map[record.Stop]bool{}}
	r.mu.Lock()
	if r.running[j] = w; r.draining {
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
		err = r.runMeasured(ctx, op, engine.Control{Stops: w.stops, Lease: self.lease}, parent)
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
		return r.Run(ctx, op, control)
	}
	ctx, end := recorder.Operation(ctx, op, parent)
	control.Measure = recorder.Call
	err, state := r.Run(ctx, op, control), record.Running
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
	if err := r.jobs.Stop(ctx); err != nil {
		r.log.WarnContext(ctx, "the job queue did not stop in time", "error", err)
	}
}

// warningsOnly keeps River's account of its routine out of the log. Its errors
// are a database outage seen again, which it recovers from, so they are warnings.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (h warningsOnly) Handle(ctx context.Context, entry slog.Record) error {
	entry.Level = slog.LevelWarn
	return h.Handler.Handle(ctx, entry)
}
