package engine

import (
	"context"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/record"
)

// Workflow performs the operations of kind RUN, which change no resource.
type Workflow interface {
	// Perform takes a run from wherever its jobs are. It returns nil when they
	// are all done, and otherwise the cause with which WorkflowRuntime.Working ended.
	Perform(WorkflowRuntime) error
}

// WorkflowRuntime is what the engine gives a workflow: the journal, and the reasons to stop.
type WorkflowRuntime struct {
	Operation record.Operation
	Options   record.RunOptions
	Stack     *record.Stack
	Rows      []*record.Resource
	// Alive ends when nothing more can be recorded, Working also on pre-emption
	// or handover, and Wanted also on a cancel or the deadline.
	Alive, Working, Wanted context.Context

	run *run
}

// Entry is a change of one job, or of the run as a whole.
type Entry struct {
	// Job must not be changed afterwards.
	Job      *record.Job
	Events   []record.Event
	Failures []record.Failure
	// Progress is added to the operation's.
	Progress record.Progress
}

// Record never waits. Entries become durable in order.
func (w WorkflowRuntime) Record(e Entry) {
	w.run.journal.Record(journal.Entry{Job: e.Job, Events: e.Events, Failures: e.Failures, Progress: e.Progress, StepCompleted: true})
}

// Commit returns once all that is recorded is durable, and a side effect may follow.
func (w WorkflowRuntime) Commit() error {
	if err := w.run.journal.Sync(w.Alive); err != nil {
		return err
	}
	return w.run.control.Lease(w.Alive)
}

// FailAsStopped records why Wanted ended.
func (w WorkflowRuntime) FailAsStopped() { w.run.failIfStopped(context.Cause(w.Wanted)) }

func (r *run) runJobs(op *record.Operation, options record.RunOptions) error {
	return r.Workflow.Perform(WorkflowRuntime{
		Operation: *op, Options: options, Stack: r.stack, Rows: r.rows.Within(""),
		Alive: r.alive, Working: r.working, Wanted: r.wanted, run: r,
	})
}
