package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
)

// sweeping is a set of rows to be rid of.
type sweeping struct {
	phase  record.Phase
	doomed []*record.Resource
	retain []string
	// force turns a failure into a leftover. With outOfTime, nothing is even tried.
	force, outOfTime bool
}

// withForcedUsers adds the objects within a path that were given up on, and would
// keep one of the doomed in use. A forced destroy that is cancelled leaves such.
func (r *run) withForcedUsers(within string, doomed []*record.Resource) []*record.Resource {
	deleted := slices.DeleteFunc(slices.Clone(doomed), func(row *record.Resource) bool { return toRetain(row, r.options.Retain) })
	return append(doomed, r.rows.ForcedUsers(deleted, func(row *record.Resource) bool {
		return record.Within(row.Path, within) && !record.WithinAny(row.Path, r.options.Retain)
	})...)
}

func toRetain(row *record.Resource, listed []string) bool {
	return record.WithinAny(row.Path, listed) || row.Stage == record.Found && row.Object.Mark.Keep || plan.Spared(row)
}

// askedFor reports whether the user named this very leftover. Any other is tried
// only to free what it uses, and fails nothing by staying.
func (r *run) askedFor(row *record.Resource) bool {
	return row.Standing == record.Leftover && len(r.options.Leftovers) > 0
}

// sweep deletes each doomed object once all that use it are gone, and tries
// everything that a failure does not block.
func (r *run) sweep(ctx context.Context, s sweeping) {
	if len(s.doomed) == 0 {
		return
	}
	// The doomed rows come first. A nest that stays has no object to keep alive,
	// so it holds its members only as long as something holds it.
	rows := slices.Clone(s.doomed)
	index := make(map[string]int, len(rows))
	for i, row := range rows {
		index[row.ID] = i
	}
	for _, row := range r.rows.Within("") {
		if _, doomed := index[row.ID]; !doomed {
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
	switch {
	case row.Stage == record.Rejected, row.Borrowed, row.Standing == record.Leftover:
		err, s.force = r.delete(ctx, row), s.force || row.Standing == record.Leftover && !r.askedFor(row)
	case row.Guarded() && row.Standing != record.Obsolete && !listed:
		// The operation that a destroy pre-empted may have just protected it.
		err, s.force = Protected([]string{row.Path}), false
	case s.outOfTime:
		err = errors.New("the time-out came first")
	case listed:
		err = r.retain(ctx, row, "Retained on request.")
	case row.Stage == record.Found && row.Object.Mark.Keep:
		r.leave(row, record.Retained, "It is marked to keep.")
	case plan.Spared(row):
		err = r.retain(ctx, row, "Retained by its policy.")
	default:
		err = r.delete(ctx, row)
	}
	if err != nil && s.force && !interrupted(err) {
		// Only a forced leftover is ever deleted unasked, so what was to stay must not become one.
		if row.Standing != record.Leftover && !row.Borrowed && toRetain(row, s.retain) {
			r.giveUp(row, record.Retained, err)
		} else {
			r.giveUp(row, record.Forced, err)
		}
		err = nil
	}
	if err != nil {
		r.journal.record(setbackEntry(ctx, err, record.Failure{Phase: s.phase, Path: row.Path, Cell: row.Cell}))
		return false
	}
	r.journal.record(entry{progress: record.Progress{Done: 1}})
	return true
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
