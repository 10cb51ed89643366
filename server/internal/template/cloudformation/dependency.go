package cloudformation

import (
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/value"
)

func (b *binder) dependOn(id string) {
	switch {
	case b.owner == nil:
	case b.inBranch:
		b.owner.mayNeed = append(b.owner.mayNeed, id)
	default:
		b.owner.needs = append(b.owner.needs, id)
	}
}

// bindDependsOn takes an expression for a name, a list of names or no value.
func (b *binder) bindDependsOn(e *expr, s *scope) {
	v := b.settle(e, s, "DependsOn")
	names := []value.Value{v}
	if v.IsNull() || v.Kind() == value.KindList {
		names = v.Items()
	}
	for _, name := range names {
		id, known := b.name(e.node, name, "a name in DependsOn")
		if !known {
			continue
		}
		switch resource := b.findResource(e.node, id); {
		case resource == nil:
		case !b.checking && b.presence(resource) == no:
			b.warningf(e.node, "%s is not created, because its condition is false, so nothing waits for it.", id)
		default:
			b.dependOn(id)
		}
	}
}

// order sorts the resources, or reports why they cannot be.
func (b *binder) order(resources []*template.Resource) []*template.Resource {
	ordered, possible := template.Order(resources)
	if possible == nil {
		return ordered
	}
	// Branches that are never taken together can close a cycle that never is.
	var firm []*template.Resource
	for _, d := range b.resources.all {
		firm = append(firm, &template.Resource{ID: d.name, DependsOn: sortedSet(d.state.needs)})
	}
	_, certain := template.Order(firm)
	for _, cycle := range certain {
		b.keyErrorf(b.resources.byName[cycle[0]].node,
			"resources depend on each other: %s. Remove one of these references, or move it to a resource of its own.", cycle)
	}
	if certain == nil && b.checking {
		for _, cycle := range possible {
			b.warningf(b.resources.byName[cycle[0]].node,
				"resources depend on each other if the conditions allow it: %s. Make sure that they never do.", cycle)
		}
	}
	b.undecided = true
	return nil
}
