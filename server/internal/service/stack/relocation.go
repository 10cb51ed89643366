package stack

import (
	"fmt"
	"maps"
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/record"
)

// checkRelocation refuses to move objects to another account or region unless the
// user has said so. A mistyped target would otherwise delete all that the stack has.
// Clusters are exempt, since what a move leaves on one is kept as results.
func (p *Proposal) checkRelocation(rows []*record.Resource, spec Spec) error {
	if spec.AllowMove {
		return nil
	}
	destination := map[string]record.Binding{} // by the ID of the row that it replaces
	for _, change := range p.Changes {
		if change.Action == plan.Replace && change.Binding.Kind == change.Existing.Binding.Kind {
			destination[change.Existing.ID] = change.Binding
		}
	}
	bound := slices.Collect(maps.Values(p.revision.Targets))
	var paths []string
	var origin record.Binding
	for _, row := range rows {
		inUse := row.Standing == record.Live || row.Standing == record.Provisional
		if !inUse || !row.MayHoldData() || row.Binding.Target == "" || hpc.IsCluster(row.Binding.Kind) {
			continue
		}
		next, replaced := destination[row.ID]
		if replaced && !next.SameAccount(row.Binding) || !slices.ContainsFunc(bound, row.Binding.SameAccount) {
			paths = append(paths, row.Path)
			origin = row.Binding
		}
	}
	if len(paths) == 0 {
		return nil
	}
	what := paths[0]
	if len(paths) > 1 {
		what += fmt.Sprintf(" and %d more", len(paths)-1)
	}
	return refusal.WrongState.Errorf("stack", p.stack.Name,
		"this would move %s out of %s (the target %s): the objects there are given up, and new ones start empty. "+
			"If that is meant, allow the move. For a second copy, give the stack another name.",
		what, origin.Account, origin.Target).
		With(remedy.AllowMove.Remedy()).By(paths...)
}
