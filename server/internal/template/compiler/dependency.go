package compiler

import (
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

func (b *Binder) dependOn(id string) {
	switch {
	case b.owner == nil:
	case b.inBranch:
		b.owner.mayNeed = append(b.owner.mayNeed, id)
	default:
		b.owner.needs = append(b.owner.needs, id)
	}
}

// bindDependsOn takes an expression for a name, a list of names or no value.
func (b *Binder) bindDependsOn(e *Expr, s *Scope) {
	v := b.Settle(e, s, "a dependency")
	names := []value.Value{v}
	if v.IsNull() || v.Kind() == value.KindList {
		names = v.Items()
	}
	for _, name := range names {
		id, known := b.Name(e.Node, name, "the name of a dependency")
		if !known {
			continue
		}
		switch resource := b.FindResource(e.Node, id); {
		case resource == nil:
		case !b.Checking && b.presence(resource) == No:
			b.Warningf(e.Node, "%s is not created, because its condition is false, so nothing waits for it.", id)
		default:
			b.dependOn(id)
		}
	}
}

// order sorts the resources, or reports why they cannot be.
func (b *Binder) order(resources []*template.Resource) []*template.Resource {
	ordered, possible := template.Order(resources)
	if possible == nil {
		return ordered
	}
	// Two branches that are never taken together can appear to close a cycle. So only
	// a cycle among the unconditional dependencies is an error.
	var unconditional []*template.Resource
	for _, d := range b.resources.all {
		unconditional = append(unconditional, &template.Resource{ID: d.name, DependsOn: SortedSet(d.state.needs)})
	}
	_, certain := template.Order(unconditional)
	for _, cycle := range certain {
		b.KeyErrorf(b.resources.byName[cycle[0]].node,
			"resources depend on each other: %s. Remove one of these references, or move it to a resource of its own.", cycle)
	}
	if certain == nil && b.Checking {
		for _, cycle := range possible {
			b.Warningf(b.resources.byName[cycle[0]].node,
				"resources depend on each other if the conditions allow it: %s. Make sure that they never do.", cycle)
		}
	}
	b.undecided = true
	return nil
}
