package heat

import (
	"encoding/base64"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

// region is what Heat's AWS::Region always is.
const region = "ap-southeast-1"

func (l language) pseudoParameters() []string {
	if l.hot() {
		return []string{"OS::stack_name", "OS::stack_id", "OS::project_id"}
	}
	return []string{"AWS::StackName", "AWS::StackId", "AWS::Region"}
}

// parameterValue returns the value of a parameter or a pseudo parameter, and whether there is one of that name.
func (l language) parameterValue(b *compiler.Binder, n *document.Node, name string) (value.Value, bool) {
	if argument, ok := b.Parameters[name]; ok || !slices.Contains(l.pseudoParameters(), name) {
		return argument, ok
	}
	switch name {
	case "OS::stack_name", "AWS::StackName":
		return b.StackName(), true
	case "OS::stack_id", "AWS::StackId":
		return b.Env.StackID, true
	case "OS::project_id":
		return b.LookUp(n, fact.Query{Kind: ProjectFact}, false), true
	}
	return value.String(region), true
}

func (l language) parameterNames(b *compiler.Binder) []string {
	return slices.AppendSeq(l.pseudoParameters(), maps.Keys(b.Parameters))
}

func (p *parser) getParam(n *document.Node) compiler.Binding {
	var operands []*compiler.Expr
	switch {
	case n.Kind != document.List:
		operands = []*compiler.Expr{p.Expr(n)}
	case p.Takes(n, 1, math.MaxInt, "a name, or [name, key or index, ...]"):
		operands = p.Operands(n)
	default:
		return compiler.Invalid
	}
	return func(b *compiler.Binder, s *compiler.Scope) compiler.Term {
		name, known := b.SettleName(operands[0], s, "the name of a parameter")
		path := b.BindAll(operands[1:], s)
		argument, declared := p.parameterValue(b, n, name)
		if !declared {
			if known {
				b.Errorf(n, "there is no parameter %q.%s", name, b.Suggest(name, func() []string { return p.parameterNames(b) }))
			}
			return compiler.Unknown
		}
		return b.Call(n, func(path []value.Value) (value.Value, error) { return follow(argument, path, value.String("")), nil }, path)
	}
}

func (p *parser) ref(n *document.Node) compiler.Binding {
	operand := p.Expr(n)
	return func(b *compiler.Binder, s *compiler.Scope) compiler.Term {
		name, known := b.SettleName(operand, s, "the name in a Ref")
		if !known {
			return compiler.Unknown
		}
		if resource := b.Resource(name); resource != nil {
			return refer(b, n, name, resource)
		}
		argument, declared := p.parameterValue(b, n, name)
		if !declared {
			b.Errorf(n, "there is no parameter or resource %q.%s", name,
				b.Suggest(name, func() []string { return append(p.parameterNames(b), b.ResourceNames()...) }))
			return compiler.Unknown
		}
		return b.Produce(n, argument)
	}
}

func (p *parser) getResource(n *document.Node) compiler.Binding {
	operand := p.Expr(n)
	return func(b *compiler.Binder, s *compiler.Scope) compiler.Term {
		id, resource := findResource(b, operand, s)
		if resource == nil {
			return compiler.Unknown
		}
		return refer(b, n, id, resource)
	}
}

func findResource(b *compiler.Binder, e *compiler.Expr, s *compiler.Scope) (string, *compiler.DeclaredResource) {
	id, known := b.SettleName(e, s, "the name of a resource")
	if !known {
		return "", nil
	}
	return id, b.FindResource(e.Node, id)
}

// AlarmName is the Ref of an alarm, which whatever serves alarms must honour.
//
// It is known before the alarm exists, so a Ref to one orders nothing. An
// instance can then name the alarm that waits for it to boot.
func AlarmName(stackName, logicalID string) string { return stackName + "-" + logicalID }

func refer(b *compiler.Binder, n *document.Node, id string, resource *compiler.DeclaredResource) compiler.Term {
	if typeName := resource.Body.TypeName.Name; typeName != alarmType && typeName != "Belay::Alarm" {
		return b.Inspect(n, resource, func(v any, resolver template.Resolver, _ []value.Value) (value.Value, error) {
			return v.(view).ref(resolver)
		})
	}
	if !b.Exists(n, resource) || b.Checking {
		return compiler.Unknown
	}
	return compiler.Constant(value.String(AlarmName(b.Env.StackName, id)))
}

func (p *parser) getAttr(n *document.Node) compiler.Binding {
	least := 2
	most := math.MaxInt
	usage := "[resource, attribute, key or index, ...]"
	if !p.hot() {
		most = 2
		usage = "[resource, attribute]"
	} else if p.version >= liberty {
		least = 1
	}
	if !p.Takes(n, least, most, usage) {
		return compiler.Invalid
	}
	operands := p.Operands(n)
	return func(b *compiler.Binder, s *compiler.Scope) compiler.Term {
		_, resource := findResource(b, operands[0], s)
		path := b.BindAll(operands[1:], s)
		if resource == nil {
			return compiler.Unknown
		}
		if len(path) > 0 {
			if name, _ := compiler.Settled(path[0]); name.IsScalar() && !name.IsSensitive() {
				b.CheckAttribute(operands[1].Node, resource.Body.Kind, name.Text())
			}
		}
		return b.Inspect(n, resource, func(v any, resolver template.Resolver, path []value.Value) (value.Value, error) {
			return attribute(v.(view), resolver, path)
		}, path...)
	}
}

// getFile gives a file that is not text in Base64, as Heat's client does.
func (p *parser) getFile(n *document.Node) compiler.Binding {
	if n.Kind != document.String || n.Text == "" {
		p.Errorf(n, "get_file takes a path that is written out, as the file is sent with the template.")
		return compiler.Invalid
	}
	content, ok := p.read(n.Text, n.Place())
	if len(content) > compiler.MaxStringBytes {
		p.Errorf(n, "%s is larger than %d MiB. Have the server that needs it download it.", n.Text, compiler.MaxStringBytes>>20)
	}
	if err := p.filesRead.Spend(len(content)); err != nil {
		p.Errorf(n, "%v.", err)
		ok = false
	}
	if !ok {
		return compiler.Invalid
	}
	text := string(content)
	if !utf8.Valid(content) {
		text = base64.StdEncoding.EncodeToString(content)
	}
	return func(b *compiler.Binder, _ *compiler.Scope) compiler.Term { return b.Produce(n, value.String(text)) }
}

// facadeParameter carries a resource's own settings into the template that is
// its type. It is a map with the keys of facadeDefaults.
const facadeParameter = "OS::resource_facade"

var facadeDefaults = map[string]value.Value{
	"metadata": value.Map(nil), "update_policy": value.Map(nil), "deletion_policy": value.String("Delete"),
}

func (p *parser) resourceFacade(n *document.Node) compiler.Binding {
	keys := slices.Sorted(maps.Keys(facadeDefaults))
	spelt := p.spellAll(keys...)
	if n.Key != "resource_facade" {
		spelt = language{}.spellAll(keys...)
	}
	at := slices.Index(spelt, n.Text)
	if at < 0 {
		p.Errorf(n, "%s takes one of %s.", n.Key, strings.Join(spelt, ", "))
		return compiler.Invalid
	}
	return func(b *compiler.Binder, _ *compiler.Scope) compiler.Term {
		facade, nested := b.Parameters[facadeParameter]
		if nested {
			return b.Produce(n, follow(facade, []value.Value{value.String(keys[at])}, facadeDefaults[keys[at]]))
		}
		if !b.Checking {
			b.ValueErrorf(n, "%s needs a parent. Use this template as the type of a resource.", n.Key)
		}
		return compiler.Unknown
	}
}
