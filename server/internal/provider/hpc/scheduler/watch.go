package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
)

const (
	firstPoll = time.Second
	// batchWindow is a pause that lets jobs that become ready together share a command.
	batchWindow = 20 * time.Millisecond
	// batchSize bounds one command's submissions, and so how long a cancel waits.
	batchSize = 50
	// commandTimeout allows for a slow controller, and ends a hung command.
	commandTimeout = 5 * time.Minute
)

// watch is the jobs that are being followed. One goroutine serves them all, for
// as long as there are any.
type watch struct {
	mu      sync.Mutex
	jobs    map[*followed]bool
	arrived int
	serving bool
	nudge   chan struct{}
}

type followed struct {
	job    Job
	order  int
	ctx    context.Context
	cancel <-chan struct{}
	// changes holds the latest status that the follower has not taken.
	changes chan Status

	// Only the serving goroutine uses the fields below.
	status Status
	try    int
	// touched is whether the cluster may have heard of the job.
	touched   bool
	forbidden bool
}

func (f *followed) cancelled() bool {
	select {
	case <-f.cancel:
		return true
	default:
		return false
	}
}

// Follower is the caller's side of [Cluster.Run].
type Follower struct {
	// From is the last status that was reported before a restart. It is zero
	// only if Run has never been called for the job.
	From Status
	// Cancel is closed to cancel the job. Run goes on until it has ended.
	Cancel <-chan struct{}
	// Report is given each new status. Its error ends Run.
	Report func(Status) error
}

// Run sees a job through: it submits the job unless that has been done, by any
// process, and returns once the job is done. When ctx ends, Run returns and the
// job goes on; calling Run again takes it up.
//
// A cluster that is out of reach makes a job Unknown for as long as that lasts.
func (c *Cluster) Run(ctx context.Context, job Job, follower Follower) (Status, error) {
	f := &followed{job: job, ctx: ctx, cancel: follower.Cancel, changes: make(chan Status, 1), status: follower.From}
	f.touched = follower.From.State != ""
	if !f.touched {
		f.try = 1
	}
	defer c.register(f)()
	status, cancel := follower.From, follower.Cancel
	for !status.Done() {
		select {
		case <-ctx.Done():
			return status, context.Cause(ctx)
		case <-cancel:
			cancel = nil
			c.watch.wake()
		case status = <-f.changes:
			if err := follower.Report(status); err != nil {
				return status, err
			}
		}
	}
	return status, nil
}

func (c *Cluster) register(f *followed) (leave func()) {
	w := &c.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	w.arrived++
	f.order = w.arrived
	w.jobs[f] = true
	if !w.serving {
		w.serving = true
		go c.serve()
	}
	w.wake()
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.jobs, f)
		if len(w.jobs) == 0 {
			w.wake()
		}
	}
}

func (w *watch) wake() {
	select {
	case w.nudge <- struct{}{}:
	default:
	}
}

// current returns the unfinished jobs, oldest first, and whether to go on.
func (w *watch) current() ([]*followed, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.serving = len(w.jobs) > 0
	jobs := slices.SortedFunc(maps.Keys(w.jobs), func(a, b *followed) int { return a.order - b.order })
	return slices.DeleteFunc(jobs, func(f *followed) bool { return f.status.Done() }), w.serving
}

func (c *Cluster) serve() {
	shortest := min(firstPoll, c.options.PollInterval)
	interval := shortest
	polled := time.Time{}
	for {
		select {
		case <-c.watch.nudge:
			time.Sleep(batchWindow)
			interval = shortest
		case <-time.After(time.Until(polled.Add(interval))):
		}
		jobs, more := c.watch.current()
		if !more {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
		err := catchPanic(func() error { return c.act(ctx, jobs) })
		if time.Since(polled) >= interval {
			changed := false
			if err == nil {
				err = catchPanic(func() (err error) {
					changed, err = c.refresh(ctx, jobs)
					return err
				})
			}
			polled = time.Now()
			interval = min(interval*3/2, c.options.PollInterval)
			if changed {
				interval = shortest
			}
		}
		cancel()
		if err != nil {
			for _, f := range jobs {
				f.outOfReach(err)
			}
		} else if slices.ContainsFunc(jobs, (*followed).due) {
			c.watch.wake()
		}
	}
}

// catchPanic returns a panic as an error, so that an odd reply from one cluster does not end the
// server. The cluster's jobs are out of reach until a later poll succeeds.
func catchPanic(work func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("a fault in Belay: %v", fault)
		}
	}()
	return work()
}

func (f *followed) due() bool {
	return f.try > 0 && !f.status.Done() && !f.cancelled() && f.ctx.Err() == nil
}

// act records new cancels on the cluster, and submits one batch.
func (c *Cluster) act(ctx context.Context, jobs []*followed) error {
	var script strings.Builder
	var cancelled, batch []*followed
	var attempts []attempt
	for _, f := range jobs {
		switch {
		case f.cancelled() && !f.touched:
			f.set(Status{Progress: Progress{State: Cancelled}})
		case f.cancelled() && !f.forbidden:
			script.WriteString(forbid(f.job.Ref))
			cancelled = append(cancelled, f)
		case f.due() && len(batch) < batchSize:
			batch = append(batch, f)
			attempts = append(attempts, attempt{f.job, f.try})
		}
	}
	if len(cancelled) > 0 {
		if _, err := c.Host.Run(ctx, script.String()); err != nil {
			return err
		}
		for _, f := range cancelled {
			f.forbidden = true
		}
	}
	if len(batch) == 0 {
		return nil
	}
	faults, err := c.submit(ctx, attempts)
	unsent, _ := errors.AsType[*host.ConnectError](err)
	for _, f := range batch {
		// Whatever happened, the next poll tells whether another try is due.
		f.try = 0
		f.touched = f.touched || unsent == nil
		if fault := faults[f.job.key()]; fault != "" {
			f.set(Status{Progress: Progress{State: Failed, Reason: fault}})
		} else if unsent != nil && unsent.Refused && !f.touched {
			f.set(Status{Progress: Progress{State: Failed, Reason: unsent.Error()}, Remedies: remedy.Of(unsent)})
		}
	}
	return err
}

// refresh polls, and reports whether any job's status changed.
func (c *Cluster) refresh(ctx context.Context, jobs []*followed) (changed bool, err error) {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(f *followed) bool { return f.status.Done() || f.due() })
	if len(jobs) == 0 {
		return false, nil
	}
	polled := make([]polledJob, len(jobs))
	for i, f := range jobs {
		polled[i] = polledJob{Ref: f.job.Ref, before: f.status, cancelled: f.forbidden}
	}
	findings, err := c.poll(ctx, polled)
	if err != nil {
		return false, err
	}
	killErr := c.kill(ctx, findings)
	for i, f := range jobs {
		found := findings[i]
		if killErr != nil && len(found.kill) > 0 && !found.Done() {
			found.Reason = killErr.Error() // the next poll tries again
			found.Remedies = remedy.Of(killErr)
		}
		f.try = found.try
		changed = f.set(found.Status) || changed
	}
	return changed, nil
}

func (f *followed) outOfReach(err error) {
	if status := f.status; !status.Done() {
		status.State = Unknown
		status.Reason = err.Error()
		status.Remedies = remedy.Of(err)
		f.set(status)
	}
}

func (f *followed) set(status Status) (changed bool) {
	if reflect.DeepEqual(status, f.status) {
		return false
	}
	f.status = status
	select {
	case <-f.changes:
	default:
	}
	f.changes <- status
	return true
}
