// Package job submits single jobs, and reads and steers every job.
//
// A single job has a stack of its own, which holds its workspace. So it is made,
// followed, swept and removed as a deployment's jobs are.
package job

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template/value"
)

//go:embed single.yaml
var singleTemplate []byte

// Service serves the requests about jobs.
type Service struct{ Stacks *stack.Service }

// Submission is a request to run one script.
type Submission struct {
	Target string
	Spec   record.JobSpec
	// Hold makes only the workspace.
	Hold bool
}

// stackName returns the name of a single job's stack.
func stackName(jobID string) string { return "job-" + jobID }

// onlyRun is the number of a single job's run.
const onlyRun = 1

// Submit stores a job, and starts to make its workspace. It returns that operation too.
func (s Service) Submit(ctx context.Context, request store.Request, submission Submission) (*record.Job, *record.Operation, error) {
	work := &submission.Spec.Work
	if problems := work.Validate(); len(problems) > 0 {
		return nil, nil, refusal.Invalid.Errorf("field", "spec", "%s: %s", problems[0].Field, problems[0].Message)
	}
	binding, err := s.Stacks.Targets.Bind(ctx, request.Project, submission.Target)
	if err != nil {
		return nil, nil, err
	}
	if !hpc.IsCluster(binding.Kind) {
		return nil, nil, refusal.Invalid.Errorf("target", binding.Target,
			"a job needs a target of kind slurm or shell, but %q is of kind %s.", binding.Target, binding.Kind)
	}
	work.Log = "job"
	job := &record.Job{
		ID: record.NewID(), Project: request.Project, Run: record.Run{Number: onlyRun}, Name: work.Name, Binding: binding, Attempt: 1,
		Status: scheduler.Status{Progress: scheduler.Progress{State: record.Waiting}}, CreatedAt: time.Now(), Spec: &submission.Spec,
	}
	op, err := s.Stacks.Apply(ctx, request, stack.Application{Stack: stackName(job.ID), Mode: stack.CreateOnly, Spec: stack.Spec{
		Bundle:     &record.Bundle{Entry: "single.yaml", Files: map[string][]byte{"single.yaml": singleTemplate}},
		Parameters: map[string]value.Value{"Prefix": value.String(scheduler.FileName(work.Name))},
		Targets:    []stack.TargetChoice{{Target: submission.Target}},
		Owner:      owner{job, submission.Hold},
	}})
	if err != nil {
		return nil, nil, err
	}
	// For a repeated request, this is the first one's job.
	jobs, err := s.Stacks.Store.JobsOfRun(ctx, op.StackID, onlyRun)
	if err == nil && len(jobs) == 0 {
		err = refusal.NotFound.Errorf("job", "", "the job that this request submitted has since been removed.")
	}
	if err != nil {
		return nil, nil, err
	}
	return jobs[0], op, nil
}

type owner struct {
	job  *record.Job
	hold bool
}

func (owner) CheckStack(*record.Stack) error                 { return nil }
func (owner) Review(*stack.Proposal, *record.Revision) error { return nil }

// OnAccept queues the run behind the create in the same transaction, so that no crash can come between them.
func (o owner) OnAccept(ctx context.Context, tx *store.Tx, s *record.Stack) error {
	s.Role = record.RoleJob
	o.job.StackID = s.ID
	if !o.hold {
		run := newRun(s, o.job)
		s.Successor = run.ID
		if err := tx.PutOperation(ctx, run); err != nil {
			return err
		}
	}
	return tx.AddJobs(ctx, o.job)
}

func newRun(s *record.Stack, job *record.Job) *record.Operation {
	run := operation.New(s, record.KindRun, record.RunOptions{Run: onlyRun})
	job.Run.OperationID = run.ID
	s.LastRun = job.Run
	return run
}

func wrongState(job *record.Job, format string, args ...any) *refusal.Error {
	return refusal.WrongState.Errorf("job", job.ID, "the job %s %s", job.ID, fmt.Sprintf(format, args...))
}

// Release submits a job that was held, as soon as it has its workspace.
func (s Service) Release(ctx context.Context, request store.Request, id string) error {
	_, err := s.Stacks.Operations.Accept(ctx, request, func(tx *store.Tx) (string, error) {
		job, err := tx.Job(ctx, request.Project, id)
		if err != nil {
			return "", err
		}
		if job.Run.OperationID != "" || job.Done() {
			return "", wrongState(job, "is not held: it is %s.", job.Status.State)
		}
		if err := target.CheckCaller(ctx, job.Binding); err != nil {
			return "", err
		}
		owned, err := tx.Stack(ctx, job.Project, job.StackID)
		if err != nil {
			return "", err
		}
		run := newRun(owned, job)
		if err := tx.UpdateJobs(ctx, job); err != nil {
			return "", err
		}
		if owned.Holder == "" || owned.Successor != "" || owned.Status != record.CreateInProgress {
			return run.ID, s.Stacks.Operations.Start(ctx, tx, owned, run)
		}
		owned.Successor = run.ID
		if err := tx.PutOperation(ctx, run); err != nil {
			return "", err
		}
		return run.ID, tx.PutStack(ctx, owned)
	})
	return err
}

// Cancel stores a request to cancel a job. It is no error to repeat it.
func (s Service) Cancel(ctx context.Context, project, id string) error {
	defer s.Stacks.Operations.Nudge()
	return s.Stacks.Store.Change(ctx, project, func(tx *store.Tx) error {
		job, err := tx.Job(ctx, project, id)
		switch {
		case err != nil || job.CancelRequested:
			return err
		case job.Done():
			return wrongState(job, "has already ended: it is %s.", job.Status.State)
		case job.Run.OperationID == "":
			job.Status.State = scheduler.Cancelled
			err = tx.UpdateJobs(ctx, job)
		case job.Deployment == "":
			var stop record.Stop
			stop, err = tx.StopRequested(ctx, job.Run.OperationID)
			if err == nil && stop == "" {
				err = tx.RequestStop(ctx, job.Run.OperationID, record.StopCancel)
			}
		}
		if err != nil {
			return err
		}
		return tx.RequestJobCancel(ctx, id)
	})
}

// Delete starts to remove a single job. If it has run, its workspace goes only if the options say so.
func (s Service) Delete(ctx context.Context, request store.Request, id string, options record.DestroyOptions) (*record.Operation, error) {
	st := s.Stacks.Store
	if first, served, err := st.Receipt(ctx, request); err != nil {
		return nil, err
	} else if served { // check this first, since the job may be gone by now
		return st.Operation(ctx, request.Project, first)
	}
	job, err := st.Job(ctx, request.Project, id)
	if err != nil {
		return nil, err
	}
	if job.Deployment != "" {
		return nil, wrongState(job, "is part of a run. It goes when its deployment, %s, is destroyed.", job.Deployment).
			With(remedy.DestroyDeployment.OnStack(job.Deployment))
	}
	return s.Stacks.Destroy(ctx, request, job.StackID, options)
}
