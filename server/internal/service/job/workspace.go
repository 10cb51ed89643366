package job

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/results"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template/value"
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
		return nil, refusal.WrongState.Errorf("workspace", row.Path,
			"the workspace %s is simulated, so it holds no files and no logs.", row.Path)
	}
	if err := target.CheckCaller(ctx, row.Binding); err != nil {
		return nil, err
	}
	session, err := s.Stacks.Targets.Connect(ctx, project, row.Binding)
	if err != nil {
		return nil, err
	}
	w := &Workspace{
		Cluster: session.Connection.(*hpc.Connection).Cluster,
		Path:    row.Object.ID,
		target:  row.Binding.Target,
		secrets: session.Secrets,
	}
	err = s.Stacks.Engine.Inspect(ctx, &record.Stack{Project: project}, nil).CheckOwnership(row)
	if provider.NotFound.Is(err) || provider.Foreign.Is(err) {
		return nil, refusal.NotFound.Errorf("workspace", row.Path,
			"the workspace %s is gone from the cluster, or no longer carries its mark.", row.Object.ID)
	}
	return w, w.Explain(err)
}

func (s Service) findWorkspace(ctx context.Context, project string, ref WorkspaceRef) (*record.Resource, error) {
	q := s.Stacks.Store.Queries
	stackIDs, location, err := ownersOf(ctx, q, project, ref)
	if err != nil {
		return nil, err
	}
	var choices []string
	var inUse, kept []*record.Resource
	for _, id := range stackIDs {
		rows, err := q.Resources(ctx, id)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if !results.IsWorkspace(row) {
				continue
			}
			choices = append(choices, row.Path+" ("+row.Object.ID+")")
			switch {
			case location != "" && row.Object.ID != location:
			case ref.LogicalID != "" && row.Path != ref.LogicalID && row.Object.ID != ref.LogicalID:
			case row.Standing == record.Leftover:
				kept = append(kept, row)
			default:
				inUse = append(inUse, row)
			}
		}
	}
	// Prefer a workspace that is in use to one that was only kept for its results.
	switch {
	case len(inUse) == 1:
		return inUse[0], nil
	case len(inUse) == 0 && len(kept) == 1:
		return kept[0], nil
	case len(choices) == 0 || location != "":
		return nil, refusal.NotFound.Errorf("workspace", "", "it has no workspace: that has been removed, or has not been made.")
	}
	return nil, refusal.Invalid.Errorf("field", "workspace.logical_id",
		"choose one of its workspaces, by logical ID or by path: %s.", strings.Join(choices, ", ")).
		With(remedy.ChooseWorkspace.Remedy())
}

// ownersOf returns the stacks that may have a workspace, destroyed ones included,
// and its path if the reference tells that.
func ownersOf(ctx context.Context, q store.Queries, project string, ref WorkspaceRef) (stackIDs []string, location string, err error) {
	name := ref.Deployment
	missing := refusal.Missing("deployment", name)
	if ref.Job != "" {
		job, err := q.Job(ctx, project, ref.Job)
		if err == nil {
			return []string{job.StackID}, job.Ref.Workspace, nil
		}
		if !refusal.NotFound.Is(err) {
			return nil, "", err
		}
		name = stackName(ref.Job) // a single job that has been removed
		missing = refusal.Missing("job", ref.Job)
	}
	stackIDs, err = q.StackIDs(ctx, project, name)
	if refusal.NotFound.Is(err) {
		err = missing
	}
	return stackIDs, "", err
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
