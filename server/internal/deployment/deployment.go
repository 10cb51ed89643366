// Package deployment installs apps and starts their runs. A deployment is a
// stack whose bundle comes from an app, so installing and uninstalling are that
// stack's create and destroy.
package deployment

import (
	"cmp"
	"context"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/refusal"
	"github.com/belay-run/belay/server/internal/stack"
	"github.com/belay-run/belay/server/internal/store"
)

// Service serves the requests that plan or change a deployment.
type Service struct{ Stacks *stack.Service }

// Find returns a deployment's stack by its name or ID. Only the ID finds a destroyed one.
func Find(ctx context.Context, q store.Queries, project, nameOrID string) (*record.Stack, error) {
	found, err := stack.Find(ctx, q, project, nameOrID)
	if refusal.NotFound.Is(err) || err == nil && found.Role != record.RoleDeployment {
		return nil, refusal.Missing("deployment", nameOrID)
	}
	return found, err
}

// owner is the deployment that a stack is applied for.
type owner struct {
	app      record.AppVersion // empty to keep the bundle
	mode     stack.Mode
	simulate bool
	// simulated is whether the installed revision is.
	simulated bool
}

func (o owner) Admit(s *record.Stack) error {
	switch {
	case s.ID == "" && o.app.Name == "":
		return refusal.Invalid.Errorf("field", "spec.app", "there is no deployment %q yet, so it needs an app. Name one with --app.", s.Name)
	case s.ID == "":
		return nil
	case s.Role != record.RoleDeployment:
		return refusal.AlreadyExists.Errorf("stack", s.Name, "a stack is called %s, and a deployment needs the name for its own. Choose another.", s.Name)
	case o.mode == stack.CreateOnly && s.Committed > 0:
		return refusal.AlreadyExists.Errorf("deployment", s.Name, "the deployment %s already exists. Change it with `belay deployment update %[1]s`.", s.Name)
	case o.app.Name != "" && o.app.Name != s.App.Name:
		return refusal.Invalid.Errorf("field", "spec.app", "%s is a deployment of %s, and cannot become one of %s. Destroy it first.", s.Name, s.App.Name, o.app.Name)
	case o.simulate && !o.simulated && s.Committed > 0:
		return refusal.Invalid.Errorf("field", "spec.simulate", "%s is installed for real, and cannot become a simulation.", s.Name)
	}
	return nil
}

func (o owner) Adopt(ctx context.Context, tx *store.Tx, s *record.Stack) error {
	s.Role, s.App = record.RoleDeployment, cmp.Or(o.app, s.App)
	_, err := tx.App(ctx, s.Project, s.App.Name, s.App.Version) // it may have been removed since the plan
	return err
}

// complete turns a spec that names an app into one that has its bundle.
func (s Service) complete(ctx context.Context, project, name string, mode stack.Mode, spec stack.Spec) (stack.Spec, error) {
	st := s.Stacks.Store
	own := owner{mode: mode, simulate: spec.Simulate}
	existing, err := Find(ctx, st.Queries, project, name)
	if refusal.NotFound.Is(err) && mode != stack.UpdateOnly {
		existing, err = &record.Stack{}, nil
	}
	if err != nil {
		return spec, err
	}
	if existing.Committed > 0 {
		installed, err := st.Revision(ctx, existing.ID, existing.Committed)
		if err != nil {
			return spec, err
		}
		own.simulated, spec.Simulate = installed.Simulate, installed.Simulate
	}
	if spec.App.Version > 0 {
		spec.App.Name = cmp.Or(spec.App.Name, existing.App.Name)
	}
	if spec.App.Name != "" {
		app, err := st.App(ctx, project, spec.App.Name, spec.App.Version)
		if err != nil {
			return spec, err
		}
		if spec.Bundle, err = st.Bundle(ctx, app.BundleID); err != nil {
			return spec, err
		}
		own.app, spec.App, spec.Dialect = app.AppVersion, app.AppVersion, app.Dialect
	}
	spec.Owner = own
	return spec, nil
}

// Plan says what Apply would do. The spec's App stands in for a bundle.
func (s Service) Plan(ctx context.Context, project, name string, spec stack.Spec) (*stack.Proposal, error) {
	spec, err := s.complete(ctx, project, name, stack.CreateOrUpdate, spec)
	if err != nil {
		return nil, err
	}
	return s.Stacks.Plan(ctx, project, name, spec)
}

// Apply starts an install or an update. Either may follow an install that failed.
func (s Service) Apply(ctx context.Context, request store.Request, a stack.Application) (op *record.Operation, err error) {
	if a.Spec, err = s.complete(ctx, request.Project, a.Stack, a.Mode, a.Spec); err != nil {
		return nil, err
	}
	if a.Mode == stack.UpdateOnly {
		existing, err := Find(ctx, s.Stacks.Store.Queries, request.Project, a.Stack)
		if err != nil {
			return nil, err
		}
		if existing.Committed > 0 || existing.Status == record.DeleteComplete {
			return s.Stacks.Apply(ctx, request, a)
		}
		a.Stack = existing.Name
	}
	a.Mode = stack.CreateOrUpdate
	return s.Stacks.Apply(ctx, request, a)
}

// Destroy starts to uninstall, whatever the deployment's state.
func (s Service) Destroy(ctx context.Context, request store.Request, name string, options record.Options, keepResults bool) (*record.Operation, error) {
	st := s.Stacks.Store
	if id, served, err := st.Receipt(ctx, request); err != nil {
		return nil, err
	} else if served { // by now the name may be free
		return st.Operation(ctx, request.Project, id)
	}
	found, err := Find(ctx, st.Queries, request.Project, name)
	if err != nil {
		return nil, err
	}
	if keepResults {
		kept, err := Results(ctx, st.Queries, found)
		if err != nil {
			return nil, err
		}
		for _, row := range kept {
			options.Retain = append(options.Retain, row.Path)
		}
	}
	return s.Stacks.Destroy(ctx, request, found.ID, options)
}

// Workspaces returns the rows of the workspaces that a stack has on record.
func Workspaces(ctx context.Context, q store.Queries, stackID string) (workspaces []*record.Resource, err error) {
	rows, err := q.Resources(ctx, stackID)
	for _, row := range rows {
		if row.Type == hpc.WorkspaceType && row.Object.ID != "" && row.Standing != record.Leftover {
			workspaces = append(workspaces, row)
		}
	}
	return workspaces, err
}

// Results returns the workspaces in which a job may have run. It goes by the
// record, so it needs no connection.
func Results(ctx context.Context, q store.Queries, s *record.Stack) (results []*record.Resource, err error) {
	if s.Role == "" {
		return nil, nil
	}
	workspaces, err := Workspaces(ctx, q, s.ID)
	used := map[string]bool{}
	for page := (store.Page{Limit: 1000}); err == nil && len(used) < len(workspaces); {
		var jobs []*record.Job
		if jobs, err = q.ListJobs(ctx, store.JobFilter{Project: s.Project, StackID: s.ID}, page); len(jobs) == 0 {
			break
		}
		for _, job := range jobs {
			submitted := job.Status.Accepted || job.Attempt > 1 || job.Ref.Token != "" && !job.Status.State.Final()
			for _, row := range workspaces {
				if submitted && job.Binding.Kind != provider.Simulated && job.Ref.Workspace == row.Object.ID {
					used[row.ID] = true
				}
			}
		}
		page.After.ID = jobs[len(jobs)-1].ID
	}
	for _, row := range workspaces {
		if used[row.ID] {
			results = append(results, row)
		}
	}
	return results, err
}
