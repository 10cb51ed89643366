package cloudformation

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// reporter collects diagnostics. Its limits keep a generated file with the same
// mistake in every resource from costing more than a correct one.
type reporter struct {
	diagnostics      template.Diagnostics
	errors, warnings int
	compared         int  // characters of candidates, in search of near misses
	stopped          bool // further problems would be noise
}

func (r *reporter) add(d template.Diagnostic) {
	switch {
	case r.stopped || d.Warning && r.warnings == maxDiagnostics:
		return
	case d.Warning:
		r.warnings++
	case r.errors == maxDiagnostics:
		d = d.Place.Errorf("there are more than %d errors, and the rest are not shown.", maxDiagnostics)
		r.stopped = true
	default:
		r.errors++
	}
	if len(d.Message) > maxMessageBytes {
		d.Message = strings.ToValidUTF8(d.Message[:maxMessageBytes], "") + "..."
	}
	r.diagnostics = append(r.diagnostics, d)
}

// errorf reports a problem with a node's value.
func (r *reporter) errorf(n *document.Node, format string, args ...any) {
	if !r.stopped {
		r.add(n.Place().Errorf(format, args...))
	}
}

// keyErrorf reports a problem with a node's key, or with the field as a whole.
func (r *reporter) keyErrorf(n *document.Node, format string, args ...any) {
	if !r.stopped {
		r.add(n.KeyPlace().Errorf(format, args...))
	}
}

func (r *reporter) warningf(n *document.Node, format string, args ...any) {
	if r.warnings < maxDiagnostics {
		r.add(n.KeyPlace().Warningf(format, args...))
	}
}

func (r *reporter) failed() bool { return r.errors > 0 }

func (r *reporter) sorted() template.Diagnostics { return r.diagnostics.Sorted() }

// suggest is template.DidYouMean until its budget is spent. The candidates are
// a function because listing them is part of the cost.
func (r *reporter) suggest(name string, candidates func() []string) string {
	if r.stopped || r.compared > maxComparedBytes || len(name) > maxNameLength {
		return ""
	}
	names := candidates()
	r.compared += len(names) * (len(name) + 1)
	return template.DidYouMean(name, names)
}

func among(names ...string) func() []string { return func() []string { return names } }

func keysOf[V any](m map[string]V) func() []string {
	return func() []string { return slices.Collect(maps.Keys(m)) }
}

// suggestValue suggests nothing for a secret, since a near miss nearly tells it.
func (r *reporter) suggestValue(v value.Value, candidates func() []string) string {
	if v.IsSensitive() {
		return ""
	}
	return r.suggest(v.Text(), candidates)
}

// failure places an error, which may be from outside, at n.
func failure(n *document.Node, cause error) template.Diagnostic {
	d := n.Place().Errorf("%s.", strings.TrimSuffix(cause.Error(), "."))
	d.Cause = cause
	return d
}
