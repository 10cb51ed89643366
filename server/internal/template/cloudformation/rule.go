package cloudformation

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/fact"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

type rule struct {
	condition  *expr // nil if it always applies
	assertions []assertion
}

type assertion struct {
	test        *expr
	description string
}

func (p *parser) rule(n *document.Node) (r rule) {
	if !p.record(n, "a rule", "key", "RuleCondition", "Assertions") {
		return r
	}
	r.condition = p.expr(n.Get("RuleCondition"))
	for _, item := range p.items(p.require(n, "Assertions")) {
		if p.record(item, "an assertion", "key", "Assert", "AssertDescription") && p.require(item, "Assert") != nil {
			r.assertions = append(r.assertions, assertion{p.expr(item.Get("Assert")), p.text(item.Get("AssertDescription"))})
		}
	}
	return r
}

// enforce passes what an unknown leaves open. It is enforced once that is known.
func (b *binder) enforce(r rule) {
	if r.condition != nil && answerOf(b.truth(r.condition, nil)) != yes && !b.checking {
		return
	}
	for _, a := range r.assertions {
		if answerOf(b.truth(a.test, nil)) != no || b.checking {
			continue
		}
		if description := strings.TrimSpace(a.description); description != "" {
			b.keyErrorf(a.test.node, "the parameters break this rule: %s.", strings.TrimSuffix(description, "."))
		} else {
			b.keyErrorf(a.test.node, "the parameters break this rule. Change them so that its assertion holds.")
		}
	}
}

func (p *parser) ruleFunction(n *document.Node) binding {
	if p.section != inRules {
		p.keyErrorf(n, "%s can be used only in Rules.", n.Key)
		return invalid
	}
	switch n.Key {
	case "Fn::Contains":
		return p.callWithList(n, whole(contains), 2, "[list, text]")
	case "Fn::EachMemberEquals":
		return p.callWithList(n, whole(eachMemberEquals), 2, "[list, text]")
	case "Fn::EachMemberIn":
		return p.callWithList(n, whole(eachMemberIn), 2, "[list to check, list to match]")
	case "Fn::RefAll":
		return p.allObjects(n, func(id string, _ value.Value) value.Value { return value.String(id) })
	case "Fn::ValueOfAll":
		if !p.takes(n, 2, 2, "[parameter type, attribute]") {
			return invalid
		}
		attribute := p.objectAttribute(n.Children[1])
		return p.allObjects(n.Children[0], func(_ string, object value.Value) value.Value { return object.Get(attribute) })
	default:
		return p.valueOf(n)
	}
}

func contains(arguments []value.Value) (value.Value, error) {
	if text := arguments[1]; !text.IsScalar() {
		return value.Null(), mustBe("what is looked for", "text", text)
	}
	return eachMemberIn([]value.Value{arguments[1], arguments[0]})
}

func eachMemberEquals(arguments []value.Value) (value.Value, error) {
	if text := arguments[1]; !text.IsScalar() {
		return value.Null(), mustBe("what the members are compared with", "text", text)
	}
	return eachMemberIn(arguments)
}

func eachMemberIn(arguments []value.Value) (value.Value, error) {
	checked, matched := members(arguments[0]), members(arguments[1])
	if all := slices.Concat(checked, matched); slices.ContainsFunc(all, isCollection) {
		return value.Null(), mustBe("a member", "text", all[slices.IndexFunc(all, isCollection)])
	}
	allowed := make(map[string]bool, len(matched))
	for _, member := range matched {
		allowed[member.Text()] = true
	}
	return value.Bool(!slices.ContainsFunc(checked, func(member value.Value) bool { return !allowed[member.Text()] })), nil
}

var objectAttributes = []string{"AvailabilityZone", "DefaultNetworkAcl", "DefaultSecurityGroup", "VpcId"}

func (p *parser) objectAttribute(n *document.Node) string {
	name := p.text(n)
	if !slices.Contains(objectAttributes, name) && !strings.HasPrefix(name, "Tags.") {
		p.errorf(n, "a rule can read %s and Tags.KEY, but not %q.%s",
			strings.Join(objectAttributes, ", "), name, p.suggest(name, among(objectAttributes...)))
	}
	return name
}

// allObjects lists what pick finds in each object of the type that n names.
func (p *parser) allObjects(n *document.Node, pick func(id string, object value.Value) value.Value) binding {
	query := fact.Query{Kind: fact.Objects, Type: parameterTypes[p.text(n)].element}
	if _, ok := objectTypes[query.Type]; !ok {
		p.errorf(n, "%q is not an AWS-specific parameter type.%s", n.Text, p.suggest(n.Text, keysOf(objectTypes)))
		return invalid
	}
	return func(b *binder, _ *scope) term {
		objects := b.lookUp(n, query, false)
		if objects.IsUnknown() {
			return unknown
		}
		var picked []value.Value
		for _, id := range objects.Keys() {
			if v := pick(id, objects.Get(id)); !v.IsNull() {
				picked = append(picked, v)
			}
		}
		return b.produce(n, value.List(picked...))
	}
}

func (p *parser) valueOf(n *document.Node) binding {
	if !p.takes(n, 2, 2, "[parameter name, attribute]") {
		return invalid
	}
	name, attribute := p.text(n.Children[0]), p.objectAttribute(n.Children[1])
	var candidates []string
	for _, d := range p.program.parameters {
		if _, ok := objectTypes[d.kind.element]; ok && d.Name == name {
			return func(b *binder, _ *scope) term { return b.produce(n, b.valueOf(d, attribute)) }
		} else if ok {
			candidates = append(candidates, d.Name)
		}
	}
	p.errorf(n.Children[0], "there is no parameter %q of an AWS-specific type.%s", name, p.suggest(name, among(candidates...)))
	return invalid
}

func (b *binder) valueOf(d *parameter, attribute string) value.Value {
	argument := b.parameters[d.Name]
	var values []value.Value
	for _, id := range members(argument) {
		object := b.describeObject(d, id)
		if object.Kind() != value.KindMap { // unknown, or missing and reported as such
			return value.Unknown()
		}
		v := object.Get(attribute)
		if v.IsNull() {
			v = value.String("").SensitiveIf(object.IsSensitive())
		}
		values = append(values, v)
	}
	if argument.Kind() == value.KindList {
		return value.List(values...)
	}
	return values[0]
}
