package plan

import (
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Visitor is what a [Walk] does with each resource. The planner's forecasts what would
// happen, and the engine's makes it happen. A method that returns nil or false has
// dealt with the failure.
type Visitor interface {
	// InOrder calls visit for the resources of a scope, each after those that it depends on,
	// and with the visitor for that one. It reports whether the scope is complete.
	InOrder(scope *Scope, visit func(Visitor, *template.Resource) bool) bool
	// Resolved takes what [Scope.Resolve] gave, and returns what to go on with.
	Resolved(scope *Scope, resource *template.Resource, d *Desired, problems template.Diagnostics) *Desired
	// Object brings one object to what is desired.
	Object(d *Desired) (Outcome, bool)
	// Nest opens a nest, walks its members, and closes it.
	Nest(d *Desired) (Outcome, bool)
	// Altered returns the outputs of the object at a path, which the change of another has affected.
	Altered(by *Desired, path string, was provider.Outputs) (provider.Outputs, bool)
	// Published takes the outputs of a complete scope.
	Published(scope *Scope, outputs []record.Output, problems template.Diagnostics) bool
}

// Outcome is what a visit has made of a resource.
type Outcome struct {
	provider.Outputs
	// Forecast is set if the outputs are only those that are known beforehand.
	Forecast bool
	// Changed is set if its object is created or updated.
	Changed bool
}

// Walk takes a visitor through the resources of a scope, and returns the scope's outputs.
// A plan and the pass that applies it are both such a walk, so they evaluate the same
// expressions, in the same order, against the same earlier results.
func Walk(scope *Scope, v Visitor) (outputs []record.Output, ok bool) {
	if !v.InOrder(scope, scope.visit) {
		return nil, false
	}
	outputs, problems := scope.publish()
	return outputs, v.Published(scope, outputs, problems)
}

func (s *Scope) visit(v Visitor, resource *template.Resource) bool {
	d, problems := s.Resolve(resource)
	d = v.Resolved(s, resource, d, problems)
	var outcome Outcome
	var ok bool
	switch {
	case d == nil:
	case d.IsNest():
		outcome, ok = v.Nest(d)
	default:
		outcome, ok = v.Object(d)
	}
	if !ok {
		// A plan goes on, to report every problem at once.
		s.set(resource.ID, result{Outputs: provider.Outputs{Ref: value.Unknown()}, absent: new(value.Unknown())})
		return false
	}
	s.Set(d, outcome)
	return !outcome.Changed || s.reviseAlteredBy(v, d)
}

// reviseAlteredBy brings up to date the dependencies whose attributes change with an
// object, as an instance's address does with an association.
func (s *Scope) reviseAlteredBy(v Visitor, d *Desired) bool {
	if len(d.Type.Alters) == 0 {
		return true
	}
	for _, used := range s.Resources {
		if !slices.Contains(d.Type.Alters, used.Type) || !slices.Contains(d.Resource.DependsOn, used.ID) {
			continue
		}
		revised, _ := s.result(used.ID)
		outputs, ok := v.Altered(d, s.PathOf(used), revised.Outputs)
		if !ok {
			return false
		}
		revised.Outputs = outputs
		s.set(used.ID, revised)
	}
	return true
}

// Path returns where the nest that holds the scope is on record. The root's is "".
func (s *Scope) Path() string {
	if s.declaredPath == "" {
		return ""
	}
	return s.Source.recordedPath(s.declaredPath)
}
