package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
)

// destroy deletes every object from its row alone. It opens no revision, so no
// template, parameter or attribute can stand in its way.
func (r *run) destroy() error {
	r.restart(record.Destroying)
	r.recordLatecomers()
	doomed := r.withBlockingLeftovers("", r.rows.Within(""))
	all := sweeping{phase: record.Destroying, doomed: doomed, retain: r.options.Retain, force: r.options.Force}
	r.sweepInWaves(all)
	if err := r.halted(); err != nil {
		return err
	}
	if all.force && errors.Is(context.Cause(r.wanted), errTimedOut) {
		all.doomed, all.outOfTime = r.rows.Within(""), true
		r.sweep(r.working, all)
	}
	remaining := r.rows.Within("")
	for _, row := range remaining {
		if plan.RegistersDeletedCell(row, r.rows) {
			r.journal.record(entry{put: []*record.Resource{plan.WithoutDeletedCells(row, r.rows)}})
		}
	}
	if len(remaining) > 0 && !r.failIfStopped(context.Cause(r.wanted)) && len(r.journal.operation().Failures) == 0 {
		// A stack is never reported gone while it has a row.
		r.fail(record.Failure{Path: remaining[0].Path, Message: "It could not be deleted. " + remaining[0].Note})
	}
	return r.halted()
}

// retryLeftovers tries again to delete objects that were given up on.
func (r *run) retryLeftovers() error {
	r.restart(record.CleaningUp)
	named := slices.DeleteFunc(r.rows.Leftovers(), func(row *record.Resource) bool { return !slices.Contains(r.options.Leftovers, row.ID) })
	r.sweep(r.working, sweeping{phase: record.CleaningUp, doomed: r.withBlockingLeftovers("", named)})
	return r.halted()
}
