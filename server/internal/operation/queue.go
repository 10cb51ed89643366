package operation

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/telemetry"
)

const (
	// MaxPerProject is the most that a [Queue] can take of one project at once.
	MaxPerProject = river.QueueNumWorkersMax
	// stoppingLane is for operations that have been told to stop, which should not wait for a turn.
	stoppingLane = "stopping"
	tidyInterval = 5 * time.Second
	// pooledPollInterval is how soon a new job is seen when Postgres cannot announce it.
	pooledPollInterval = 200 * time.Millisecond
)

// Queue is the lifecycle.Queue of a server, kept by River in the database.
type Queue struct {
	store      *store.Store
	home       string
	perProject int
	jobs       *river.Client[*sql.Tx]
	workers    *river.Workers
	// stopRequests has the patrol make its next pass early.
	stopRequests chan struct{}

	// lanes are those being served. Only the patrol uses it.
	lanes map[string]bool
	// stray is what tidy saw last.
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

// NewQueue returns the queue of the server with a data folder. perProject is how many of
// one project's operations that server takes at once.
func NewQueue(st *store.Store, home string, perProject int, log *slog.Logger) (*Queue, error) {
	q := &Queue{
		store: st, home: home, perProject: perProject,
		workers: river.NewWorkers(), stopRequests: make(chan struct{}, 1), lanes: map[string]bool{},
	}
	pollInterval := river.FetchPollIntervalDefault
	if st.Pooled() {
		pollInterval = pooledPollInterval
	}
	var err error
	q.jobs, err = river.NewClient(st.QueueDriver(), &river.Config{
		ID: record.NewID(),
		// The patrol adds the other lanes when they are first used.
		Queues:  q.queuesOf(laneOf(&record.Operation{Project: store.DefaultProject})),
		Workers: q.workers, Logger: slog.New(warningsOnly{log.Handler()}),
		FetchCooldown: 5 * time.Millisecond, FetchPollInterval: pollInterval, PollOnly: st.Pooled(),
		// An operation has its own deadline, and a takeover queues a new job.
		JobTimeout: -1, MaxAttempts: 1,
	})
	return q, err
}

func (q *Queue) deliverTo(work func(job, telemetry.Parent)) {
	river.AddWorker(q.workers, river.WorkFunc(func(_ context.Context, taken *river.Job[job]) error {
		var carried metadata
		_ = json.Unmarshal(taken.Metadata, &carried) // without it, the trace starts here
		work(taken.Args, carried.Trace)
		return nil
	}))
}

// StopRequested implements lifecycle.Queue.
func (q *Queue) StopRequested() {
	select {
	case q.stopRequests <- struct{}{}:
	default:
	}
}

// laneOf names the queues of an operation. Each project has its own, with
// workers of their own, so no backlog of one holds up another.
func laneOf(op *record.Operation) string {
	if op.Stop != "" {
		return stoppingLane
	}
	// River allows fewer names than Belay does.
	digest := sha256.Sum256([]byte(op.Project))
	return fmt.Sprintf("p%x", digest[:10])
}

func queueOf(lane, home string) string {
	if home == "" {
		return lane
	}
	return lane + "_" + strings.ReplaceAll(home, "-", "")
}

// metadata is what a job carries besides its arguments.
type metadata struct {
	Trace telemetry.Parent `json:"trace,omitempty"`
}

// Enqueue implements lifecycle.Queue.
func (q *Queue) Enqueue(ctx context.Context, tx *store.Tx, op *record.Operation, epoch int, home string) (int64, error) {
	carried, err := json.Marshal(metadata{Trace: telemetry.ParentOf(ctx)})
	if err != nil {
		return 0, err
	}
	options := &river.InsertOpts{Queue: queueOf(laneOf(op), home), Metadata: carried}
	inserted, err := q.jobs.InsertTx(ctx, tx.SQL, job{op.Project, op.ID, epoch}, options)
	if err != nil {
		return 0, &store.Error{Err: err}
	}
	return inserted.Job.ID, nil
}

// queuesOf returns those of a lane that this server may take jobs from.
func (q *Queue) queuesOf(lane string) map[string]river.QueueConfig {
	config := river.QueueConfig{MaxWorkers: q.perProject}
	if lane == stoppingLane {
		config.MaxWorkers = MaxPerProject
	}
	queues := map[string]river.QueueConfig{queueOf(lane, ""): config}
	if q.store.Shared() {
		queues[queueOf(lane, q.home)] = config
	}
	return queues
}

// serveLane begins to take a lane's jobs, unless this server does already.
func (q *Queue) serveLane(ctx context.Context, lane string) error {
	if q.lanes[lane] {
		return nil
	}
	for name, config := range q.queuesOf(lane) {
		err := q.jobs.Queues().Add(name, config)
		if _, added := errors.AsType[*river.QueueAlreadyAddedError](err); err != nil && !added {
			// River keeps a queue that failed to start, and would refuse the next try.
			return errors.Join(err, q.jobs.Queues().Remove(context.WithoutCancel(ctx), name))
		}
	}
	q.lanes[lane] = true
	return nil
}

// tidy deletes the jobs that were superseded, or that a dead server never marked
// as ended. It waits to see each twice, since a live server may be about to end it.
func (q *Queue) tidy(ctx context.Context) error {
	stray, err := q.store.StrayQueueJobs(ctx)
	seenBefore := q.stray
	q.stray = slices.Clone(stray)
	stray = slices.DeleteFunc(stray, func(id int64) bool { return !slices.Contains(seenBefore, id) })
	if err != nil || len(stray) == 0 {
		return err
	}
	return q.store.Write(ctx, func(tx *store.Tx) error {
		for _, id := range stray {
			if err := tx.DropQueueJob(ctx, id); err != nil {
				return err
			}
		}
		return nil
	})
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
