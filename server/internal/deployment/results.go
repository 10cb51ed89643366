package deployment

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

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

// Sparing returns the paths that a destroy must retain for some workspaces to
// stay as they are: their own, and those of the jobs whose reverts would run in
// them. A retry of the leftovers runs those reverts, so the jobs that order
// them are retained too.
func Sparing(ctx context.Context, q store.Queries, workspaces []*record.Resource) (paths []string, err error) {
	if len(workspaces) == 0 {
		return nil, nil
	}
	rows, err := q.Resources(ctx, workspaces[0].StackID)
	if err != nil {
		return nil, err
	}
	folders := map[string]bool{}
	for _, row := range workspaces {
		folders[row.Object.ID], paths = true, append(paths, row.Path)
	}
	rows = slices.DeleteFunc(rows, func(row *record.Resource) bool { return row.Standing == record.Leftover })
	inside := func(row *record.Resource) bool {
		return row.Type == hpc.JobType && folders[hpc.JobOf(row.Object.Spec).Workspace]
	}
	owing, before, after := map[string]bool{}, map[string][]string{}, map[string][]string{}
	for _, row := range rows {
		if before[row.ID] = row.DependsOn; inside(row) && hpc.OwesRevert(row.Object) {
			owing[row.ID] = true
		}
		for _, id := range row.DependsOn {
			after[id] = append(after[id], row.ID)
		}
	}
	ancestors, descendants := reach(owing, before), reach(owing, after)
	for _, row := range rows {
		if ancestors[row.ID] && descendants[row.ID] && inside(row) {
			paths = append(paths, row.Path)
		}
	}
	return paths, nil
}

// reach returns the IDs that edges lead to from some, and those themselves.
func reach(from map[string]bool, edges map[string][]string) map[string]bool {
	reached := maps.Clone(from)
	for queue := slices.Collect(maps.Keys(from)); len(queue) > 0; queue = queue[1:] {
		for _, id := range edges[queue[0]] {
			if !reached[id] {
				reached[id], queue = true, append(queue, id)
			}
		}
	}
	return reached
}
