package cloudformation

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// resource is a parsed declaration. An expression is nil if it was not written.
type resource struct {
	typeName       template.Mention
	kind           *resourceType
	place          template.Place
	propertyPlaces map[string]template.Place

	condition, properties               *expr
	dependsOn                           []*expr
	deletionPolicy, updateReplacePolicy *expr
	creationPolicy, updatePolicy        *expr
	metadata
}

type resourceState struct {
	present answer
	// needs are the resources it depends on, and mayNeed those it does only if
	// a branch is taken that is not yet decided.
	needs, mayNeed []string
}

type declaredResource = declaration[*resource, resourceState]

func (p *parser) resource(n *document.Node) *resource {
	r := &resource{kind: &uncheckedType, place: n.KeyPlace()}
	if !p.record(n, "a resource", "key", "Type", "Properties", "Condition", "DependsOn", "Metadata",
		"DeletionPolicy", "UpdateReplacePolicy", "CreationPolicy", "UpdatePolicy", "Version", "Description") {
		return r
	}
	if typeName := p.require(n, "Type"); typeName != nil {
		r.typeName, r.kind = template.Mention{Name: p.text(typeName), Place: typeName.Place()}, p.resourceType(typeName)
	}
	p.properties(r, n)
	r.condition = p.expr(n.Get("Condition"))
	for _, dependency := range oneOrMany(n.Get("DependsOn")) {
		r.dependsOn = append(r.dependsOn, p.expr(dependency))
	}
	r.deletionPolicy, r.updateReplacePolicy = p.expr(n.Get("DeletionPolicy")), p.expr(n.Get("UpdateReplacePolicy"))
	r.creationPolicy = p.policyBlock(n.Get("CreationPolicy"), "ResourceSignal", "AutoScalingCreationPolicy", "StartFleet")
	r.updatePolicy = p.policyBlock(n.Get("UpdatePolicy"), updatePolicyKeys...)
	r.metadata = p.metadata(n.Get("Metadata"))
	if version := n.Get("Version"); version != nil {
		p.warningf(version, "a resource's Version has no effect. Remove it.")
	}
	return r
}

func (p *parser) properties(r *resource, declared *document.Node) {
	n := declared.Get("Properties")
	if n == nil || n.Kind == value.KindNull {
		p.checkRequired(declared, nil, r.kind)
		return
	}
	p.checkProperties(n, r.kind)
	p.section = inProperties
	r.properties = p.exprResolving(n, true)
	p.section = elsewhere

	r.propertyPlaces = make(map[string]template.Place, len(n.Children))
	for _, properties := range branches(n) {
		for _, property := range properties.Children {
			r.propertyPlaces[property.Key] = property.KeyPlace()
		}
		if r.kind.templateProperty != "" {
			p.include(properties.Get(r.kind.templateProperty))
		}
	}
}

func (p *parser) include(n *document.Node) {
	for _, name := range branches(n) {
		if name.Kind == value.KindString && !p.usesIdentifier(name.Text) && !strings.Contains(name.Text, dynamicOpening) {
			p.includes = append(p.includes, template.Mention{Name: name.Text, Place: name.Place()})
		}
	}
}

// branches returns what is written out in n, looking through Fn::If and leaving
// out other functions.
func branches(n *document.Node) []*document.Node {
	switch field := functionField(n); {
	case n == nil:
		return nil
	case field == nil:
		return []*document.Node{n}
	case field.Key == "Fn::If" && field.Kind == value.KindList && len(field.Children) == 3:
		return append(branches(field.Children[1]), branches(field.Children[2])...)
	}
	return nil
}

func (b *binder) presence(d *declaredResource) answer {
	if d.state.present == unasked {
		d.state.present = maybe // should its condition refer back to it
		outer := b.position
		b.position = position{}
		d.state.present = b.holds(d.body.condition, d.scope)
		b.position = outer
	}
	return d.state.present
}

func (b *binder) bindResources() []*template.Resource {
	var resources []*template.Resource
	for _, d := range b.resources.all {
		if _, taken := b.parameters[d.name]; taken && d.name != "" {
			b.keyErrorf(d.node, "a parameter is also named %q, so a Ref could mean either. Rename one.", d.name)
		}
		if present := b.presence(d); present == yes || b.checking {
			b.position = position{owner: &d.state, tentative: present != yes}
			resources = append(resources, b.bindResource(d))
			b.position = position{}
		}
	}
	return b.order(resources)
}

func (b *binder) bindResource(d *declaredResource) *template.Resource {
	r, s := d.body, d.scope
	bound := &template.Resource{
		ID: d.name, Type: r.typeName.Name, Place: r.place, PropertyPlaces: r.propertyPlaces,
		Properties:     b.bindProperties(r.properties, s),
		CreationPolicy: b.bindPolicyBlock(r.creationPolicy, s),
		UpdatePolicy:   b.bindPolicyBlock(r.updatePolicy, s),
	}
	if s != nil {
		bound.Place.Path = "Resources." + d.name
	}
	bound.DeletionPolicy = b.policy(r.deletionPolicy, s, defaultDeletionPolicy(bound), deletionPolicies)
	bound.UpdateReplacePolicy = b.policy(r.updateReplacePolicy, s, template.Delete, replacePolicies)
	b.bindMetadata(bound, r.metadata, s)
	for _, dependency := range r.dependsOn {
		b.bindDependsOn(dependency, s)
	}
	bound.DependsOn = sortedSet(slices.Concat(d.state.needs, d.state.mayNeed))
	return bound
}

func (b *binder) bindProperties(e *expr, s *scope) template.Expr {
	if e != nil {
		t := b.bind(e, s)
		v, isSettled := settled(t)
		switch _, isMap := t.(mapTerm); {
		case isMap || v.Kind() == value.KindMap:
			return publish(t)
		case v.IsUnknown():
			b.undecided = true
		case !isSettled:
			b.errorf(e.node, "which properties a resource has cannot depend on another resource. Write them as a map.")
		case t != noValue:
			b.valueErrorf(e.node, "%v.", mustBe("Properties", "a map", v))
		}
	}
	return template.Constant{Value: value.Map(nil)}
}

func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
