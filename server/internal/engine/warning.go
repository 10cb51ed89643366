package engine

import (
	"slices"

	"github.com/belay-run/belay/server/internal/record"
)

// maxWarnings bounds those that an operation holds. Its events have them all.
const maxWarnings = 1000

// warn tells the user of something that is no failure. An empty path means the stack.
func (r *run) warn(path, message string) {
	r.journal.record(entry{warnings: []record.Warning{{Path: path, Message: message}}})
}

// warn is run.warn inside a transition.
func (t *transition) warn(warning record.Warning) error {
	return t.AddEvents(t.ctx, t.stack.ID, addWarning(&t.op, warning)...)
}

// addWarning returns the event that announces a warning, or none for a repeat.
func addWarning(op *record.Operation, warning record.Warning) []record.Event {
	if slices.Contains(op.Warnings, warning) {
		return nil
	}
	if len(op.Warnings) < maxWarnings {
		// Copies of an operation share the list, so it must not grow in place.
		op.Warnings = append(slices.Clip(op.Warnings), warning)
	}
	return []record.Event{op.Stamp(record.Event{Path: warning.Path, Message: warning.Message, Warning: true})}
}
