package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/results"
)

// sweeping is a set of rows to be rid of.
type sweeping struct {
	phase  record.Phase
	doomed []*record.Resource
	retain []string
	// force turns a failure into a leftover. With outOfTime, nothing is even tried.
	force, outOfTime bool
	// despiteUsers deletes the doomed from under the objects that stay.
	despiteUsers bool
	// kept holds the IDs of the doomed that stay for the sake of results.
	kept map[string]bool
}

// withBlockingLeftovers adds the leftovers within a path that have to go before one of
// the doomed can: those that a forced destroy gave up on and that use it, and the
// jobs whose reverts were put off in a workspace that now goes.
func (r *run) withBlockingLeftovers(within string, doomed []*record.Resource) []*record.Resource {
	leftovers := r.rows.Leftovers()
	if len(leftovers) == 0 {
		return doomed
	}
	kept := r.results.Kept(slices.Concat(doomed, leftovers))
	taken := map[string]bool{}
	var deleted, blocking []*record.Resource
	for _, row := range doomed {
		taken[row.ID] = true
		if row.Standing == record.Leftover || whyRetained(row, r.options.Retain, kept) == "" {
			deleted = append(deleted, row)
		}
	}
	mayGo := func(row *record.Resource) bool {
		return record.Within(row.Path, within) && !record.WithinAny(row.Path, r.options.Retain) && !kept[row.ID]
	}
	for _, row := range deleted {
		blocking = append(blocking, results.PutOff(row, leftovers)...)
	}
	for _, row := range append(blocking, r.rows.ForcedUsers(deleted, mayGo)...) {
		if mayGo(row) && !taken[row.ID] {
			taken[row.ID] = true
			doomed = append(doomed, row)
		}
	}
	return doomed
}

// whyRetained says why a doomed object is left in place, or returns "" if it is not.
func whyRetained(row *record.Resource, listed []string, keptForResults map[string]bool) string {
	switch {
	case record.WithinAny(row.Path, listed):
		return "Retained on request."
	case row.Stage == record.Found && row.Object.Mark.Keep:
		return "It is marked to keep."
	case keptForResults[row.ID] && results.IsWorkspace(row):
		return "Kept, because a job has run in it. `belay leftover retry --delete-results` removes it."
	case keptForResults[row.ID]:
		return "Its uninstall is put off, because a revert could delete results."
	case plan.Spared(row):
		return "Retained by its policy."
	}
	return ""
}

// askedFor reports whether a leftover is part of a retry of leftovers. In any other
// operation it is tried only to free what it uses, and fails nothing by staying.
func (r *run) askedFor(row *record.Resource) bool {
	return row.Standing == record.Leftover && len(r.options.Leftovers) > 0
}

// sweep deletes each doomed object once all that use it are gone, and tries
// everything that a failure does not block.
func (r *run) sweep(ctx context.Context, s sweeping) {
	if len(s.doomed) == 0 {
		return
	}
	s.kept = r.results.Kept(s.doomed)
	// The doomed rows come first. A nest that stays has no object to keep alive,
	// so it holds its members only as long as something holds it.
	rows := slices.Clone(s.doomed)
	index := make(map[string]int, len(rows))
	for i, row := range rows {
		index[row.ID] = i
	}
	for _, row := range r.rows.Within("") {
		if _, doomed := index[row.ID]; !doomed && (row.Nest != nil || !s.despiteUsers) {
			index[row.ID] = len(rows)
			rows = append(rows, row)
		}
	}
	users := make([][]int, len(rows))
	for i, row := range rows {
		for _, id := range row.DependsOn {
			if dependency, ok := index[id]; ok {
				users[dependency] = append(users[dependency], i)
			}
		}
	}
	isObject := func(row *record.Resource) bool { return row.Nest == nil }
	r.journal.record(entry{progress: record.Progress{Total: count(s.doomed, isObject)}})

	tried := make([]bool, len(rows))
	cleared := r.walk(ctx, graph{
		after:      users,
		weightless: func(i int) bool { return i >= len(s.doomed) || !isObject(rows[i]) },
		visit: func(i int) bool {
			tried[i] = true
			return !isObject(rows[i]) || i < len(s.doomed) && r.remove(ctx, s, rows[i])
		},
	})
	var nests []*record.Resource
	for i, row := range s.doomed {
		if !isObject(row) && cleared[i] {
			nests = append(nests, row)
		}
		if blocker := slices.IndexFunc(users[i], func(user int) bool { return !cleared[user] }); !tried[i] && blocker >= 0 && ctx.Err() == nil {
			r.blocked(s, row, rows[users[i][blocker]])
		}
	}
	r.dropNests(nests, s.phase == record.Destroying)
}

// remove deletes an object or gives up on it, and reports whether it did.
func (r *run) remove(ctx context.Context, s sweeping, row *record.Resource) bool {
	var err error
	listed := record.WithinAny(row.Path, s.retain)
	why := whyRetained(row, s.retain, s.kept)
	occupant := r.occupantOf(row)
	switch {
	case occupant != nil && row.Standing == record.Leftover:
		err = fmt.Errorf("%s has yet to be uninstalled from it. Retry that leftover too, or dismiss it", occupant.Path)
	case row.Stage == record.Rejected, row.Borrowed, row.Standing == record.Leftover:
		err, s.force = r.delete(ctx, row), s.force || row.Standing == record.Leftover && !r.askedFor(row)
	case row.Guarded() && row.Standing != record.Obsolete && !listed:
		// The operation that a destroy pre-empted may have just protected it.
		err, s.force = Protected([]string{row.Path}), false
	case s.outOfTime:
		err = errors.New("the time-out came first")
	case why != "":
		err = r.retain(ctx, row, why)
	case occupant != nil:
		r.leave(row, occupant.Cause, "Not deleted, because "+occupant.Path+" has yet to be uninstalled from it.")
	default:
		err = r.delete(ctx, row)
	}
	if err != nil && s.force && !interrupted(err) {
		// Only a forced leftover is ever deleted unasked, so what was to stay must not become one.
		if row.Standing != record.Leftover && !row.Borrowed && why != "" {
			r.giveUp(row, record.Retained, err)
		} else {
			r.giveUp(row, record.Forced, err)
		}
		err = nil
	}
	if err != nil {
		failure := record.Failure{Phase: s.phase, Path: row.Path}
		// A restart's deletes cross cells, so one that fails is the whole stack's failure.
		if s.phase != record.Applying {
			failure.Cell = row.Cell
		}
		r.journal.record(setbackEntry(ctx, err, failure))
		return false
	}
	r.journal.record(entry{progress: record.Progress{Done: 1}})
	return true
}

// occupantOf returns a leftover job that could never be uninstalled if the row's
// workspace were deleted now, or nil.
func (r *run) occupantOf(row *record.Resource) *record.Resource {
	if !results.IsWorkspace(row) {
		return nil
	}
	if occupants := results.Occupants(row, r.rows.Leftovers()); len(occupants) > 0 {
		return occupants[0]
	}
	return nil
}

// blocked says on a row why it was not tried.
func (r *run) blocked(s sweeping, row, user *record.Resource) {
	note := "Not deleted, because " + user.Path + " still needs it."
	e := entry{put: []*record.Resource{row.With(func(row *record.Resource) { row.Note = note })}}
	if r.askedFor(row) {
		// What is in its way may be no failure.
		e.failures = []record.Failure{{Phase: s.phase, Path: row.Path, Message: note}}
	}
	r.journal.record(e)
}

// dropNests drops the rows of nests that nothing holds. The last row of a nest
// stays while anything in it is yet to be deleted, which keeps a cell registered.
func (r *run) dropNests(nests []*record.Resource, destroying bool) {
	if len(nests) == 0 {
		return
	}
	free := make(map[string]bool, len(nests))
	for _, row := range nests {
		free[row.ID] = true
	}
	occupied, succeeded := map[string]bool{}, map[string]bool{}
	for _, row := range r.rows.Within("") {
		if free[row.ID] {
			continue
		}
		succeeded[row.Path] = succeeded[row.Path] || row.Nest != nil
		if !destroying && row.Standing != record.Obsolete {
			continue
		}
		for path := record.Parent(row.Path); path != "" && !occupied[path]; path = record.Parent(path) {
			occupied[path] = true
		}
	}
	var e entry
	for _, row := range slices.Backward(nests) {
		switch {
		case succeeded[row.Path]:
			e.drop = append(e.drop, row.ID)
		case occupied[row.Path]:
			row = row.With(func(row *record.Resource) {
				row.Stage, row.Note = record.DeleteBroke, "Something in it has not been deleted."
			})
			e.put, e.events = append(e.put, row), append(e.events, eventOf(row, record.DeleteFailed, row.Note))
		default:
			e.drop, e.events = append(e.drop, row.ID), append(e.events, eventOf(row, record.DeleteComplete, ""))
		}
	}
	r.journal.record(e)
}

func count(rows []*record.Resource, match func(*record.Resource) bool) (n int) {
	for _, row := range rows {
		if match(row) {
			n++
		}
	}
	return n
}
