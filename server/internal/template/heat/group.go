package heat

import (
	"slices"
	"strconv"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

const (
	groupType = "OS::Heat::ResourceGroup"
	// placeholderType stands for the group itself, and waits for its members.
	placeholderType = "OS::Heat::None"

	// memberWeight is the budget that one member costs. It allows somewhat over 100,000 members in one template.
	memberWeight = 4096
)

var groupShape = template.Shape{
	Properties:   []string{"count", "index_var", "removal_policies", "removal_policies_mode"},
	Required:     []string{"resource_def"},
	AnyAttribute: true,
}

// checkMember checks what is written out of a group's resource_def.
func (p *parser) checkMember(written *document.Node) {
	for _, n := range p.Branches(written) {
		if !p.Record(n, written.Key, "key", "type", "properties", "metadata") {
			continue
		}
		if settings := n.Get("metadata").Get(compiler.SettingsKey); settings != nil {
			p.KeyErrorf(settings, "Belay's settings apply to the whole group. Move them to its metadata.")
		}
		typeName := p.Require(n, "type")
		if typeName == nil || !typeName.IsScalar() {
			continue
		}
		t, kind := p.resourceType(typeName, "")
		properties := n.Get("properties")
		if properties == nil || properties.Kind == document.Null {
			p.CheckRequired(n, nil, kind)
			continue
		}
		p.CheckProperties(properties, kind)
		if t.Name == groupType {
			p.checkMember(properties.Get("resource_def"))
		}
	}
}

// group adds the members "g.0", "g.1", ... for the group g.
func (l *lowering) group(r *template.Resource, d definition) view {
	l.b.Mention(template.Mention{Name: placeholderType, Place: d.target.Place})
	prototype := template.Resource{Place: r.Place, DeletionPolicy: r.DeletionPolicy, Protected: r.Protected, Target: r.Target}
	properties, _ := compiler.Fields(d.properties)
	if _, settled := compiler.Settled(properties["count"]); properties["count"] != nil && !settled {
		return l.lateGroup(r, prototype, d)
	}
	r.Type = placeholderType
	r.WrittenType = d.target.written
	r.Target = ""
	r.Properties = template.Constant{Value: value.Map(nil)}

	g := &groupView{id: r.ID, removed: l.removed(properties, d.indexes)}
	count := l.count(properties, d.indexes)
	indexVariable := l.indexVariable(properties, d.indexes)
	member, ok := l.memberDefinition(properties["resource_def"], d.indexes)
	var lowered [][]*template.Resource
	for index := 0; ok && len(g.members) < count && l.b.Spend(l.node, memberWeight); index++ {
		name := strconv.Itoa(index)
		if _, removed := slices.BinarySearch(g.removed, name); removed {
			continue
		}
		resource := new(prototype)
		resource.ID = r.ID + "." + name
		if l.b.Resource(resource.ID) != nil {
			l.b.KeyErrorf(l.node, "a member of this group is named %q, and so is another resource. Rename that one.", resource.ID)
		}
		member.indexes = append(slices.Clip(d.indexes), swap{indexVariable, value.String(name)})
		first := len(l.members)
		g.names = append(g.names, name)
		g.members = append(g.members, l.lower(resource, member))
		l.members = append(l.members, resource)
		r.DependsOn = append(r.DependsOn, resource.ID)
		lowered = append(lowered, l.members[first:])
	}
	paces := l.paces(d)
	for _, p := range paces {
		if p.inService >= len(lowered) && len(lowered) > 0 && !l.b.Checking {
			l.b.Warningf(l.node, "min_in_service leaves no member free to change, so one changes at a time. "+
				"Raise the count to keep that many in service.")
		}
		p.apply(lowered)
	}
	return g
}

// indexed puts each group's index in place of its variable.
func (l *lowering) indexed(t compiler.Term, indexes []swap) compiler.Term {
	if len(indexes) == 0 {
		return t
	}
	return l.b.Call(l.node, func(arguments []value.Value) (value.Value, error) {
		return (&rewriter{swaps: indexes}).rewrite(arguments[0])
	}, []compiler.Term{t})
}

// setting returns a field that decides which members there are, or null.
func (l *lowering) setting(fields map[string]compiler.Term, key string, indexes []swap) value.Value {
	if fields[key] == nil {
		return value.Null()
	}
	switch v, settled := compiler.Settled(l.indexed(fields[key], indexes)); {
	case !settled:
		l.b.KeyErrorf(l.node, "the group's %s cannot depend on a resource, as the plan lists its members. Use a parameter.", key)
	case v.HasSensitive():
		l.b.KeyErrorf(l.node, "the group's %s cannot come from a secret, as the plan lists its members. "+
			"Use a parameter that is not secret.", key)
	case v.Known():
		return v
	}
	l.b.Undecided()
	return value.Unknown()
}

// count is 1 while checking, so that the definition is checked, and only once.
func (l *lowering) count(properties map[string]compiler.Term, indexes []swap) int {
	v := l.setting(properties, "count", indexes)
	count, ok := v.AsInt()
	if (!ok || count < 0) && !v.IsNull() && !v.IsUnknown() {
		l.b.ValueErrorf(l.node, "the group's count must be a whole number from 0, not %v.", v)
	}
	if !ok || l.b.Checking {
		return 1
	}
	return int(count)
}

func (l *lowering) indexVariable(properties map[string]compiler.Term, indexes []swap) string {
	v := l.setting(properties, "index_var", indexes)
	if len(v.Text()) >= 3 {
		return v.Text()
	}
	if !v.IsNull() && !v.IsUnknown() {
		l.b.ValueErrorf(l.node, "the group's index_var must have at least 3 characters, but is %v.", v)
	}
	return "%index%"
}

// removed returns the sorted names that removal_policies keeps out of the group.
func (l *lowering) removed(properties map[string]compiler.Term, indexes []swap) (names []string) {
	policies := l.setting(properties, "removal_policies", indexes)
	malformed := policies.Kind() != value.KindList && !policies.IsNull() && !policies.IsUnknown()
	for _, policy := range policies.Items() {
		list := policy.Get("resource_list")
		malformed = malformed || !isEmpty(policy) && (policy.Len() != 1 || list.Kind() != value.KindList)
		for _, name := range list.Items() {
			index, ok := name.AsInt()
			if !ok {
				l.b.ValueErrorf(l.node,
					"Belay removes a member by its number, and %v is not one. List the number in place of the ID.", name)
			}
			names = append(names, strconv.FormatInt(index, 10))
		}
	}
	if malformed {
		l.b.ValueErrorf(l.node, "removal_policies must be a list of {resource_list: [member, ...]}.")
	}
	switch mode := l.setting(properties, "removal_policies_mode", indexes); {
	case mode.IsUnknown() || mode.Text() == "update":
	case !mode.IsNull() && mode.Text() != "append":
		l.b.ValueErrorf(l.node, "removal_policies_mode must be append or update, not %v.", mode)
	case names != nil:
		l.b.Warningf(l.node, "a removed member comes back once it is no longer listed. "+
			"Keep it listed, or set removal_policies_mode to update.")
	}
	return compiler.SortedSet(names)
}

func (l *lowering) memberDefinition(t compiler.Term, indexes []swap) (d definition, ok bool) {
	fields, isMap := compiler.Fields(t)
	name := l.setting(fields, "type", indexes)
	switch v, _ := compiler.Settled(t); {
	case v.IsUnknown() || name.IsUnknown():
		l.b.Undecided()
		return d, false
	case !isMap || name.Text() == "":
		if !l.b.Failed() { // a definition that is written out has been reported already
			l.b.ValueErrorf(l.node,
				"the definition of the group's members must be a map with a type, and that cannot depend on a resource.")
		}
		return d, false
	}
	d.target, ok = l.memberType(name)
	d.properties = compiler.Map(nil)
	d.facade = map[string]compiler.Term{}
	if properties := fields["properties"]; properties != nil {
		d.properties = l.b.Properties(l.node, properties)
	}
	if metadata := fields["metadata"]; metadata != nil {
		d.facade["metadata"] = metadata
	}
	return d, ok
}

func (l *lowering) memberType(name value.Value) (target, bool) {
	if name.IsSensitive() {
		return target{}, false
	}
	t, err := l.environment.resolve(template.Mention{Name: name.Text(), Place: l.node.KeyPlace()}, "")
	if err != nil && !l.b.Failed() {
		l.b.KeyErrorf(l.node, "%v.", err)
	}
	return t, err == nil
}
