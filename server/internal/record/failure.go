package record

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/template"
)

// Failure is a cause. A step that was only interrupted is none.
type Failure struct {
	Phase    Phase           `json:"phase"`
	Path     string          `json:"path,omitempty"`
	Message  string          `json:"message"`
	Place    template.Place  `json:"place,omitzero"`
	Remedies []remedy.Remedy `json:"remedies,omitempty"`
	// Cell is the path of the cell that it is confined to, if any.
	Cell string `json:"cell,omitempty"`
	// Cancel marks the user's own request to stop.
	Cancel bool `json:"cancel,omitempty"`
}

func (f Failure) String() string { return Warning{Path: f.Path, Message: f.Message}.String() }

// SortedFailures returns a copy in an order that does not depend on timing.
func SortedFailures(failures []Failure) []Failure {
	phases := []Phase{Applying, RollingBack, CleaningUp, Destroying}
	return slices.SortedFunc(slices.Values(failures), func(a, b Failure) int {
		return cmp.Or(cmp.Compare(slices.Index(phases, a.Phase), slices.Index(phases, b.Phase)),
			cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
	})
}

// Warning is no failure, and yet something that the user has to be told.
type Warning struct {
	Path     string          `json:"path,omitempty"`
	Message  string          `json:"message"`
	Remedies []remedy.Remedy `json:"remedies,omitempty"`
}

func (w Warning) String() string {
	if w.Path == "" {
		return w.Message
	}
	return w.Path + ": " + w.Message
}

// maxWarnings bounds those that an operation holds. Its events have them all.
const maxWarnings = 1000

// Warn adds a warning. It returns the event that announces it, or none for a repeat.
func (o *Operation) Warn(warning Warning) []Event {
	repeats := func(other Warning) bool { return other.Path == warning.Path && other.Message == warning.Message }
	if slices.ContainsFunc(o.Warnings, repeats) {
		return nil
	}
	if len(o.Warnings) < maxWarnings {
		// Copies of an operation share the list, so it must not grow in place.
		o.Warnings = append(slices.Clip(o.Warnings), warning)
	}
	return []Event{o.Stamp(Event{Path: warning.Path, Message: warning.Message, Remedies: warning.Remedies, Warning: true})}
}

// Sentence ends a message with a full stop, and makes it valid text for the record.
func Sentence(text string) string {
	text = strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD")
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

// SortedWarnings returns a copy in an order that does not depend on timing.
func SortedWarnings(warnings []Warning) []Warning {
	return slices.SortedFunc(slices.Values(warnings), func(a, b Warning) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
	})
}
