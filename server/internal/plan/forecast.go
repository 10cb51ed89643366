package plan

import (
	"maps"
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// forecast tells the scope what is known of an object's outputs once the plan is applied.
func (p *planner) forecast(scope *Scope, d *Desired, decision Decision) {
	switch {
	case decision.Step == Create || decision.Step == Resume:
		scope.forecast(d.Resource.ID, predicted(d))
	case p.altered[d.Path]:
		known := afterUpdate(d, decision.Row)
		maps.DeleteFunc(known.Attributes, func(name string, _ value.Value) bool { return d.Type.Attributes[name].Volatile })
		scope.forecast(d.Resource.ID, known)
	case decision.Step == Keep:
		scope.Set(d, decision.Row.Outputs)
	default:
		scope.forecast(d.Resource.ID, afterUpdate(d, decision.Row))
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

func predicted(d *Desired) provider.Outputs {
	if d.Type.Predict == nil {
		return provider.Outputs{}
	}
	return d.Type.Predict(d.Spec.Properties)
}

// afterUpdate returns what is known of an object once it has changed in place.
func afterUpdate(d *Desired, row *record.Resource) provider.Outputs {
	prediction := predicted(d)
	known := provider.Outputs{Ref: row.Outputs.Ref, Attributes: map[string]value.Value{}}
	if !prediction.Ref.IsNull() {
		known.Ref = prediction.Ref
	}
	same := row.Stage == record.Ready && row.Object.Properties.Equal(d.Spec.Properties)
	if d.Type.Freeform && !same {
		return prediction
	}
	for name, attribute := range row.Outputs.Attributes {
		if same || !d.Type.Attributes[name].Volatile {
			known.Attributes[name] = attribute
		}
	}
	maps.Copy(known.Attributes, prediction.Attributes)
	return known
}
