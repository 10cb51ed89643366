// Package results says which of a stack's objects hold what its jobs have made.
//
// Once a job has run in a workspace, deleting the workspace or running a revert in it can
// destroy results. The planner and the engine both ask this package, so every way of deleting
// keeps the same objects, unless the user has said otherwise.
package results

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/server/internal/platform/reach"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template"
)

// Set is the workspaces in which a job may have run. The zero Set is empty.
type Set struct{ folders map[string]bool }

// Find returns the workspaces with results among a stack's rows, leftovers included.
// It goes by the record, so it needs no connection.
func Find(ctx context.Context, q store.Queries, stack *record.Stack, rows []*record.Resource) (Set, error) {
	if stack.Role == "" {
		return Set{}, nil // only deployments and single jobs run anything
	}
	found := Set{folders: map[string]bool{}}
	unused := map[string]bool{}
	for _, row := range rows {
		switch {
		case !IsWorkspace(row) || row.Binding.Kind == provider.Simulated:
		case stack.PredatesRestore(row.ID):
			found.folders[row.Object.ID] = true // a job may have run since the backup
		case row.Standing == record.Leftover && stack.Role == record.RoleJob:
			found.folders[row.Object.ID] = true // the job's own record went with its stack
		default:
			unused[row.Object.ID] = true
		}
	}
	for page := (store.Page{Limit: 1000}); len(unused) > 0; {
		jobs, err := q.ListJobs(ctx, store.JobFilter{Project: stack.Project, StackID: stack.ID}, page)
		if err != nil || len(jobs) == 0 {
			return found, err
		}
		for _, job := range jobs {
			if unused[job.Ref.Workspace] && mayHaveRun(job) {
				found.folders[job.Ref.Workspace] = true
				delete(unused, job.Ref.Workspace)
			}
			page.After.ID = job.ID
		}
	}
	return found, nil
}

func mayHaveRun(job *record.Job) bool {
	beingSubmitted := job.Ref.Token != "" && !job.Status.State.Final()
	return job.Status.Accepted || job.Attempt > 1 || beingSubmitted
}

// IsWorkspace reports whether a row is that of a workspace which has been made.
func IsWorkspace(row *record.Resource) bool {
	return row.Type == hpc.WorkspaceType && row.Object.ID != ""
}

// OwesRevert reports whether a row is that of a job whose delete may run a script.
func OwesRevert(row *record.Resource) bool { return isJob(row) && hpc.OwesRevert(row.Object) }

func isJob(row *record.Resource) bool { return row.Type == hpc.JobType && row.Object.ID != "" }

// FolderOf returns the path of a workspace, or of the one that a job is installed in.
func FolderOf(row *record.Resource) string {
	if row.Type == hpc.JobType {
		return hpc.JobOf(row.Object.Spec).Workspace
	}
	return row.Object.ID
}

// Holds reports whether a row is that of a workspace with results.
func (s Set) Holds(row *record.Resource) bool { return IsWorkspace(row) && s.folders[row.Object.ID] }

// Surrounds reports whether a row is that of a job in a workspace with results.
func (s Set) Surrounds(row *record.Resource) bool {
	return len(s.folders) > 0 && isJob(row) && s.folders[FolderOf(row)]
}

// Kept returns the IDs of the rows, among those to be deleted, that must stay for the results to
// stay: the workspaces, and the jobs whose reverts would run in them. A job between two such
// jobs stays too, so that the reverts still run in order later.
func (s Set) Kept(deleted []*record.Resource) map[string]bool {
	if len(s.folders) == 0 {
		return nil
	}
	var owing []string
	uses, usedBy := map[string][]string{}, map[string][]string{}
	for _, row := range deleted {
		if s.Surrounds(row) && OwesRevert(row) {
			owing = append(owing, row.ID)
		}
		uses[row.ID] = row.DependsOn
		for _, id := range row.DependsOn {
			usedBy[id] = append(usedBy[id], row.ID)
		}
	}
	ancestors := reach.Set(owing, uses)
	descendants := reach.Set(owing, usedBy)
	kept := map[string]bool{}
	for _, row := range deleted {
		if s.Holds(row) || s.Surrounds(row) && ancestors[row.ID] && descendants[row.ID] {
			kept[row.ID] = true
		}
	}
	return kept
}

// WhyKept tells a user why a row that [Set.Kept] has named stays.
func (Set) WhyKept(row *record.Resource) (string, []remedy.Remedy) {
	if IsWorkspace(row) {
		return "Kept, because a job has run in it. To remove it, retry the leftover and agree to delete results.",
			[]remedy.Remedy{remedy.DeleteKeptResults.Remedy()}
	}
	return "Its uninstall is put off, because a revert could delete results.", nil
}

// UpdateReverts reports whether updating a row in place, or undoing that, may run a revert.
func UpdateReverts(row *record.Resource, next provider.Spec) bool {
	updating := row.Object
	updating.Earlier = append(slices.Clone(row.Object.Earlier), row.Object.Spec)
	updating.Spec = next
	return isJob(row) && hpc.Reinstalls(updating) && (hpc.OwesRevert(updating) || !next.Properties.Get("Revert").Known())
}

// CheckUpdate refuses an update that would run a revert among results.
func (s Set) CheckUpdate(row *record.Resource, next provider.Spec) error {
	if s.Surrounds(row) && UpdateReverts(row, next) {
		return remedy.Attach(errors.New("this change runs a revert in a workspace with results, which the plan did not show. "+
			"Agree to delete results to allow that"),
			remedy.DeleteResults.Remedy())
	}
	return nil
}

// CanBeOccupied implements teardown.Results.
func (Set) CanBeOccupied(row *record.Resource) bool { return IsWorkspace(row) }

// Occupants returns the leftover jobs that have yet to be uninstalled from a
// workspace. Their records are in it, so without it their reverts could never run.
func (Set) Occupants(workspace *record.Resource, leftovers []*record.Resource) []*record.Resource {
	return leftoverJobsIn(workspace, leftovers, OwesRevert)
}

// PutOff returns the leftover jobs that are uninstalled along with a workspace: all
// that are in it, but for those that a policy retains or that are someone else's.
func (Set) PutOff(workspace *record.Resource, leftovers []*record.Resource) []*record.Resource {
	return leftoverJobsIn(workspace, leftovers, func(job *record.Resource) bool { return job.DeletionPolicy == template.Delete })
}

// leftoverJobsIn returns the leftover jobs in a workspace: all that were
// forced, and the retained ones for which counts is true.
func leftoverJobsIn(workspace *record.Resource, leftovers []*record.Resource, counts func(*record.Resource) bool) []*record.Resource {
	if !IsWorkspace(workspace) {
		return nil
	}
	var jobs []*record.Resource
	for _, row := range leftovers {
		unfinished := row.Cause == record.Forced || row.Cause == record.Retained && counts(row)
		if unfinished && isJob(row) && FolderOf(row) == workspace.Object.ID {
			jobs = append(jobs, row)
		}
	}
	return jobs
}

// Refusal turns down an action that could destroy the results in a folder. Clients
// tell it by its subject's kind, and may ask the user and try again.
func Refusal(action, folder string) *refusal.Error {
	return refusal.Protected.Errorf("results", folder,
		"%s could destroy the results of the jobs that have run in %s. Download them first, then agree to delete them.", action, folder).
		With(remedy.DeleteResults.Remedy())
}
