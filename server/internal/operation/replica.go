package operation

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay-run/belay/server/internal/platform/backoff"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

const (
	heartbeatInterval = time.Second
	// takeoverAfter is how long a replica may be silent before it counts as dead.
	takeoverAfter = 5 * time.Second
	// leaseLength is how long after a heartbeat a replica may cause side effects.
	// It is shorter, so that they have ceased by the time of a takeover.
	leaseLength = takeoverAfter - time.Second
)

// replica is this process as the others know it. Once declared dead it stays
// dead, and the process goes on as a new one.
type replica struct {
	// id starts with the name that River knows the process by.
	id  string
	ctx context.Context // its workers run under this
	end context.CancelCauseFunc
	// lock is held for life, so that a server with the same folder sees a death at once.
	lock *flock.Flock
	// beat is when the last heartbeat that succeeded was begun. It is nil if no
	// other server can take over.
	beat atomic.Pointer[time.Time]
}

func (r *Runner) lockFile(replicaID string) string {
	return filepath.Join(r.options.LockDir, replicaID+".lock")
}

func (r *Runner) join(life context.Context) error {
	if err := os.MkdirAll(r.options.LockDir, 0o700); err != nil {
		return err
	}
	self := &replica{id: r.queue.jobs.ID() + "." + record.NewID()}
	self.lock = flock.New(r.lockFile(self.id))
	if err := self.lock.Lock(); err != nil {
		return err
	}
	if r.store.Shared() {
		self.beat.Store(new(time.Now()))
	}
	ctx, cancel := context.WithTimeout(life, 2*takeoverAfter)
	defer cancel()
	if err := r.store.Write(ctx, func(tx *store.Tx) error { return tx.AddReplica(ctx, self.id, r.locks.Home) }); err != nil {
		self.unlock()
		return err
	}
	self.ctx, self.end = context.WithCancelCause(life)
	if former := r.self.Swap(self); former != nil {
		former.unlock()
	}
	return nil
}

func (r *Runner) heartbeat(ctx, life context.Context) error {
	self := r.self.Load()
	began := time.Now()
	err := r.store.Write(ctx, func(tx *store.Tx) error { return tx.Heartbeat(ctx, self.id) })
	if errors.Is(err, store.ErrFenced) {
		r.log.WarnContext(ctx, "this server was taken for dead, so it gives up its operations and joins again")
		self.end(store.ErrFenced)
		return r.join(life)
	}
	if err == nil {
		self.beat.Store(&began)
	}
	return err
}

// lease waits until nobody can have taken over. A replica that was frozen stops
// here, until its next heartbeat tells it whether it is still alive.
func (p *replica) lease(ctx context.Context) error {
	for beat := p.beat.Load(); beat != nil && time.Since(*beat) > leaseLength; beat = p.beat.Load() {
		if err := backoff.Sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// leave queues this server's unfinished operations again, without counting a crash.
func (r *Runner) leave(ctx context.Context) {
	self := r.self.Load()
	self.end(errors.New("the server has stopped"))
	defer self.unlock()
	ctx, cancel := context.WithTimeout(ctx, takeoverAfter)
	defer cancel()
	unfinished, err := r.store.UnfinishedOperations(ctx)
	for _, op := range unfinished {
		if op.Replica == self.id {
			err = errors.Join(err, r.Reassign(ctx, op, false))
		}
	}
	if err = errors.Join(err, r.bury(ctx, self.id, 0)); err != nil {
		r.log.WarnContext(ctx, "the handover is incomplete, so the next server will treat it as a crash", "error", err)
	}
}

func (r *Runner) bury(ctx context.Context, id string, silence time.Duration) error {
	return r.store.Write(ctx, func(tx *store.Tx) error { return tx.DropReplica(ctx, id, silence) })
}

// unlock tidies up. A file that stays behind does no harm.
func (p *replica) unlock() {
	_ = os.Remove(p.lock.Path())
	_ = p.lock.Unlock()
}
