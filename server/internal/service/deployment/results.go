package deployment

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/state/results"
)

// reviewResults makes a plan say what the engine will do about results, and name
// each revert that it will run. It refuses a change that cannot do without a
// revert where there are results.
func (o owner) reviewResults(p *stack.Proposal, deleteResults bool) error {
	keeping := o.results
	if deleteResults {
		keeping = results.Set{}
	}
	var deleted []*record.Resource
	for _, change := range p.Changes {
		if deletes(change) {
			deleted = append(deleted, change.Existing)
		}
	}
	kept := keeping.Kept(deleted)
	for _, row := range deleted {
		for _, job := range keeping.PutOff(row, o.leftovers) {
			if !kept[row.ID] && !slices.ContainsFunc(deleted, func(other *record.Resource) bool { return other.ID == job.ID }) {
				p.Changes = append(p.Changes, plan.Removal(job))
			}
		}
	}
	slices.SortStableFunc(p.Changes, func(a, b plan.Change) int { return cmp.Compare(a.Path, b.Path) })

	var refused []string
	var folder string
	for i := range p.Changes {
		change := &p.Changes[i]
		row := change.Existing
		switch {
		case deletes(*change):
			o.describeDelete(change, kept[row.ID])
		case row == nil || change.Action == plan.Replace || change.Action == plan.Remove:
		case !results.UpdateReverts(row, provider.Spec{Properties: change.Properties}):
		case keeping.Surrounds(row):
			refused = append(refused, change.Path)
			folder = results.FolderOf(row)
		case results.OwesRevert(row):
			addNote(change, "Its revert will run, and then its bootstrap again.")
		default:
			addNote(change, "Its bootstrap will run again, and a rollback would run its new revert.")
		}
	}
	if len(refused) > 0 {
		return results.Refusal("this update needs the revert of "+strings.Join(refused, ", ")+", which", folder).By(refused...)
	}
	return nil
}

// deletes reports whether a change does away with an object, as far as the planner knows.
func deletes(change plan.Change) bool {
	return change.Existing != nil && !change.Retained && (change.Action == plan.Replace || change.Action == plan.Remove)
}

func (o owner) describeDelete(change *plan.Change, kept bool) {
	row := change.Existing
	change.Retained = kept
	switch {
	case kept && results.IsWorkspace(row):
		addNote(change, "Jobs have run in it, so it is kept, unless you agree to delete results.")
		change.Remedies = append(change.Remedies, remedy.DeleteResults.Remedy())
	case kept && results.OwesRevert(row):
		addNote(change, "Its revert is put off, since it could delete results.")
	case results.OwesRevert(row):
		addNote(change, "Its revert will run.")
	case o.results.Holds(row) && !hpc.Keeps(row.Object.Spec):
		addNote(change, "Jobs have run in it, and their results will be deleted.")
	}
}

func addNote(change *plan.Change, note string) {
	change.Note = strings.TrimSpace(change.Note + " " + note)
}
