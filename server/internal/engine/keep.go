package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// MarkIsStale reports whether an object's mark disagrees with its row on whether to keep it.
func MarkIsStale(types *provider.Registry, stack *record.Stack, row *record.Resource) bool {
	served, known := types.Type(row.Type)
	return known && !served.Unmarked && row.Usable() && (row.Object.Mark.Keep != toKeep(stack, row) || row.Stage == record.Updating)
}

func toKeep(stack *record.Stack, row *record.Resource) bool {
	return stack.Protected || row.Pinned || row.Protected || row.DeletionPolicy != template.Delete
}

// markProtection tells objects of a change in their protection, since a reap
// has only their marks to go by.
func (r *run) markProtection() error {
	r.restart(record.Applying)
	rows := slices.DeleteFunc(r.rows.Within(r.options.Path), func(row *record.Resource) bool { return !MarkIsStale(r.Types, r.stack, row) })
	r.walk(r.working, independent(len(rows), func(i int) bool {
		_, err := r.setKeep(r.working, rows[i], toKeep(r.stack, rows[i]))
		if err != nil && !errors.Is(err, errVanished) {
			r.journal.record(setbackEntry(r.working, err, record.Failure{Phase: record.Applying, Path: rows[i].Path}))
		}
		return err == nil
	}))
	return r.halted()
}

// setKeep changes that part of an object's mark, and returns its row as it then is.
func (r *run) setKeep(ctx context.Context, row *record.Resource, keep bool) (*record.Resource, error) {
	s, err := r.stepOn(ctx, row)
	if err != nil {
		return row, err
	}
	spec := row.Object.Spec
	spec.Mark.Keep = keep
	err = s.update(spec, func(*record.Resource) {})
	return s.row, err
}
