package operation

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

const (
	patrolInterval = 250 * time.Millisecond
	// claimWithin is how long an operation may be unclaimed before its job is looked at.
	claimWithin = 2 * time.Second
)

// patrol passes stored stop requests to this server's workers, and queues again
// every operation that has lost its worker.
func (r *Runner) patrol(ctx context.Context) error {
	// Read first, so that each replica they name has joined by the time of the next read.
	unfinished, err := r.store.UnfinishedOperations(ctx)
	if err != nil {
		return err
	}
	r.wakeWatchers(unfinished)
	self := r.self.Load().id
	var elsewhere []*record.Operation
	r.mu.Lock()
	draining := r.draining
	for _, op := range unfinished {
		if w := r.running[jobOf(op)]; w != nil {
			w.tell(op.Stop)
		} else {
			elsewhere = append(elsewhere, op)
		}
	}
	r.mu.Unlock()
	if draining {
		return nil
	}
	alive, err := r.findLiveReplicas(ctx, self)
	if err != nil {
		return err
	}
	waiting := map[job]time.Time{}
	for _, op := range elsewhere {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case op.Replica == "":
			err = errors.Join(err, r.queue.serveLane(ctx, laneOf(op)), r.checkQueued(ctx, op, alive, waiting))
		case op.Replica == self:
			err = errors.Join(err, r.Reassign(ctx, op, true)) // its worker broke off, or it has just ended
		case !alive[op.Replica]:
			err = errors.Join(err, r.takeOver(ctx, op))
		}
	}
	r.unclaimed = waiting
	return err
}

func (r *Runner) takeOver(ctx context.Context, op *record.Operation) error {
	err := r.reassign(ctx, op, true)
	if errors.Is(err, store.ErrFenced) {
		return nil // another survivor was first
	}
	if err == nil {
		r.log.InfoContext(ctx, "resuming the operation of a dead server", "operation", op.ID)
		r.options.Telemetry.Takeover()
	}
	return err
}

// findLiveReplicas declares the dead replicas dead, and returns the rest.
func (r *Runner) findLiveReplicas(ctx context.Context, self string) (alive map[string]bool, err error) {
	replicas, err := r.store.Replicas(ctx)
	alive = make(map[string]bool, len(replicas))
	for _, other := range replicas {
		// A replica counts as alive until its row is seen to be gone, since its
		// heartbeat may win the race with its burial.
		alive[other.ID] = true
		switch {
		case other.ID == self:
		case !r.store.Shared() || r.exited(other):
			if failed := r.bury(ctx, other.ID, 0); failed != nil {
				return nil, failed
			}
			alive[other.ID] = false
			_ = os.Remove(r.lockFile(other.ID)) // another server may have done so
		case other.Silence > takeoverAfter:
			err = errors.Join(err, r.bury(ctx, other.ID, takeoverAfter))
		}
	}
	return alive, err
}

// exited reports whether a replica with this data folder has let go of its lock.
func (r *Runner) exited(other store.Replica) bool {
	lock := flock.New(r.lockFile(other.ID), flock.SetFlag(os.O_RDONLY))
	free, _ := lock.TryRLock() // with no file, only its silence can tell
	_ = lock.Close()
	return free
}

// checkQueued catches a server that died between taking a job and claiming it. It
// also moves an operation that was told to stop out of its project's backlog.
func (r *Runner) checkQueued(ctx context.Context, op *record.Operation, alive map[string]bool, waiting map[job]time.Time) error {
	if op.JobID == 0 {
		return nil // it waits for the operation that it pre-empts
	}
	since, seen := r.unclaimed[jobOf(op)]
	waiting[jobOf(op)] = since
	if seen && time.Since(since) < claimWithin {
		return nil
	}
	waiting[jobOf(op)] = time.Now()
	if !seen {
		return nil
	}
	queued, err := r.queue.jobs.JobGet(ctx, op.JobID)
	switch {
	case errors.Is(err, river.ErrNotFound):
	case err != nil:
		return err
	case queued.State == rivertype.JobStateAvailable && strings.HasPrefix(queued.Queue, laneOf(op)):
		return nil
	case queued.State == rivertype.JobStateRunning && r.stillHas(queued.AttemptedBy[0], op, alive):
		return nil // taking it away would only add to the load that makes its claim slow
	}
	return r.Reassign(ctx, op, false)
}

// stillHas reports whether the process that took a job can be left to it. Whether
// a live one has lost the job is for its own patrol to say.
func (r *Runner) stillHas(process string, op *record.Operation, alive map[string]bool) bool {
	if process == r.queue.jobs.ID() {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.running[jobOf(op)] != nil
	}
	for id, up := range alive {
		if up && strings.HasPrefix(id, process) {
			return true
		}
	}
	return false
}
