package deployment

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template/value"
)

// lastRun returns the jobs of the run to resume, and the inputs that were given for that
// run alone. It leaves out those that an update has changed since.
func (s Service) lastRun(ctx context.Context, stack *record.Stack) (jobs []*record.Job, overrides map[string]value.Value, err error) {
	st := s.Stacks.Store
	jobs, err = st.JobsOfRun(ctx, stack.ID, stack.LastRun.Number)
	if err != nil {
		return nil, nil, err
	}
	if len(jobs) == 0 {
		return nil, nil, nothingToResume(stack)
	}
	run, err := st.Operation(ctx, stack.Project, stack.LastRun.OperationID)
	if err != nil {
		return nil, nil, err
	}
	then, err := st.Revision(ctx, stack.ID, run.Common().Revision)
	if err != nil {
		return nil, nil, err
	}
	now, err := st.Revision(ctx, stack.ID, stack.Committed)
	if err != nil {
		return nil, nil, err
	}
	overrides = map[string]value.Value{}
	for name, given := range jobs[0].Spec.Overrides {
		if then.Arguments[name].Equal(now.Arguments[name]) {
			overrides[name] = given
		}
	}
	return jobs, overrides, nil
}

func nothingToResume(stack *record.Stack) error {
	return wrongState(stack, "has no job that did not succeed in its last run or has changed since, "+
		"so there is nothing to resume. Start a new run instead.").
		With(remedy.RunAll.OnStack(stack.Name))
}

// carry copies to each job its success in the earlier run, if it and all its ancestors succeeded
// then and are still defined the same. It returns how many it carried over.
func carry(jobs, earlier []*record.Job) (carried int) {
	planned, past := byName(jobs), byName(earlier)
	reusable := map[string]bool{}
	var mustRerun func(name string) bool
	mustRerun = func(name string) bool {
		if _, known := reusable[name]; !known {
			job, old := planned[name], past[name]
			reusable[name] = old != nil && old.Status.State == scheduler.Succeeded && old.Spec.Definition == job.Spec.Definition &&
				!slices.ContainsFunc(job.Parents, mustRerun)
		}
		return !reusable[name]
	}
	for _, job := range jobs {
		if mustRerun(job.Name) {
			continue
		}
		old := past[job.Name]
		job.Ref = old.Ref
		job.Attempt = old.Attempt
		job.Status = old.Status
		job.Spec.Work = old.Spec.Work
		job.CarriedFrom = old.CarriedFrom
		if job.CarriedFrom == 0 {
			job.CarriedFrom = old.Run.Number
		}
		job.Spec.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(job.Spec.Secrets, old.Spec.Secrets))))
		carried++
	}
	return carried
}

func byName(jobs []*record.Job) map[string]*record.Job {
	named := make(map[string]*record.Job, len(jobs))
	for _, job := range jobs {
		named[job.Name] = job
	}
	return named
}

// definition is a digest of all that a job's outcome follows from: the resource,
// its properties, which jobs come before it, and the other resources it uses.
func definition(row *record.Resource, properties value.Value, before []*record.Resource) string {
	digest := sha256.New()
	fields := properties.Fields()
	for _, name := range hpc.IncidentalProperties {
		delete(fields, name)
	}
	_, _ = fmt.Fprintln(digest, row.ID, value.Map(fields).JSON())
	for _, used := range before {
		switch {
		case used.Nest != nil:
		case used.Type == hpc.JobType, used.Type == hpc.WorkspaceType:
			_, _ = fmt.Fprintln(digest, used.ID)
		default:
			_, _ = fmt.Fprintln(digest, used.ID, used.Object.Properties.JSON())
		}
	}
	return hex.EncodeToString(digest.Sum(nil))
}
