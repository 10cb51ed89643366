// Package deployment installs apps and starts their runs. A deployment is a
// stack whose bundle comes from an app, so installing and uninstalling are that
// stack's create and destroy.
package deployment

import (
	"cmp"
	"context"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/state/results"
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
	targets  []stack.TargetChoice

	// installed is nil until an install has completed.
	installed *record.Revision
	// placed says, by path, where each resource is.
	placed map[string]record.Binding
	// leftovers are the stack's leftover rows, and results its workspaces in which a job has run.
	leftovers []*record.Resource
	results   results.Set
}

func (o owner) CheckStack(s *record.Stack) error {
	switch {
	case s.ID == "" && o.app.Name == "":
		return refusal.Invalid.Errorf("field", "spec.app",
			"there is no deployment %q yet, so it needs an app.", s.Name).
			With(remedy.ChooseApp.Remedy())
	case s.ID == "":
		return nil
	case s.Role != record.RoleDeployment:
		return refusal.AlreadyExists.Errorf("stack", s.Name,
			"a stack is called %s, and a deployment needs the name for its own. Choose another.", s.Name)
	case o.mode == stack.CreateOnly && s.Committed > 0:
		return refusal.AlreadyExists.Errorf("deployment", s.Name,
			"the deployment %s already exists. To change it, update it.", s.Name).
			With(remedy.UpdateDeployment.OnStack(s.Name))
	case o.app.Name != "" && o.app.Name != s.App.Name:
		return refusal.Invalid.Errorf("field", "spec.app",
			"%s is a deployment of %s, and cannot become one of %s. Destroy it first.", s.Name, s.App.Name, o.app.Name)
	case o.simulate && o.installed != nil && !o.installed.Simulate:
		return refusal.Invalid.Errorf("field", "spec.simulate", "%s is installed for real, and cannot become a simulation.", s.Name)
	}
	return nil
}

func (o owner) OnAccept(ctx context.Context, tx *store.Tx, s *record.Stack) error {
	s.Role = record.RoleDeployment
	s.App = cmp.Or(o.app, s.App)
	_, err := tx.App(ctx, s.Project, s.App.Name, s.App.Version) // it may have been removed since the plan
	return err
}

// loadInstalled reads the state that an update would start from.
func (o *owner) loadInstalled(ctx context.Context, q store.Queries, s *record.Stack, installed *record.Revision) error {
	rows, err := q.Resources(ctx, s.ID)
	if err != nil {
		return err
	}
	o.installed = installed
	o.placed = map[string]record.Binding{}
	for _, row := range rows {
		if row.Standing == record.Live {
			o.placed[row.Path] = row.Binding
		}
		if row.Standing == record.Leftover {
			o.leftovers = append(o.leftovers, row)
		}
	}
	o.results, err = results.Find(ctx, q, s, rows)
	return err
}

// complete turns a spec that names an app into one that has its bundle.
func (s Service) complete(ctx context.Context, project, name string, mode stack.Mode, spec stack.Spec) (stack.Spec, error) {
	st := s.Stacks.Store
	own := owner{mode: mode, simulate: spec.Simulate, targets: spec.Targets}
	existing, err := Find(ctx, st.Queries, project, name)
	if refusal.NotFound.Is(err) && mode != stack.UpdateOnly {
		existing = &record.Stack{}
		err = nil
	}
	if err != nil {
		return spec, err
	}
	if number := cmp.Or(existing.Committed, existing.Latest); number > 0 {
		base, err := st.Revision(ctx, existing.ID, number)
		if err != nil {
			return spec, err
		}
		// A simulation stays one until it is given a target.
		spec.Simulate = spec.Simulate || base.Simulate && len(spec.Targets) == 0
		if existing.Committed > 0 {
			if err := own.loadInstalled(ctx, st.Queries, existing, base); err != nil {
				return spec, err
			}
		}
	}
	if spec.App.Version > 0 {
		spec.App.Name = cmp.Or(spec.App.Name, existing.App.Name)
	}
	if spec.App.Name != "" {
		app, err := st.App(ctx, project, spec.App.Name, spec.App.Version)
		if err != nil {
			return spec, err
		}
		spec.Bundle, err = st.Bundle(ctx, app.BundleID)
		if err != nil {
			return spec, err
		}
		own.app = app.AppVersion
		spec.App = app.AppVersion
		spec.Dialect = app.Dialect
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
	a.Spec, err = s.complete(ctx, request.Project, a.Stack, a.Mode, a.Spec)
	if err != nil {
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

// Destroy starts to uninstall, whatever the deployment's state. The engine keeps
// its results, unless the options say otherwise.
func (s Service) Destroy(
	ctx context.Context, request store.Request, name string, options record.DestroyOptions,
) (*record.Operation, error) {
	st := s.Stacks.Store
	if id, served, err := st.Receipt(ctx, request); err != nil {
		return nil, err
	} else if served { // check this first, since the deployment may be gone by now
		return st.Operation(ctx, request.Project, id)
	}
	found, err := Find(ctx, st.Queries, request.Project, name)
	if err != nil {
		return nil, err
	}
	return s.Stacks.Destroy(ctx, request, found.ID, options)
}
