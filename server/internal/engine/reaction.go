package engine

import (
	"slices"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/engine/teardown"
	"github.com/belay-run/belay/server/internal/record"
)

// A reaction is a resize or a restart that an alarm or a signal has asked for. It
// runs as an update to the revision that is already committed.

// deleteForRestart deletes the objects that a restart has doomed. The pass that
// follows finds them missing, and so makes them again.
func (r *run) deleteForRestart() {
	if r.change.Reaction == nil {
		return
	}
	isDoomed := func(id string) bool { return slices.Contains(r.change.Reaction.Restart, id) }
	doomed := r.rowsWhere("", func(row *record.Resource) bool { return isDoomed(row.ID) })
	doomed = r.remover.WithBlockingLeftovers("", doomed)
	r.remover.Remove(r.wanted, teardown.Request{Phase: record.Applying, Doomed: doomed, DespiteUsers: true})

	// Surviving rows drop their edges to the deleted ones. The pass adds edges to the replacements.
	gone := func(id string) bool { return isDoomed(id) && r.rows.Get(id) == nil }
	var e journal.Entry
	for _, row := range r.rows.Within("") {
		if slices.ContainsFunc(row.DependsOn, gone) {
			edges := slices.DeleteFunc(slices.Clone(row.DependsOn), gone)
			e.Put = append(e.Put, row.With(func(row *record.Resource) { row.DependsOn = edges }))
		}
	}
	r.journal.Record(e)
}
