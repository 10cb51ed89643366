package heat

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

const maxLateCount = 10_000

// lateGroup is a ResourceGroup whose count comes from a resource, or that is a member
// of such a group or a scaling one. Its members cannot join its template's graph,
// so they are made inside it, as "g/0", "g/1", ...
type lateGroup struct {
	id            string
	count         template.Expr
	member        template.Resource
	inner         view // of a member
	indexVariable string
	removed       []string
	paces         []pace
	reserve       template.Reserve
}

func (l *lowering) lateGroup(r *template.Resource, prototype template.Resource, d definition) view {
	properties, _ := compiler.Fields(d.properties)
	if properties["count"] == nil {
		properties["count"] = compiler.Constant(value.Int(1))
	}
	g := &lateGroup{
		id: r.ID, count: compiler.Publish(l.indexed(properties["count"], d.indexes)), member: prototype,
		indexVariable: l.indexVariable(properties, d.indexes), removed: l.removed(properties, d.indexes), paces: l.paces(d),
		reserve: l.b.Env.Reserve,
	}
	g.member.Properties = template.Constant{Value: value.Map(nil)}
	g.member.Target = "" // a member inherits the group's target
	if member, ok := l.memberDefinition(properties["resource_def"], d.indexes); ok {
		member.indexes = d.indexes
		g.inner = l.lateMember(&g.member, member)
	}
	r.Type = template.ExpandedType
	r.WrittenType = d.target.written
	r.Properties = g
	r.Expand = g.expand
	return g
}

// lateMember lowers the definition of a group's members to the one resource that each is copied from.
func (l *lowering) lateMember(r *template.Resource, d definition) view {
	if d.target.Name == groupType {
		return l.lateGroup(r, *r, d)
	}
	return l.lower(r, d)
}

// Eval gives the group's properties.
func (g *lateGroup) Eval(resolver template.Resolver) (value.Value, error) {
	count, err := g.count.Eval(resolver)
	if err != nil {
		return value.Null(), err
	}
	properties, err := g.member.Properties.Eval(resolver)
	return value.Map(map[string]value.Value{"count": count, "properties": properties}), err
}

func (g *lateGroup) expand(properties value.Value) (*template.Graph, error) {
	given := properties.Get("count")
	count, ok := given.AsInt()
	switch {
	case given.IsSensitive():
		return nil, errors.New("the group's count cannot come from a secret, as its members are listed")
	case given.IsUnknown():
		return &template.Graph{Undecided: true}, nil
	case !ok || count < 0 || count > maxLateCount:
		return nil, fmt.Errorf("the group's count must be a whole number from 0 to %d, not %v", maxLateCount, given)
	}
	var members [][]*template.Resource
	var budget compiler.Budget
	for index := 0; len(members) < int(count); index++ {
		member := g.member
		member.ID = strconv.Itoa(index)
		if slices.Contains(g.removed, member.ID) {
			continue
		}
		own, err := (&rewriter{swaps: []swap{{g.indexVariable, value.String(member.ID)}}}).rewrite(properties.Get("properties"))
		if err != nil {
			return nil, err
		}
		weight := memberWeight + compiler.Weigh(own)
		if err := budget.Spend(weight); err != nil {
			return nil, err
		}
		if err := g.reserve.Add(weight); err != nil {
			return nil, err
		}
		member.Properties = template.Constant{Value: own}
		members = append(members, []*template.Resource{&member})
	}
	for _, p := range g.paces {
		p.apply(members)
	}
	return &template.Graph{Resources: slices.Concat(members...)}, nil
}

func (g *lateGroup) ref(resolver template.Resolver) (value.Value, error) { return resolver.Ref(g.id) }

func (g *lateGroup) attributes(resolver template.Resolver) (value.Value, error) {
	return collect(g, resolver, "refs", "refs_map", "removed_rsrc_list")
}

func (g *lateGroup) attribute(resolver template.Resolver, name string, path []value.Value) (value.Value, error) {
	group, err := listedMembers(resolver, g.id, g.inner)
	if group == nil {
		return value.Unknown(), err
	}
	group.removed = g.removed
	return group.attribute(resolver, name, path)
}
