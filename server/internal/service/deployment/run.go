package deployment

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/nest"
	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// RunOptions is what was asked of a run.
type RunOptions struct {
	// Parameters are inputs for this run alone.
	Parameters        map[string]value.Value
	KeepGoing, Resume bool
	Timeout           time.Duration
}

// Run starts a run. Its jobs are stored with it, each with all that it needs,
// so resuming it after a crash evaluates no template.
func (s Service) Run(ctx context.Context, request store.Request, name string, options RunOptions) (*record.Operation, error) {
	var jobs []*record.Job
	seen, refused := Find(ctx, s.Stacks.Store.Queries, request.Project, name)
	if refused == nil {
		jobs, refused = s.prepare(ctx, seen, options)
	}
	// Report a refusal only inside Accept, which looks for a receipt first. Otherwise a
	// repeated request would be refused as busy with its own run.
	return s.Stacks.Operations.Accept(ctx, request, func(tx *store.Tx) (string, error) {
		if refused != nil {
			return "", refused
		}
		current, err := tx.Stack(ctx, seen.Project, seen.ID)
		if err != nil {
			return "", err
		}
		if err := operation.CheckFree(ctx, tx.Queries, current, record.KindRun); err != nil {
			return "", err
		}
		if current.Serial != seen.Serial || current.Committed != seen.Committed {
			return "", refusal.StalePlan.Errorf("deployment", seen.Name,
				"the deployment %s changed while its run was being prepared. Try again.", seen.Name)
		}
		number := current.LastRun.Number + 1
		op := operation.New(current, record.KindRun, record.RunOptions{
			Run: number, Revision: current.Committed, KeepGoing: options.KeepGoing, Timeout: options.Timeout,
		})
		current.LastRun = record.Run{Number: number, OperationID: op.ID}
		op.Progress.Total = len(jobs)
		for _, job := range jobs {
			job.Run = current.LastRun
			if job.Done() {
				op.Progress.Done++
			}
		}
		if err := tx.AddJobs(ctx, jobs...); err != nil {
			return "", err
		}
		return op.ID, s.Stacks.Operations.Start(ctx, tx, current, op)
	})
}

func wrongState(s *record.Stack, format string, args ...any) *refusal.Error {
	refused := refusal.WrongState.Errorf("deployment", s.Name, "the deployment %s %s", s.Name, fmt.Sprintf(format, args...))
	refused.StackStatus = string(s.Status)
	return refused
}

func (s Service) prepare(ctx context.Context, stack *record.Stack, options RunOptions) ([]*record.Job, error) {
	st := s.Stacks.Store
	if err := operation.CheckFree(ctx, st.Queries, stack, record.KindRun); err != nil {
		return nil, err
	}
	if !stack.Status.Sound() && stack.Status != record.UpdateCleanupFailed {
		return nil, wrongState(stack, "is %s, so it is not fully installed. Mend it with an update, or destroy it.", stack.Status).
			With(remedy.UpdateDeployment.OnStack(stack.Name))
	}
	var earlier []*record.Job
	overrides := map[string]value.Value{}
	if options.Resume {
		var err error
		earlier, overrides, err = s.lastRun(ctx, stack)
		if err != nil {
			return nil, err
		}
	}
	maps.Copy(overrides, options.Parameters)
	rows, err := st.Resources(ctx, stack.ID)
	if err != nil {
		return nil, err
	}
	changed, err := s.override(ctx, stack, rows, overrides)
	if err != nil {
		return nil, err
	}

	var jobs []*record.Job
	number := stack.LastRun.Number + 1
	before := ancestry(rows)
	for _, row := range rows {
		if row.Type != hpc.JobType || row.Standing != record.Live {
			continue
		}
		if err := target.CheckCaller(ctx, row.Binding); err != nil {
			return nil, err
		}
		spec := row.Object.Spec
		if properties, overridden := changed[row.Path]; overridden {
			spec.Properties = properties
		}
		job := newJob(stack, row, spec, number)
		for _, parent := range before(row) {
			if parent.Type == hpc.JobType {
				job.Parents = append(job.Parents, parent.Path)
			}
		}
		job.Spec.Definition = definition(row, spec.Properties, before(row))
		job.Spec.Overrides = overrides
		job.Spec.Secrets = append(job.Spec.Secrets, value.Map(overrides).Secrets()...)
		jobs = append(jobs, job)
	}
	if len(jobs) == 0 {
		return nil, wrongState(stack, "has no jobs to run.")
	}
	if carry(jobs, earlier) == len(jobs) {
		return nil, nothingToResume(stack)
	}
	return jobs, nil
}

func newJob(stack *record.Stack, row *record.Resource, spec provider.Spec, run int) *record.Job {
	work := hpc.JobOf(spec)
	// Two logical IDs may make one file name.
	work.Log = "run-" + strconv.Itoa(run) + "/" + scheduler.FileName(row.Path)
	if scheduler.FileName(row.Path) != row.Path || strings.Contains(row.Path, ".") {
		work.Log += "-" + row.ID[len(row.ID)-8:]
	}
	work.Environment["BELAY_RUN"] = strconv.Itoa(run)
	work.Environment["BELAY_WORKSPACE"] = work.Workspace
	return &record.Job{
		ID: record.NewID(), CreatedAt: time.Now(),
		Project: stack.Project, StackID: stack.ID, Deployment: stack.Name, Name: row.Path, Binding: row.Binding, Ref: work.Ref, Attempt: 1,
		Status: scheduler.Status{Progress: scheduler.Progress{State: record.Waiting}},
		Spec:   &record.JobSpec{Work: work, Retries: hpc.RetriesOf(spec), Secrets: slices.Concat(row.Secrets, spec.Properties.Secrets())},
	}
}

// ancestry returns a function that lists, by path, what a row waits for: the
// nearest jobs, and the other resources on the way to them.
func ancestry(rows []*record.Resource) func(*record.Resource) []*record.Resource {
	byID := map[string]*record.Resource{}
	known := map[string][]*record.Resource{}
	for _, row := range rows {
		if row.Standing == record.Live {
			byID[row.ID] = row
		}
	}
	var before func(*record.Resource) []*record.Resource
	before = func(row *record.Resource) []*record.Resource {
		found, done := known[row.ID]
		if done {
			return found
		}
		known[row.ID] = nil
		for _, id := range row.DependsOn {
			if parent := byID[id]; parent != nil && parent.Type == hpc.JobType {
				found = append(found, parent)
			} else if parent != nil {
				found = append(append(found, parent), before(parent)...)
			}
		}
		slices.SortFunc(found, func(a, b *record.Resource) int { return strings.Compare(a.Path, b.Path) })
		known[row.ID] = slices.Compact(found)
		return known[row.ID]
	}
	return before
}

// override plans the installed revision with other inputs, and returns by path
// the properties of the jobs that they change. It marks the secret ones.
func (s Service) override(
	ctx context.Context, stack *record.Stack, rows []*record.Resource, overrides map[string]value.Value,
) (map[string]value.Value, error) {
	if len(overrides) == 0 {
		return nil, nil
	}
	revision, err := s.Stacks.Store.Revision(ctx, stack.ID, stack.Committed)
	if err != nil {
		return nil, err
	}
	bundle, err := s.Stacks.Store.Bundle(ctx, revision.BundleID)
	if err != nil {
		return nil, err
	}
	source := s.Stacks.Sources.Draft(ctx, stack, revision, bundle)
	entry, problems := source.Template("", template.Place{})
	if entry == nil {
		return nil, problems
	}
	for _, parameter := range entry.Parameters {
		if given, ok := overrides[parameter.Name]; ok {
			overrides[parameter.Name] = given.SensitiveIf(parameter.Sensitive)
		}
	}
	arguments := maps.Clone(overrides)
	for name, argument := range revision.Arguments {
		if _, overridden := overrides[name]; !overridden {
			arguments[name] = argument
		}
	}
	revision.Arguments = arguments
	installed := slices.DeleteFunc(slices.Clone(rows), func(row *record.Resource) bool { return row.Standing != record.Live })
	planned, problems := s.Stacks.Engine.Inspect(ctx, stack, installed).Plan(source)
	if planned == nil {
		return nil, problems
	}
	changed := map[string]value.Value{}
	for _, change := range planned.Changes {
		if !changesOnlyTheRun(change) {
			return nil, refusal.Invalid.Errorf("field", "parameters",
				"these inputs would change how %s is installed, which one run cannot do. Update the deployment instead.", change.Path).
				With(remedy.UpdateDeployment.OnStack(stack.Name))
		}
		changed[change.Path] = change.Properties
	}
	return changed, nil
}

// changesOnlyTheRun reports whether a change leaves all that is installed as it is.
func changesOnlyTheRun(change plan.Change) bool {
	switch {
	case change.Action != plan.Modify:
		return false
	case nest.Is(change.Type):
		return !change.Conditional // its members are judged by their own changes
	case change.Type != hpc.JobType || !change.Properties.Known():
		return false
	}
	installed := change.Existing.Object.Properties
	differs := func(name string) bool { return !installed.Get(name).Equal(change.Properties.Get(name)) }
	// A bootstrap gets the job's environment too, so what it built may depend on that.
	rebuilds := installed.Get("Bootstrap").Text() != "" && differs("Environment")
	return !rebuilds && !slices.ContainsFunc(hpc.InstalledProperties, differs)
}
