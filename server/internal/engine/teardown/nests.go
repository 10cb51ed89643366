package teardown

import (
	"slices"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/record"
)

// dropNests drops the rows of nests that nothing uses. The last row of a nest
// stays while anything in it is yet to be deleted, which keeps a cell registered.
func (r Remover) dropNests(nests []*record.Resource, destroying bool) {
	if len(nests) == 0 {
		return
	}
	unused := make(map[string]bool, len(nests))
	for _, row := range nests {
		unused[row.ID] = true
	}
	occupied := map[string]bool{}
	hasSuccessor := map[string]bool{}
	for _, row := range r.Rows.Within("") {
		if unused[row.ID] {
			continue
		}
		if row.Nest != nil {
			hasSuccessor[row.Path] = true
		}
		if !destroying && row.Standing != record.Obsolete {
			continue
		}
		for path := record.Parent(row.Path); path != "" && !occupied[path]; path = record.Parent(path) {
			occupied[path] = true
		}
	}

	var e journal.Entry
	for _, row := range slices.Backward(nests) {
		switch {
		case hasSuccessor[row.Path]:
			e.Drop = append(e.Drop, row.ID)
		case occupied[row.Path]:
			row = row.With(func(row *record.Resource) {
				row.Stage = record.DeleteBroke
				row.SetNote("Something in it has not been deleted.")
			})
			e.Put = append(e.Put, row)
			e.Events = append(e.Events, row.Event(record.DeleteFailed, row.Note))
		default:
			e.Drop = append(e.Drop, row.ID)
			e.Events = append(e.Events, row.Event(record.DeleteComplete, ""))
		}
	}
	r.Journal.Record(e)
}
