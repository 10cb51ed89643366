package engine

import (
	"context"
	"errors"
	"strings"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

const interruptedNote = "Interrupted."

// setback is a step's error, with the state that it leaves the row in. The row
// is recorded together with the failure, so that a crash cannot keep one without
// the other and have the step tried again.
type setback struct {
	error
	row    *record.Resource
	status record.Status
}

func (s setback) Unwrap() error { return s.error }

func (s *step) setback(stage record.Stage, status record.Status, err error) error {
	return setback{error: err, status: status, row: s.row.With(func(row *record.Resource) {
		row.Stage = stage
		switch {
		case stage == record.Ready:
		case !interrupted(err):
			row.Note = sentence(err.Error())
		case !row.UnderWay() && row.Note == "":
			row.Note = interruptedNote
		}
	})}
}

// setbackEntry returns what to record of an error. It has no failure if the
// step was only interrupted.
func setbackEntry(ctx context.Context, err error, failure record.Failure) (e entry) {
	failure.Message = sentence(err.Error())
	problems, diagnosed := errors.AsType[template.Diagnostics](err)
	if interrupted(err) || diagnosed && ctx.Err() != nil { // a look-up may have been cut off
		failure.Message = interruptedNote
	} else {
		if diagnosed && len(problems) > 0 {
			failure.Place = problems[0].Place
		}
		e.failures, e.progress.Failed = []record.Failure{failure}, 1
	}
	left, ok := errors.AsType[setback](err)
	switch {
	case ok && len(e.failures) == 0 && (left.row.UnderWay() || handingOver(ctx)):
		e.put = []*record.Resource{left.row} // it may yet be resumed; see abandon
	case ok:
		e.put, e.events = []*record.Resource{left.row}, []record.Event{eventOf(left.row, left.status, failure.Message)}
	case len(e.failures) > 0:
		e.events = []record.Event{{Path: failure.Path, Message: failure.Message}}
	}
	return e
}

// abandon says of each action within a path that is still under way that nobody
// is waiting for it any more.
func (r *run) abandon(within string) {
	var e entry
	for _, row := range r.rows.Within(within) {
		if row.UnderWay() && row.Note == "" {
			row = row.With(func(row *record.Resource) { row.Note = interruptedNote })
			e.put, e.events = append(e.put, row), append(e.events, eventOf(row, row.Status(), row.Note))
		}
	}
	if len(e.put) > 0 {
		r.journal.record(e)
	}
}

// sentence ends a message with a full stop, and makes it valid text.
func sentence(text string) string {
	text = strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD")
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}
