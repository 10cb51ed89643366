package cli

import (
	"fmt"
	"time"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// logProgress prints a line per event, for a file or a pipe.
type logProgress struct {
	out     *printer
	adviser adviser
	stack   string
}

func (l *logProgress) update(message *belayv1.WatchOperationResponse) {
	for _, event := range message.GetEvents() {
		subject, state := subjectOf(event, l.stack)
		if text := event.GetMessage(); text != "" {
			subject += ": " + l.adviser.advise(text, event.GetRemedies())
		}
		l.line(event.GetTime().AsTime(), state.text, subject)
	}
	_ = l.out.flush() // the error is kept, and reported at the end
}

func (l *logProgress) disconnect() {
	l.line(time.Now(), "NOTICE", "lost the connection to the server; reconnecting")
	_ = l.out.flush()
}

func (*logProgress) close() {}

func (l *logProgress) line(at time.Time, state, text string) {
	l.out.printf("%s  %s  %s\n", at.Local().Format(time.TimeOnly), fmt.Sprintf("%-18s", state), oneLine(text))
}
