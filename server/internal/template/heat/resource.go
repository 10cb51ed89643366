package heat

import (
	"maps"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

const (
	stackType        = "AWS::CloudFormation::Stack"
	scalingGroupType = "OS::Heat::AutoScalingGroup"
)

func (p *parser) resource(n *document.Node) *compiler.Resource {
	r := &compiler.Resource{Kind: &compiler.UncheckedType, Place: n.KeyPlace()}
	if strings.Contains(n.Key, "/") {
		p.KeyErrorf(n, "%q cannot be a name for a resource. Leave out the slash.", n.Key)
	}
	keys := p.withCondition("type", "properties", "metadata", "depends_on", "deletion_policy", "update_policy", "description")
	if p.version >= newton {
		keys = append(keys, "external_id")
	}
	if !p.Record(n, "a resource", "key", keys...) {
		return r
	}
	d := &declared{parser: p, node: n, externalID: p.Expr(n.Get("external_id"))}
	if typeName := p.Require(n, p.spell("type")); typeName != nil {
		d.target, r.Kind = p.resourceType(typeName, n.Key)
		r.TypeName = d.target.Mention
	}
	for _, dependency := range compiler.OneOrMany(p.get(n, "depends_on")) {
		r.DependsOn = append(r.DependsOn, p.Expr(dependency))
	}
	if d.externalID != nil {
		if r.DependsOn != nil || d.target.isTemplate || d.target.Name == groupType {
			p.Errorf(d.externalID.Node, "an external resource is one object that exists already, "+
				"so it cannot be a template or a group, or have depends_on.")
		}
		r.Kind = new(*r.Kind)
		r.Kind.Required = nil
	}
	p.Properties(r, n, p.get(n, "properties"))
	switch d.target.Name {
	case groupType:
		p.checkMember(p.get(n, "properties").Get("resource_def"))
	case scalingGroupType:
		p.checkMember(p.get(n, "properties").Get("resource"))
	}
	r.Condition = p.condition(p.get(n, "condition"))
	r.DeletionPolicy = p.Expr(p.get(n, "deletion_policy"))
	r.UpdatePolicy = p.Expr(p.get(n, "update_policy"))
	r.Metadata = p.Metadata(p.get(n, "metadata"))
	if d.target.Name == groupType {
		d.updatePolicy = r.UpdatePolicy
		r.UpdatePolicy = nil
	} else if d.target.isTemplate {
		// These are for the template to read, and mean nothing to the stack it becomes.
		d.metadata = p.Expr(p.get(n, "metadata"))
		d.updatePolicy = r.UpdatePolicy
		r.UpdatePolicy = nil
	}
	r.Lower = d.lower
	return r
}

// resourceType resolves the type that n names for the resource id.
func (p *parser) resourceType(n *document.Node, id string) (target, *compiler.ResourceType) {
	if p.Text(n) == "" {
		return target{}, p.ResourceType(n)
	}
	if p.Nested {
		id = "" // an environment names only the stack's own resources
	}
	t, err := p.environment.resolve(template.Mention{Name: n.Text, Place: n.Place()}, id)
	if err != nil {
		p.Errorf(n, "%v.", err)
	}
	if err != nil || t.isTemplate {
		return t, &compiler.UncheckedType
	}
	if _, known := p.shape(t.Name); !known {
		// Only a warning, as Heat has far more types than the catalog.
		if hint := p.Suggest(t.Name, compiler.KeysOf(p.Catalog)); hint != "" {
			p.Warningf(n, "Belay does not know the type %q.%s", t.Name, hint)
		}
	}
	return t, p.NamedType(t.Name)
}

func (p *parser) shape(typeName string) (template.Shape, bool) {
	if typeName == groupType {
		return groupShape, true
	}
	shape, ok := p.Catalog[typeName]
	return shape, ok
}

// describeType uses only the catalog and not AWS's table, because Heat's types differ from AWS's of the same names.
func (p *parser) describeType(name string) *compiler.ResourceType {
	shape, ok := p.shape(name)
	if !ok {
		return &compiler.UncheckedType
	}
	t := &compiler.ResourceType{}
	t.Name = name
	t.Extend(shape)
	return t
}

// declared is what lowering a resource needs of its declaration.
type declared struct {
	*parser
	node                               *document.Node
	target                             target
	externalID, metadata, updatePolicy *compiler.Expr
}

func (d *declared) lower(b *compiler.Binder, r *template.Resource, properties compiler.Term) compiler.Lowered {
	if d.externalID != nil {
		var known bool
		r.ExternalID, known = b.SettleName(d.externalID, nil, "external_id")
		if known && r.ExternalID == "" {
			b.ValueErrorf(d.externalID.Node, "external_id is empty. Give the ID of an object, or remove it to create one.")
		}
	}
	facade := map[string]compiler.Term{}
	for key, e := range map[string]*compiler.Expr{"metadata": d.metadata, "update_policy": d.updatePolicy} {
		if e != nil {
			facade[key] = b.Bind(e, nil)
		}
	}
	l := &lowering{declared: d, b: b}
	v := l.lower(r, definition{target: d.target, properties: properties, facade: facade})
	return compiler.Lowered{View: v, Members: l.members}
}

// lowering is one declaration being turned into resources of the model.
type lowering struct {
	*declared
	b       *compiler.Binder
	members []*template.Resource
}

// definition is a resource, or a member of a group, as Heat sees it.
type definition struct {
	target     target
	properties compiler.Term // a map
	facade     map[string]compiler.Term
	// indexes are those of the groups around it, outermost first.
	indexes []swap
}

func (l *lowering) lower(r *template.Resource, d definition) view {
	r.Type = d.target.Name
	if d.target.written != r.Type {
		r.WrittenType = d.target.written
	}
	switch {
	case d.target.isTemplate:
		return l.nest(r, d)
	case d.target.Name == groupType:
		return l.group(r, d)
	case d.target.Name == scalingGroupType:
		return l.scalingGroup(r, d)
	}
	l.b.Mention(d.target.Mention)
	r.Properties = compiler.Publish(l.indexed(d.properties, d.indexes))
	return plainView{r.ID, l.Catalog[r.Type].Attributes}
}

// nest makes a nested stack of a resource whose type is a template.
func (l *lowering) nest(r *template.Resource, d definition) view {
	r.Properties = compiler.Publish(l.nestProperties(r, d))
	return nestedView{r.ID}
}

func (l *lowering) nestProperties(r *template.Resource, d definition) compiler.Term {
	arguments, _ := compiler.Fields(d.properties)
	for name, argument := range arguments {
		arguments[name] = l.indexed(argument, d.indexes)
	}
	facade := maps.Clone(d.facade)
	if r.DeletionPolicy != template.Delete {
		facade["deletion_policy"] = compiler.Constant(value.String(string(r.DeletionPolicy)))
	}
	if len(facade) > 0 {
		arguments[facadeParameter] = compiler.Map(facade)
	}
	r.Type = stackType
	r.WrittenType = d.target.written
	// The path is relative to the file that has it, which may be an environment.
	r.PropertyPlaces = template.Places{}.With("TemplateURL", d.target.Place)
	l.b.Mention(template.Mention{Name: stackType, Place: d.target.Place})
	l.b.Include(d.target.Mention)
	return compiler.Map(map[string]compiler.Term{
		"TemplateURL": compiler.Constant(value.String(d.target.Name)), "Parameters": compiler.Map(arguments),
	})
}
