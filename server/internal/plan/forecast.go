package plan

import (
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// forecast tells the scope what is known of an object's outputs once the plan is applied.
func (p *planner) forecast(scope *Scope, d *Desired, decision Decision, diff provider.Diff) {
	known := diff.Outputs
	if decision.Step == Keep {
		known = decision.Row.Outputs
	}
	switch exists := decision.Step == Keep || decision.Step == Update; {
	case exists && p.altered[d.Path]:
		scope.forecast(d.Resource.ID, d.Type.Stable(known))
	case decision.Step == Keep:
		scope.Set(d, known)
	default:
		scope.forecast(d.Resource.ID, known)
	}
}

// Alters returns the resources of the scope whose attributes change when d is
// made or changed, as an instance's address does with an association.
func (s *Scope) Alters(d *Desired) (altered []*template.Resource) {
	if len(d.Type.Alters) == 0 {
		return nil
	}
	for _, resource := range s.Resources {
		if slices.Contains(d.Type.Alters, resource.Type) && slices.Contains(d.Resource.DependsOn, resource.ID) {
			altered = append(altered, resource)
		}
	}
	return altered
}

// AlteredByDelete returns the live rows whose attributes change when an object is deleted.
func (r *Rows) AlteredByDelete(row *record.Resource) (altered []*record.Resource) {
	served, known := r.types.Type(row.Type)
	if !known || len(served.Alters) == 0 {
		return nil
	}
	for _, id := range row.DependsOn {
		used := r.Get(id)
		if used != nil && used.Standing == record.Live && slices.Contains(served.Alters, used.Type) {
			altered = append(altered, used)
		}
	}
	return altered
}

func (p *planner) noteAltered(scope *Scope, d *Desired) {
	for _, resource := range scope.Alters(d) {
		// Of an object that is yet to be made, nothing is known anyway.
		if path := scope.PathOf(resource); len(p.rows.At(path)) > 0 {
			p.altered[path] = true
		}
	}
}

func (p *planner) noteAlteredByDeletes() {
	for _, row := range p.doomed {
		for _, used := range p.rows.AlteredByDelete(row) {
			p.altered[used.Path] = true
		}
	}
}
