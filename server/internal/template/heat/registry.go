package heat

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
)

// registry is the resource_registry of the environments.
type registry struct {
	types aliases
	// resources holds the aliases for resources whose names match a pattern.
	resources map[string]aliases
}

// aliases leads from a type, or a prefix that ends in *, to a type or a template.
type aliases map[string]template.Mention

func newRegistry(onAWS bool) registry {
	r := registry{resources: map[string]aliases{}, types: aliases{
		"OS::Quantum*":          {Name: "OS::Neutron*"},
		"OS::Ceilometer::Alarm": {Name: "OS::Aodh::Alarm"},
		"OS::Metering::Alarm":   {Name: "OS::Aodh::Alarm"},
	}}
	if !onAWS {
		r.types.addAWSNamed()
	}
	return r
}

func (p *parser) addRegistry(r *registry, section *document.Node) {
	base := p.Text(section.Get("base_url"))
	for _, n := range p.Fields(section) {
		switch n.Key {
		case "base_url":
		case "resources":
			for _, resource := range p.Fields(n) {
				p.addResourceAliases(r, resource, base)
			}
		default:
			p.addAlias(r.types, n, base)
		}
	}
}

func (p *parser) addResourceAliases(r *registry, resource *document.Node, base string) {
	if r.resources[resource.Key] == nil {
		r.resources[resource.Key] = aliases{}
	}
	for _, n := range p.Fields(resource) {
		switch {
		case n.Key == "hooks" || n.Key == "restricted_actions":
			p.KeyErrorf(n, "Belay does not support %s. Review the plan before it runs, or set Protect in the resource's metadata.", n.Key)
		case n.Kind == document.Map:
			p.KeyErrorf(n, "Belay maps types by name only for the stack's own resources. "+
				"Give the nested resource a type of its own, and map that.")
		default:
			p.addAlias(r.resources[resource.Key], n, base)
		}
	}
}

// addAlias records one entry of a resource_registry. A null entry removes the alias.
func (p *parser) addAlias(all aliases, n *document.Node, base string) {
	name := p.Text(n)
	if base != "" && namesTemplate(name) && !strings.Contains(name, "://") {
		name = strings.TrimSuffix(base, "/") + "/" + name
	}
	all[n.Key] = template.Mention{Name: name, Place: n.Place()}
	if name == "" {
		delete(all, n.Key)
	}
}

func namesTemplate(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".template", ".json"}, path.Ext(name)) || strings.Contains(name, "://")
}

// target is what a type's name stands for: a provider's type, or a template.
type target struct {
	template.Mention
	written    string
	isTemplate bool
}

// maxAliases bounds a chain of aliases, which may be a loop.
const maxAliases = 100

// resolve follows the aliases of the type of the resource id, which may be empty.
func (r *registry) resolve(written template.Mention, id string) (target, error) {
	current := written
	for range maxAliases {
		next, aliased := r.alias(current.Name, id)
		if !aliased {
			return target{Mention: current, written: written.Name, isTemplate: namesTemplate(current.Name)}, nil
		}
		current = next
		if !namesTemplate(current.Name) {
			current.Place = written.Place
		}
	}
	return target{}, fmt.Errorf("the resource_registry maps %s in a loop. Remove one of its entries", written.Name)
}

func (r *registry) alias(typeName, id string) (template.Mention, bool) {
	if id != "" {
		// The resource's own name comes before any pattern.
		for _, pattern := range append([]string{id}, slices.Sorted(maps.Keys(r.resources))...) {
			if matches, _ := path.Match(pattern, id); matches || pattern == id {
				if next, ok := r.resources[pattern].find(typeName); ok {
					return next, true
				}
			}
		}
	}
	return r.types.find(typeName)
}

// find prefers the whole name, and then the longest prefix.
func (all aliases) find(typeName string) (template.Mention, bool) {
	if next, ok := all[typeName]; ok {
		return next, next.Name != typeName
	}
	for end := min(len(typeName), 255); end >= 0 && !namesTemplate(typeName); end-- {
		if next, ok := all[typeName[:end]+"*"]; ok {
			if prefix, open := strings.CutSuffix(next.Name, "*"); open {
				next.Name = prefix + typeName[end:]
			}
			return next, next.Name != typeName
		}
	}
	return template.Mention{}, false
}
