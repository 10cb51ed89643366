package heat

import (
	"errors"
	"strconv"
	"strings"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// scalingGroup lowers the definition of the members. The plan decides which members there are.
func (l *lowering) scalingGroup(r *template.Resource, d definition) view {
	l.b.Mention(d.target.Mention)
	properties, _ := compiler.Fields(d.properties)
	g := scalingProperties{member: &template.Resource{Place: r.Place}}
	v := scalingView{id: r.ID}
	if properties["resource"] != nil {
		if member, ok := l.memberDefinition(properties["resource"], nil); ok {
			member.indexes = d.indexes
			v.inner = l.lateMember(g.member, member)
			r.Expand = g.member.Expand
			if g.member.PropertyPlaces != nil {
				r.PropertyPlaces = g.member.PropertyPlaces
			}
		}
	}
	g.written = compiler.Publish(l.indexed(compiler.Map(properties), d.indexes))
	r.Properties = g
	return v
}

// scalingProperties are a scaling group's, with its member as the model has it.
type scalingProperties struct {
	written template.Expr
	member  *template.Resource
}

func (p scalingProperties) Eval(resolver template.Resolver) (value.Value, error) {
	written, err := p.written.Eval(resolver)
	if err != nil || p.member.Properties == nil {
		return written, err
	}
	properties := written.Fields()
	member := written.Get("resource").Fields()
	member["type"] = value.String(p.member.Type)
	if p.member.WrittenType != "" {
		member["written_type"] = value.String(p.member.WrittenType)
	}
	member["properties"], err = p.member.Properties.Eval(resolver)
	properties["resource"] = value.Map(member)
	return value.Map(properties), err
}

// scalingView is an OS::Heat::AutoScalingGroup.
type scalingView struct {
	id    string
	inner view // of a member
}

func (v scalingView) ref(resolver template.Resolver) (value.Value, error) { return resolver.Ref(v.id) }

func (v scalingView) attributes(resolver template.Resolver) (value.Value, error) {
	return collect(v, resolver, "current_size", "refs", "refs_map")
}

func (v scalingView) attribute(resolver template.Resolver, name string, path []value.Value) (value.Value, error) {
	group, err := listedMembers(resolver, v.id, v.inner)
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
			items[i], err = attribute(member, resolver, path)
			if err != nil {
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
func listedMembers(resolver template.Resolver, id string, inner view) (*groupView, error) {
	members, err := resolver.Attribute(id, "members")
	if err != nil || members.IsUnknown() {
		return nil, err
	}
	group := &groupView{id: id}
	for _, member := range members.Items() {
		group.names = append(group.names, member.Get("name").Text())
		group.members = append(group.members, memberView{member, inner})
	}
	return group, nil
}

// memberView is one item of a group's attribute "members".
type memberView struct {
	member value.Value
	inner  view
}

// Ref and Attribute let a member that is a group be read through its own view.
func (v memberView) Ref(string) (value.Value, error) { return v.member.Get("ref"), nil }

func (v memberView) Attribute(_, name string) (value.Value, error) {
	return follow(v.member, []value.Value{value.String("attributes"), value.String(name)}, value.Null()), nil
}

func (v memberView) isGroup() bool {
	_, scales := v.inner.(scalingView)
	_, late := v.inner.(*lateGroup)
	return scales || late
}

func (v memberView) ref(template.Resolver) (value.Value, error) { return v.member.Get("ref"), nil }

func (v memberView) attributes(template.Resolver) (value.Value, error) {
	if v.isGroup() {
		return v.inner.attributes(v)
	}
	return v.member.Get("attributes"), nil
}

func (v memberView) attribute(_ template.Resolver, name string, path []value.Value) (value.Value, error) {
	if v.isGroup() {
		return v.inner.attribute(v, name, path)
	}
	all := v.member.Get("attributes")
	if _, found := all.Lookup(name); !found && all.Len() > 0 {
		return value.Null(), errors.New("its members have no attribute " + name + "." + template.DidYouMean(name, all.Keys()))
	}
	return follow(all, append([]value.Value{value.String(name)}, path...), value.Null()), nil
}
