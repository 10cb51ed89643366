package heat

import (
	"errors"
	"strconv"
	"strings"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/value"
)

// scalingGroup lowers the definition of the members. Which there are is for the plan to say.
func (l *lowering) scalingGroup(r *template.Resource, d definition) view {
	l.b.Mention(d.target.Mention)
	properties, _ := compiler.Fields(d.properties)
	fields, _ := compiler.Fields(properties["resource"])
	if properties["resource"] != nil {
		if member, ok := l.memberDefinition(properties["resource"], nil); ok {
			prototype := &template.Resource{Type: member.target.Name}
			fields["properties"] = member.properties
			if member.target.isTemplate {
				fields["properties"] = l.nestProperties(prototype, member)
				r.PropertyPlaces = prototype.PropertyPlaces
			} else {
				l.b.Mention(member.target.Mention)
			}
			fields["type"] = compiler.Constant(value.String(prototype.Type))
			if member.target.written != prototype.Type {
				fields["written_type"] = compiler.Constant(value.String(member.target.written))
			}
			properties["resource"] = compiler.Map(fields)
		}
	}
	r.Properties = compiler.Publish(l.indexed(compiler.Map(properties), d.indexes))
	return scalingView{r.ID}
}

// scalingView is an OS::Heat::AutoScalingGroup.
type scalingView struct{ id string }

func (v scalingView) ref(resolver template.Resolver) (value.Value, error) { return resolver.Ref(v.id) }

func (v scalingView) attributes(resolver template.Resolver) (value.Value, error) {
	return collect(v, resolver, "current_size", "refs", "refs_map")
}

func (v scalingView) attribute(resolver template.Resolver, name string, path []value.Value) (value.Value, error) {
	group, err := listedMembers(resolver, v.id)
	if group == nil {
		return value.Unknown(), err
	}
	switch {
	case name == "current_size":
		return value.Int(int64(len(group.members))), nil
	case name == "outputs":
		return group.attribute(resolver, "attributes", path)
	case name == "outputs_list" && len(path) == 0:
		return value.Null(), errors.New(`"outputs_list" needs the name of an attribute after it`)
	case name == "outputs_list":
		items := make([]value.Value, len(group.members))
		for i, member := range group.members {
			if items[i], err = attribute(member, resolver, path); err != nil {
				return value.Null(), err
			}
		}
		return value.List(items...), nil
	case strings.HasPrefix(name, "resource."):
		// The number counts the members that there are now, from 0. Any may go in a resize.
		number, _, _ := strings.Cut(strings.TrimPrefix(name, "resource."), ".")
		if n, err := strconv.Atoi(number); err == nil && n >= len(group.members) {
			return value.Null(), nil
		}
		for i := range group.names {
			group.names[i] = strconv.Itoa(i)
		}
	}
	return group.attribute(resolver, name, path)
}

// listedMembers reads a group's attribute "members". It returns nil if that is not known.
func listedMembers(resolver template.Resolver, id string) (*groupView, error) {
	members, err := resolver.Attribute(id, "members")
	if err != nil || members.IsUnknown() {
		return nil, err
	}
	group := &groupView{id: id}
	for _, member := range members.Items() {
		group.names, group.members = append(group.names, member.Get("name").Text()), append(group.members, memberView{member})
	}
	return group, nil
}

// memberView is one item of a group's attribute "members".
type memberView struct{ member value.Value }

func (v memberView) ref(template.Resolver) (value.Value, error) { return v.member.Get("ref"), nil }

func (v memberView) attributes(template.Resolver) (value.Value, error) {
	return v.member.Get("attributes"), nil
}

func (v memberView) attribute(_ template.Resolver, name string, path []value.Value) (value.Value, error) {
	all := v.member.Get("attributes")
	if _, found := all.Lookup(name); !found && all.Len() > 0 {
		return value.Null(), errors.New("its members have no attribute " + name + "." + template.DidYouMean(name, all.Keys()))
	}
	return follow(all, append([]value.Value{value.String(name)}, path...), value.Null()), nil
}
