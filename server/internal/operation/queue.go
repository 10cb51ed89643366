package operation

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/telemetry"
)

const (
	// MaxPerProject is the most that Options.PerProject can be.
	MaxPerProject = river.QueueNumWorkersMax
	// stoppingLane is for operations that have been told to stop, which should not wait for a turn.
	stoppingLane = "stopping"
	tidyInterval = 5 * time.Second
)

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

// Enqueue implements Queue.
func (r *Runner) Enqueue(ctx context.Context, tx *store.Tx, op *record.Operation, epoch int, home string) (int64, error) {
	carried, err := json.Marshal(metadata{Trace: telemetry.ParentOf(ctx)})
	if err != nil {
		return 0, err
	}
	inserted, err := r.jobs.InsertTx(ctx, tx.SQL, job{op.Project, op.ID, epoch}, &river.InsertOpts{Queue: queueOf(laneOf(op), home), Metadata: carried})
	if err != nil {
		return 0, &store.Error{Err: err}
	}
	return inserted.Job.ID, nil
}

// queuesOf returns those of a lane that this server may take jobs from.
func (r *Runner) queuesOf(lane string) map[string]river.QueueConfig {
	config := river.QueueConfig{MaxWorkers: r.options.PerProject}
	if lane == stoppingLane {
		config.MaxWorkers = MaxPerProject
	}
	queues := map[string]river.QueueConfig{queueOf(lane, ""): config}
	if r.store.Shared() {
		queues[queueOf(lane, r.engine.Targets.Home())] = config
	}
	return queues
}

// serveLane begins to take a lane's jobs, unless this server does already.
func (r *Runner) serveLane(ctx context.Context, lane string) error {
	if r.lanes[lane] {
		return nil
	}
	for name, config := range r.queuesOf(lane) {
		err := r.jobs.Queues().Add(name, config)
		if _, added := errors.AsType[*river.QueueAlreadyAddedError](err); err != nil && !added {
			// River keeps a queue that failed to start, and would refuse the next try.
			return errors.Join(err, r.jobs.Queues().Remove(context.WithoutCancel(ctx), name))
		}
	}
	r.lanes[lane] = true
	return nil
}

// tidyQueue deletes the jobs that were superseded, or that a dead server never marked
// as ended. It waits to see each twice, since a live server may be about to end it.
func (r *Runner) tidyQueue(ctx context.Context) error {
	stray, err := r.store.StrayQueueJobs(ctx)
	seenBefore := r.stray
	r.stray = slices.Clone(stray)
	stray = slices.DeleteFunc(stray, func(id int64) bool { return !slices.Contains(seenBefore, id) })
	if err != nil || len(stray) == 0 {
		return err
	}
	return r.store.Write(ctx, func(tx *store.Tx) error {
		for _, id := range stray {
			if err := tx.DropQueueJob(ctx, id); err != nil {
				return err
			}
		}
		return nil
	})
}
