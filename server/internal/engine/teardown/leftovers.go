package teardown

import (
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
)

// WithBlockingLeftovers adds the leftovers within a path that have to go before one of
// the doomed can: those that a forced destroy gave up on and that use it, and the
// jobs whose reverts were put off in a workspace that now goes.
func (r Remover) WithBlockingLeftovers(within string, doomed []*record.Resource) []*record.Resource {
	leftovers := r.Rows.Leftovers()
	if len(leftovers) == 0 {
		return doomed
	}
	kept := r.Results.Kept(slices.Concat(doomed, leftovers))
	taken := map[string]bool{}
	var going, blocking []*record.Resource
	for _, row := range doomed {
		taken[row.ID] = true
		// An object that waits for its occupant goes too, once that has been tried again.
		circumstances := r.circumstancesOf(row, kept)
		circumstances.Occupant = nil
		if plan.Dispose(row, circumstances).Fate == plan.Delete {
			going = append(going, row)
			blocking = append(blocking, r.Results.PutOff(row, leftovers)...)
		}
	}
	mayGo := func(row *record.Resource) bool {
		return record.Within(row.Path, within) && !record.WithinAny(row.Path, r.Retain) && !kept[row.ID]
	}
	for _, row := range append(blocking, r.Rows.ForcedUsers(going, mayGo)...) {
		if mayGo(row) && !taken[row.ID] {
			taken[row.ID] = true
			doomed = append(doomed, row)
		}
	}
	return doomed
}
