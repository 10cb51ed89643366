package plan

import (
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Freeze gives the named properties the values that a row has, so that it is not
// replaced. If none is named, it freezes them all.
func (d *Desired) Freeze(row *record.Resource, names ...string) {
	d.Outdated = true
	if len(names) == 0 {
		d.Spec.Properties = row.Object.Properties
		return
	}
	fields := d.Spec.Properties.Fields()
	for _, name := range names {
		fields[name] = row.Object.Properties.Get(name)
		if fields[name].IsNull() {
			delete(fields, name)
		}
	}
	d.Spec.Properties = value.Map(fields)
}

// ResolveAs is Resolve with the properties that a row has. It returns nil if those will not do either.
func (s *Scope) ResolveAs(resource *template.Resource, row *record.Resource) *Desired {
	frozen := *resource
	frozen.Properties = template.Constant{Value: row.Object.Properties}
	d, _ := s.Resolve(&frozen)
	if d != nil {
		d.Outdated = true
	}
	return d
}
