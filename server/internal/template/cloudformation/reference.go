package cloudformation

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/fact"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// pseudoParameters maps each to the fact behind it, if there is one.
var pseudoParameters = map[string]fact.Kind{
	"AWS::AccountId": fact.Account, "AWS::Partition": fact.Partition, "AWS::Region": fact.Region,
	"AWS::URLSuffix": fact.URLSuffix,
	"AWS::NoValue":   "", "AWS::NotificationARNs": "", "AWS::StackId": "", "AWS::StackName": "",
}

func (p *parser) ref(n *document.Node) binding {
	operand := p.operand(n)
	return func(b *binder, s *scope) term {
		name, known := b.settleName(operand, s, "the name in a Ref")
		if !known {
			return unknown
		}
		t, declared := b.ref(n, name, s)
		if !declared {
			b.errorf(n, "there is no parameter or resource %q.%s", name, b.suggestRef(name, s))
		}
		return t
	}
}

// ref gives an unknown for a name that is not declared, and the caller reports it.
func (b *binder) ref(n *document.Node, name string, s *scope) (t term, declared bool) {
	if item, ok := s.lookup(name); ok {
		return b.produce(n, item), true
	}
	if argument, ok := b.parameters[name]; ok {
		return b.produce(n, argument), true
	}
	if resource := b.resources.byName[name]; resource != nil {
		return b.refer(n, resource, ""), true
	}
	if _, ok := pseudoParameters[name]; ok {
		return b.pseudoParameter(n, name), true
	}
	return unknown, b.resources.mayHave(b, n, name)
}

func (b *binder) pseudoParameter(n *document.Node, name string) term {
	switch name {
	case "AWS::NoValue":
		return noValue
	case "AWS::NotificationARNs":
		return &constant{value.List()}
	case "AWS::StackId":
		return &constant{b.env.StackID}
	case "AWS::StackName":
		if b.checking {
			return unknown
		}
		return &constant{value.String(b.env.StackName)}
	}
	return b.produce(n, b.lookUp(n, fact.Query{Kind: pseudoParameters[name]}, false))
}

func (b *binder) suggestRef(name string, s *scope, more ...string) string {
	return b.suggest(name, func() []string {
		names := slices.AppendSeq(more, maps.Keys(b.parameters))
		names = slices.AppendSeq(names, maps.Keys(b.resources.byName))
		for ; s != nil; s = s.outer {
			names = append(names, s.identifier)
		}
		return slices.AppendSeq(names, maps.Keys(pseudoParameters))
	})
}

// getAtt takes "Resource.Attribute", or a list of parts to be joined by dots.
func (p *parser) getAtt(n *document.Node) binding {
	var parts []*expr
	switch {
	case n.Kind != value.KindList:
		parts = []*expr{p.operand(n)}
	case p.takes(n, 1, math.MaxInt, "[resource, attribute]"):
		parts = p.operands(n)
	default:
		return invalid
	}
	return func(b *binder, s *scope) term {
		names, complete := make([]string, len(parts)), true
		for i, part := range parts {
			var known bool
			names[i], known = b.settleName(part, s, "a name in Fn::GetAtt")
			complete = complete && known
		}
		if !complete {
			// The attribute is not known, but the resource can be checked.
			if id, _, _ := strings.Cut(names[0], "."); id != "" {
				b.findResource(n, id)
			}
			return unknown
		}
		return b.attribute(n, strings.Join(names, "."))
	}
}

func (b *binder) attribute(n *document.Node, dotted string) term {
	id, name, _ := strings.Cut(dotted, ".")
	resource := b.findResource(n, id)
	switch {
	case resource == nil:
		return unknown
	case name == "":
		b.errorf(n, "no attribute of %s is named. Write %s.Attribute, or use Ref.", id, id)
		return unknown
	}
	b.checkAttribute(n, resource.body.kind, name)
	return b.refer(n, resource, name)
}

// findResource returns nil, and reports why if that is an error.
func (b *binder) findResource(n *document.Node, id string) *declaredResource {
	resource := b.resources.byName[id]
	if resource != nil || b.resources.mayHave(b, n, id) {
		return resource
	}
	if _, ok := b.parameters[id]; ok {
		b.errorf(n, "%q is a parameter, but this needs a resource. Use Ref to read a parameter.", id)
	} else {
		b.errorf(n, "there is no resource %q.%s", id, b.suggest(id, keysOf(b.resources.byName)))
	}
	return nil
}

func (b *binder) refer(n *document.Node, resource *declaredResource, attribute string) term {
	if !b.checking && b.presence(resource) == no {
		b.valueErrorf(n, "%s is not created, because its condition is false. Put this in a Fn::If on the same condition.", resource.name)
		return unknown
	}
	b.dependOn(resource.name)
	return &resourceTerm{n, resource.name, attribute}
}
