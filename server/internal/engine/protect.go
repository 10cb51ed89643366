package engine

import (
	"errors"

	"github.com/belay-run/belay/server/internal/engine/object"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// MarkIsStale reports whether an object's mark disagrees with its row on whether to keep it.
func MarkIsStale(types *provider.Registry, stack *record.Stack, row *record.Resource) bool {
	served, known := types.Type(row.Type)
	if !known || served.Unmarked || !row.Usable() {
		return false
	}
	return row.Object.Mark.Keep != toKeep(stack, row) || row.Stage == record.Updating
}

func toKeep(stack *record.Stack, row *record.Resource) bool {
	return stack.Protected || row.ProtectedByUser || row.Protected || row.DeletionPolicy != template.Delete
}

// markProtection tells objects of a change in their protection, since a reap
// has only their marks to go by.
func (r *run) markProtection(options record.MarkOptions) error {
	r.forgetFailuresOf(record.Applying)
	rows := r.rowsWhere(options.Path, func(row *record.Resource) bool { return MarkIsStale(r.Types, r.stack, row) })
	r.walker.Each(r.working, len(rows), func(i int) {
		step, err := r.objects.Open(r.working, rows[i])
		if err == nil {
			err = step.SetKeep(toKeep(r.stack, rows[i]))
		}
		if err != nil && !errors.Is(err, object.ErrVanished) {
			r.journal.Record(object.FailureEntry(r.working, err, record.Failure{Phase: record.Applying, Path: rows[i].Path}))
		}
	})
	return r.halted()
}
