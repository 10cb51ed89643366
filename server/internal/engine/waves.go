package engine

import (
	"maps"
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// sweepInWaves is a destroy's sweep. Rows with edges are all of wave 0. Rows that
// a scan found have none, so a wave orders them but a failure blocks nothing.
func (r *run) sweepInWaves(all sweeping) {
	for _, failure := range r.options.ScanFailures {
		r.fail(record.Failure{Message: "The scan is incomplete, so more may be left: " + sentence(failure)})
	}
	waves := map[int][]*record.Resource{}
	for _, row := range all.doomed {
		waves[row.Wave] = append(waves[row.Wave], row)
	}
	for _, wave := range slices.Sorted(maps.Keys(waves)) {
		all.doomed = waves[wave]
		r.sever(all.doomed)
		r.sweep(r.wanted, all)
		r.obstructed = r.obstructed || slices.ContainsFunc(all.doomed, func(row *record.Resource) bool {
			return row.Object.Mark.Keep || r.rows.Get(row.ID) != nil
		})
	}
}

// sever removes what hangs on found objects and has no mark of its own. It is
// done for a whole wave first, since objects may hold each other that way.
func (r *run) sever(rows []*record.Resource) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row *record.Resource) bool {
		return row.Wave == 0 || row.Object.Mark.Keep || record.WithinAny(row.Path, r.options.Retain)
	})
	r.walk(r.wanted, independent(len(rows), func(i int) bool {
		s, err := r.stepOn(r.wanted, rows[i])
		if err != nil {
			return false
		}
		// If this fails, the delete says what is in the way.
		if severer, ok := s.handler.(provider.Severer); ok {
			_, err = s.change(s.row, severer.Sever)
		}
		return err == nil
	}))
}
