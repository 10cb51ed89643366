package object

import (
	"context"
	"errors"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// InterruptedNote is the note on a row whose action nobody is waiting for any more.
const InterruptedNote = "Interrupted."

// stepError is a step's error, with the state that it leaves the row in. The row is
// not recorded by the step. [FailureEntry] records it together with the failure, so
// that a crash cannot keep one without the other and have the step tried again.
type stepError struct {
	error
	row    *record.Resource
	status record.Status
}

func (e stepError) Unwrap() error { return e.error }

// failedAt returns err, with the stage and the status that it leaves a row at.
func failedAt(row *record.Resource, stage record.Stage, status record.Status, err error) error {
	return stepError{error: err, status: status, row: row.With(func(row *record.Resource) {
		row.Stage = stage
		switch {
		case stage == record.Ready:
		case !Interrupted(err):
			row.SetNote(record.Sentence(err.Error()), remedy.Of(err)...)
		case !row.UnderWay() && row.Note == "":
			row.SetNote(InterruptedNote)
		}
	})}
}

// FailureEntry returns what to record of the error of a step, or of the work that
// was to lead to one. It has no failure if that was only interrupted.
func FailureEntry(ctx context.Context, err error, failure record.Failure) (e journal.Entry) {
	failure.Message = record.Sentence(err.Error())
	problems, diagnosed := errors.AsType[template.Diagnostics](err)
	lookUpWasCutOff := diagnosed && ctx.Err() != nil
	if Interrupted(err) || lookUpWasCutOff {
		failure.Message = InterruptedNote
	} else {
		if len(problems) > 0 {
			failure.Place = problems[0].Place
		}
		failure.Remedies = remedy.Of(err)
		e.Failures = []record.Failure{failure}
		e.Progress.Failed = 1
	}

	failed, hasRow := errors.AsType[stepError](err)
	switch {
	case hasRow && len(e.Failures) == 0 && (failed.row.UnderWay() || HandingOver(ctx)):
		// The step may yet be resumed. If it is not, NoteInterrupted announces that.
		e.Put = []*record.Resource{failed.row}
	case hasRow:
		e.Put = []*record.Resource{failed.row}
		event := failed.row.Event(failed.status, failure.Message)
		event.Remedies = failure.Remedies
		e.Events = []record.Event{event}
	case len(e.Failures) > 0:
		e.Events = []record.Event{{Path: failure.Path, Message: failure.Message, Remedies: failure.Remedies}}
	}
	return e
}

// NoteInterrupted says of each action within a path that is still under way that nobody
// is waiting for it any more.
func (m *Manager) NoteInterrupted(within string) {
	var e journal.Entry
	for _, row := range m.config.Rows.Within(within) {
		if row.UnderWay() && row.Note == "" {
			row = row.With(func(row *record.Resource) { row.SetNote(InterruptedNote) })
			e.Put = append(e.Put, row)
			e.Events = append(e.Events, row.Event(row.Status(), row.Note))
		}
	}
	if len(e.Put) > 0 {
		m.config.Journal.Record(e)
	}
}
