package cloudformation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/awsspec"
	"github.com/belay-run/belay/server/internal/template/compiler"
)

// awsAdditions is what AWS's table leaves out.
var awsAdditions = template.Catalog{
	"AWS::CloudFormation::Stack":          {AttributePrefixes: []string{"Outputs."}},
	"AWS::CloudFormation::CustomResource": {AnyProperty: true, AnyAttribute: true},
	"AWS::CDK::Metadata":                  {AnyProperty: true},
}

func (p *parser) describeType(name string) *compiler.ResourceType {
	t := &compiler.ResourceType{Type: awsspec.Type{Name: name}}
	shape, inCatalog := p.catalog[name]
	addition, isAddition := awsAdditions[name]
	// The prefix test avoids unpacking AWS's table for a template that names no AWS type.
	if strings.HasPrefix(name, "AWS::") || strings.HasPrefix(name, "Alexa::") {
		if spec, ok := awsspec.Lookup(name); ok {
			t.Type = *spec
			t.Required = spec.Required()
			// A provider may add to what AWS documents, but not loosen it.
			shape.AnyProperty = false
			shape.AnyAttribute = false
			shape.Required = nil
			inCatalog = true
		}
	}
	if !inCatalog && !isAddition {
		return p.unknownType(name)
	}
	t.Extend(addition)
	t.Extend(shape)
	return t
}

// unknownType refuses a name that looks like a misspelt AWS or Belay type.
// It accepts any other, which may be a third party's.
func (p *parser) unknownType(name string) *compiler.ResourceType {
	namespace, _, _ := strings.Cut(name, ":")
	t := compiler.UncheckedType
	if namespace == "Custom" {
		return &t
	}
	hint := p.Suggest(name, func() []string {
		names := slices.Collect(maps.Keys(p.catalog))
		if template.DidYouMean(namespace, []string{"AWS", "Alexa"}) != "" || strings.HasPrefix(namespace, "AWS") {
			names = append(names, awsspec.Names()...)
		}
		return names
	})
	if hint != "" || strings.EqualFold(namespace, "AWS") || strings.EqualFold(namespace, "Belay") {
		t.Problem = fmt.Sprintf("there is no resource type %q.%s", name, hint)
	}
	return &t
}
