package job

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/deployment"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/refusal"
	"github.com/belay-run/belay/server/internal/scheduler"
	"github.com/belay-run/belay/server/internal/target"
	"github.com/belay-run/belay/server/internal/value"
)

// WorkspaceRef names a workspace by a job that runs in it, or by its deployment.
type WorkspaceRef struct{ Job, Deployment, LogicalID string }

// Workspace is one that is open for the caller, and still carries its mark.
type Workspace struct {
	*scheduler.Cluster
	Path string

	target  string
	secrets []string
}

// Workspace opens a workspace.
func (s Service) Workspace(ctx context.Context, project string, ref WorkspaceRef) (*Workspace, error) {
	row, err := s.findWorkspace(ctx, project, ref)
	if err != nil {
		return nil, err
	}
	if row.Binding.Kind == provider.Simulated {
		return nil, refusal.WrongState.Errorf("workspace", row.Path, "the workspace %s is simulated, so it holds no files and no logs.", row.Path)
	}
	if err := target.CheckCaller(ctx, row.Binding); err != nil {
		return nil, err
	}
	session, err := s.Stacks.Targets.Connect(ctx, project, row.Binding)
	if err != nil {
		return nil, err
	}
	w := &Workspace{Cluster: session.Connection.(*hpc.Connection).Cluster, Path: row.Object.ID, target: row.Binding.Target, secrets: session.Secrets}
	state, err := session.Handler(row.Type).Read(ctx, row.Object)
	if provider.NotFound.Is(err) || provider.Foreign.Is(err) || err == nil && !state.Mark.SameObject(row.Object.Mark) {
		return nil, refusal.NotFound.Errorf("workspace", row.Path, "the workspace %s is gone from the cluster, or no longer carries its mark.", row.Object.ID)
	}
	return w, w.Explain(err)
}

func (s Service) findWorkspace(ctx context.Context, project string, ref WorkspaceRef) (*record.Resource, error) {
	q := s.Stacks.Store.Queries
	var stackID, location string
	if ref.Job != "" {
		job, err := q.Job(ctx, project, ref.Job)
		if err != nil {
			return nil, err
		}
		stackID, location = job.StackID, job.Ref.Workspace
	} else {
		found, err := deployment.Find(ctx, q, project, ref.Deployment)
		if err != nil {
			return nil, err
		}
		stackID = found.ID
	}
	rows, err := deployment.Workspaces(ctx, q, stackID)
	if err != nil {
		return nil, err
	}
	var names []string
	rows = slices.DeleteFunc(rows, func(row *record.Resource) bool {
		names = append(names, row.Path)
		return location != "" && row.Object.ID != location || ref.LogicalID != "" && row.Path != ref.LogicalID
	})
	switch {
	case len(rows) == 1:
		return rows[0], nil
	case len(names) == 0 || location != "":
		return nil, refusal.NotFound.Errorf("workspace", "", "it has no workspace: that has been removed, or has not been made.")
	}
	return nil, refusal.Invalid.Errorf("field", "workspace.logical_id", "choose one of its workspaces with --workspace: %s.", strings.Join(names, ", "))
}

// Explain turns what went wrong on the cluster into a refusal.
func (w *Workspace) Explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	said := value.Redact(err.Error(), w.secrets)
	if _, ok := errors.AsType[*scheduler.CommandError](err); ok || errors.Is(err, fs.ErrPermission) {
		return refusal.Invalid.Errorf("file", "", "%s.", said)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return refusal.NotFound.Errorf("file", "", "%s.", said)
	}
	return refusal.TargetUnusable.Errorf("target", w.target, "on the target %q: %s.", w.target, said)
}
