package compiler

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Reporter collects diagnostics. Its limits keep a generated file with the same
// mistake in every resource from costing more than a correct one.
type Reporter struct {
	diagnostics      template.Diagnostics
	Errors, warnings int
	compared         int  // characters of candidates, in search of near misses
	stopped          bool // further problems would be noise
}

// Add reports a problem that has its place.
func (r *Reporter) Add(d template.Diagnostic) {
	switch {
	case r.stopped || d.Warning && r.warnings == maxDiagnostics:
		return
	case d.Warning:
		r.warnings++
	case r.Errors == maxDiagnostics:
		d = d.Place.Errorf("there are more than %d errors, and the rest are not shown.", maxDiagnostics)
		r.stopped = true
	default:
		r.Errors++
	}
	if len(d.Message) > maxMessageBytes {
		d.Message = strings.ToValidUTF8(d.Message[:maxMessageBytes], "") + "..."
	}
	r.diagnostics = append(r.diagnostics, d)
}

// Errorf reports a problem with a node's value.
func (r *Reporter) Errorf(n *document.Node, format string, args ...any) {
	if !r.stopped {
		r.Add(n.Place().Errorf(format, args...))
	}
}

// KeyErrorf reports a problem with a node's key, or with the field as a whole.
func (r *Reporter) KeyErrorf(n *document.Node, format string, args ...any) {
	if !r.stopped {
		r.Add(n.KeyPlace().Errorf(format, args...))
	}
}

// Warningf reports a field that is allowed, but probably not what was meant.
func (r *Reporter) Warningf(n *document.Node, format string, args ...any) {
	if r.warnings < maxDiagnostics {
		r.Add(n.KeyPlace().Warningf(format, args...))
	}
}

// Failed reports whether there has been an error.
func (r *Reporter) Failed() bool { return r.Errors > 0 }

// Sorted returns the problems in the order of their places.
func (r *Reporter) Sorted() template.Diagnostics { return r.diagnostics.Sorted() }

// Suggest is template.DidYouMean until its budget is spent. The candidates are
// a function because listing them is part of the cost.
func (r *Reporter) Suggest(name string, candidates func() []string) string {
	if r.stopped || r.compared > maxComparedBytes || len(name) > maxNameLength {
		return ""
	}
	names := candidates()
	r.compared += len(names) * (len(name) + 1)
	return template.DidYouMean(name, names)
}

// Among offers names to Suggest.
func Among(names ...string) func() []string { return func() []string { return names } }

// KeysOf offers a map's keys to Suggest.
func KeysOf[V any](m map[string]V) func() []string {
	return func() []string { return slices.Collect(maps.Keys(m)) }
}

// suggestValue suggests nothing for a secret, since a near miss nearly tells it.
func (r *Reporter) suggestValue(v value.Value, candidates func() []string) string {
	if v.IsSensitive() {
		return ""
	}
	return r.Suggest(v.Text(), candidates)
}

// failure places an error, which may be from outside, at n.
func failure(n *document.Node, cause error) template.Diagnostic {
	d := n.Place().Errorf("%s.", strings.TrimSuffix(cause.Error(), "."))
	d.Cause = cause
	return d
}
