// Package workflow runs a stack's jobs in the order of their dependencies.
//
// It releases each job itself, once the parents have succeeded. A scheduler's own
// dependencies cannot cross clusters, and Slurm takes a parent that it has
// forgotten for one that succeeded.
package workflow

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/platform/duty"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
)

const (
	// cancelPoll is how soon a run sees that one of its jobs was cancelled.
	cancelPoll = 500 * time.Millisecond
	// preemptGrace is how long a pre-empted run has to see its jobs cancelled.
	// The destroy that follows cancels them in any case.
	preemptGrace = 8 * time.Second
)

// Runner implements engine.Workflow.
type Runner struct {
	Store   *store.Store
	Targets *target.Pool
}

// run is the state of a run while one worker has it. Only its loop's goroutine touches it.
type run struct {
	Runner
	runtime  engine.WorkflowRuntime
	jobs     []*record.Job
	byName   map[string]*record.Job
	children map[string][]*record.Job
	// live holds the way to cancel each job that is being followed.
	live  map[string]func()
	ended chan *record.Job
	// stopping is empty until no more jobs may start, and then says why.
	stopping string

	following context.Context
	followers sync.WaitGroup
}

// Perform implements engine.Workflow.
func (w Runner) Perform(runtime engine.WorkflowRuntime) error {
	r := &run{
		Runner: w, runtime: runtime,
		byName: map[string]*record.Job{}, children: map[string][]*record.Job{}, live: map[string]func(){},
	}
	err := w.Store.WithRetry(runtime.Alive, func() (err error) {
		r.jobs, err = w.Store.JobsOfRun(runtime.Alive, runtime.Stack.ID, runtime.Options.Run)
		return err
	})
	if err != nil {
		return err
	}
	r.ended = make(chan *record.Job, len(r.jobs))
	for _, job := range r.jobs {
		r.byName[job.Name] = job
		for _, parent := range job.Parents {
			r.children[parent] = append(r.children[parent], job)
		}
	}
	following, leave := context.WithCancel(runtime.Alive)
	r.following = following
	defer r.followers.Wait()
	defer leave()
	r.begin()
	return r.loop()
}

// begin resumes from the jobs as they are on record, which a crash may have left at any point.
func (r *run) begin() {
	op := r.runtime.Operation
	r.runtime.Record(engine.Entry{Progress: record.Progress{Total: len(r.jobs) - op.Progress.Total}})
	for _, failure := range op.Failures {
		if failure.Path == "" || !r.runtime.Options.KeepGoing {
			r.stopping = "the run had stopped"
		}
	}
	if r.runtime.Wanted.Err() != nil && r.runtime.Working.Err() == nil {
		r.giveUp()
	}
	for _, job := range r.jobs {
		if !job.Done() && job.Status.State != record.Waiting {
			r.follow(job)
		}
	}
	for _, job := range r.jobs {
		r.startOrSkip(job)
	}
}

func (r *run) loop() error {
	var requests <-chan time.Time
	if r.runtime.Stack.Role == record.RoleDeployment { // a single job is cancelled with its operation
		ticker := time.NewTicker(cancelPoll)
		defer ticker.Stop()
		requests = ticker.C
	}
	var graceOver <-chan time.Time
	for wanted, working := r.runtime.Wanted.Done(), r.runtime.Working.Done(); len(r.live) > 0; {
		select {
		case job := <-r.ended:
			delete(r.live, job.Name)
			r.conclude(job)
		case <-requests:
			r.forwardCancels()
		case <-wanted:
			wanted = nil
			if r.runtime.Working.Err() == nil {
				r.giveUp()
			}
		case <-working:
			if cause := context.Cause(r.runtime.Working); r.runtime.Alive.Err() != nil || errors.Is(cause, engine.ErrHandedOver) {
				return cause
			}
			working = nil
			graceOver = time.After(preemptGrace)
			r.stop("a destroy took over")
		case <-graceOver:
			return context.Cause(r.runtime.Working)
		}
	}
	return context.Cause(r.runtime.Working)
}

// giveUp ends a run that was cancelled or is out of time.
func (r *run) giveUp() {
	if r.stopping == "" {
		r.runtime.FailAsStopped()
		r.stop("the run was stopped")
	}
}

func (r *run) stop(why string) {
	if r.stopping != "" {
		return
	}
	r.stopping = why
	for _, cancel := range r.live {
		cancel()
	}
	for _, job := range r.jobs {
		r.startOrSkip(job)
	}
}

func (r *run) forwardCancels() {
	// If the database is away, the next tick asks again.
	ids, _ := r.Store.JobsToCancel(r.runtime.Alive, r.runtime.Stack.ID, r.runtime.Options.Run)
	if len(ids) == 0 {
		return
	}
	requested := map[string]bool{}
	for _, id := range ids {
		requested[id] = true
	}
	for _, job := range r.jobs {
		if !requested[job.ID] {
			continue
		}
		job.CancelRequested = true
		if r.live[job.Name] != nil {
			r.live[job.Name]()
		}
		r.startOrSkip(job)
	}
}

// startOrSkip starts a waiting job once its parents have succeeded, or ends it if it can no longer run.
func (r *run) startOrSkip(job *record.Job) {
	if job.Status.State != record.Waiting || r.live[job.Name] != nil {
		return
	}
	end := func(state record.JobState, why string) {
		job.Status.State = state
		job.Status.Reason = why
		job.Status.Remedies = nil
		r.conclude(job)
	}
	switch {
	case job.CancelRequested:
		end(scheduler.Cancelled, "")
		return
	case r.stopping != "":
		end(record.Skipped, r.stopping)
		return
	}
	ready := true
	for _, name := range job.Parents {
		parent := r.byName[name]
		if parent.Done() && parent.Status.State != scheduler.Succeeded {
			end(record.Skipped, name+" did not succeed")
			return
		}
		ready = ready && parent.Done()
	}
	if ready && r.runtime.Working.Err() == nil {
		r.follow(job)
	}
}

// follow gives a copy of the job to a goroutine, which sends it back once it is done.
func (r *run) follow(job *record.Job) {
	cancel := make(chan struct{})
	r.live[job.Name] = sync.OnceFunc(func() { close(cancel) })
	if r.stopping != "" || job.CancelRequested {
		r.live[job.Name]()
	}
	f := &follower{Runner: r.Runner, runtime: r.runtime, job: *job, cancel: cancel}
	r.followers.Go(func() {
		err := duty.Once(r.following, r.Store.Log, "following a job", f.runToEnd)
		if errors.Is(err, duty.ErrPanicked) {
			f.job.Abandon("a fault in Belay ended the following of it. The server's log has the details")
			err = nil
		}
		if err == nil {
			r.ended <- &f.job
		}
	})
}

// conclude records a job's end together with what it means for the run.
func (r *run) conclude(ended *record.Job) {
	job := r.byName[ended.Name]
	job.Status = ended.Status
	job.Ref = ended.Ref
	job.Attempt = ended.Attempt
	entry := entryOf(*job)
	switch state := job.Status.State; {
	case state == scheduler.Succeeded:
		entry.Progress.Done++
	case state == record.Skipped, state == scheduler.Cancelled && r.stopping != "":
		// A job that ended because of another's failure, or of a stop, is not a failure of its own.
	default:
		entry.Progress.Failed++
		entry.Failures = []record.Failure{{
			Phase: record.RunningJobs, Path: job.Name, Message: failureMessage(job), Remedies: job.Status.Remedies,
		}}
	}
	r.runtime.Record(entry)
	if len(entry.Failures) > 0 && !r.runtime.Options.KeepGoing {
		r.stop(job.Name + " did not succeed")
	}
	for _, child := range r.children[job.Name] {
		r.startOrSkip(child)
	}
}

func failureMessage(job *record.Job) string {
	switch reason := job.Status.Reason; job.Status.State {
	case scheduler.Cancelled:
		return "The job was cancelled."
	case scheduler.Unknown:
		return fmt.Sprintf("The job's outcome is unknown: %s.", reason)
	default:
		return fmt.Sprintf("The job failed: %s.", reason)
	}
}

func entryOf(job record.Job) engine.Entry {
	return engine.Entry{Job: &job, Events: []record.Event{{
		Path: job.Name, ResourceID: job.ID, PhysicalID: job.Status.ID, JobState: job.Status.State,
		Message: job.Status.Reason, Remedies: job.Status.Remedies,
	}}}
}
