package cloudformation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/awsspec"
	"github.com/belay-run/belay/server/internal/template/document"
)

// resourceType is what is known of a type, from AWS's table or the catalog.
type resourceType struct {
	awsspec.Type
	required                  []string
	anyProperty, anyAttribute bool
	templateProperty          string
	// problem is why the name is no type, to be reported at each use.
	problem string
}

var uncheckedType = resourceType{anyProperty: true, anyAttribute: true}

// awsAdditions is what AWS's table leaves out.
var awsAdditions = template.Catalog{
	"AWS::CloudFormation::Stack":          {AttributePrefixes: []string{"Outputs."}},
	"AWS::CloudFormation::CustomResource": {AnyProperty: true, AnyAttribute: true},
	"AWS::CDK::Metadata":                  {AnyProperty: true},
}

func (p *parser) resourceType(n *document.Node) *resourceType {
	if n.Text == "" {
		if len(n.Children) == 0 { // or the caller has reported it
			p.errorf(n, "the type is empty. Name one, such as AWS::S3::Bucket.")
		}
		return &uncheckedType
	}
	t := p.types[n.Text]
	if t == nil {
		t = p.describeType(n.Text)
		p.types[n.Text] = t
	}
	if t.problem != "" {
		p.errorf(n, "%s", t.problem)
	}
	return t
}

func (p *parser) describeType(name string) *resourceType {
	t := &resourceType{Type: awsspec.Type{Name: name}}
	shape, inCatalog := p.catalog[name]
	addition, isAddition := awsAdditions[name]
	// The table is left packed until a template names one of its namespaces.
	if strings.HasPrefix(name, "AWS::") || strings.HasPrefix(name, "Alexa::") {
		if spec, ok := awsspec.Lookup(name); ok {
			t.Type, t.required = *spec, spec.Required()
			// A provider may add to what AWS documents, but not loosen it.
			shape.AnyProperty, shape.AnyAttribute, shape.Required = false, false, nil
			inCatalog = true
		}
	}
	if !inCatalog && !isAddition {
		return p.unknownType(name)
	}
	t.extend(addition)
	t.extend(shape)
	return t
}

func (t *resourceType) extend(shape template.Shape) {
	properties := map[string]awsspec.Property{}
	for _, name := range slices.Concat(shape.Properties, shape.Required) {
		properties[name] = awsspec.Property{}
	}
	if t.templateProperty = shape.TemplateProperty; t.templateProperty != "" {
		properties[t.templateProperty] = awsspec.Property{}
		t.required = append(t.required, t.templateProperty)
	}
	maps.Copy(properties, t.Properties)
	t.Properties = properties
	t.required = sortedSet(slices.Concat(t.required, shape.Required))
	t.Attributes = sortedSet(slices.Concat(t.Attributes, shape.Attributes))
	t.AttributePrefixes = sortedSet(slices.Concat(t.AttributePrefixes, shape.AttributePrefixes))
	t.anyProperty, t.anyAttribute = t.anyProperty || shape.AnyProperty, t.anyAttribute || shape.AnyAttribute
}

// unknownType lets through what may be someone else's type.
func (p *parser) unknownType(name string) *resourceType {
	namespace, _, _ := strings.Cut(name, ":")
	t := uncheckedType
	if namespace == "Custom" {
		return &t
	}
	hint := p.suggest(name, func() []string {
		names := slices.Collect(maps.Keys(p.catalog))
		if template.DidYouMean(namespace, []string{"AWS", "Alexa"}) != "" || strings.HasPrefix(namespace, "AWS") {
			names = append(names, awsspec.Names()...)
		}
		return names
	})
	if hint != "" || strings.EqualFold(namespace, "AWS") || strings.EqualFold(namespace, "Belay") {
		t.problem = fmt.Sprintf("there is no resource type %q.%s", name, hint)
	}
	return &t
}

func (b *binder) checkAttribute(n *document.Node, t *resourceType, name string) {
	if t.anyAttribute || t.HasAttribute(name) {
		return
	}
	hint := b.suggest(name, func() []string {
		names := slices.Clone(t.Attributes)
		if _, rest, dotted := strings.Cut(name, "."); dotted {
			for _, prefix := range t.AttributePrefixes {
				names = append(names, prefix+rest)
			}
		}
		return names
	})
	if hint == "" {
		names := slices.Clone(t.Attributes)
		for _, prefix := range t.AttributePrefixes {
			names = append(names, prefix+"*")
		}
		if hint = " It has " + strings.Join(names, ", ") + "."; len(names) == 0 {
			hint = " It has none; use Ref."
		}
	}
	b.errorf(n, "%s has no attribute %q.%s", t.Name, name, hint)
}
