package heat

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// constraint is one rule for a parameter's known value.
type constraint struct {
	broken      rule
	description string
}

// rule returns how a value breaks the rule, or "" if it does not.
type rule func(value.Value, *compiler.Matcher) (string, error)

func (c constraint) check(v value.Value, m *compiler.Matcher) error {
	how, err := c.broken(v, m)
	if how == "" {
		return err
	}
	return fmt.Errorf("%v %s%s", v, how, explain(c.description))
}

func explain(description string) string {
	return prefixed(": ", strings.TrimSuffix(strings.TrimSpace(description), "."))
}

// constrainable lists the parameter types that each constraint applies to.
var constrainable = map[string][]parameterType{
	"length": {stringType, listType, jsonType}, "range": {numberType}, "modulo": {numberType},
	"allowed_values": {stringType, numberType, listType, booleanType}, "allowed_pattern": {stringType},
	"custom_constraint": {stringType, numberType, listType, jsonType, booleanType},
}

func (p *parser) hotConstraints(d *parameter, section *document.Node) {
	for _, item := range compiler.OneOrMany(section) {
		if !p.Record(item, "a constraint", "key", append(slices.Sorted(maps.Keys(constrainable)), "description")...) {
			continue
		}
		description := p.Text(item.Get("description"))
		for _, n := range item.Children {
			if constrainable[n.Key] != nil && p.applies(d, n, n.Key) {
				d.add(p.hotRule(d, n, description), description)
			}
		}
	}
}

func (p *parser) hotRule(d *parameter, n *document.Node, description string) rule {
	switch n.Key {
	case "allowed_values":
		return p.allowedValues(d, n)
	case "allowed_pattern":
		return p.allowedPattern(n)
	case "modulo":
		return p.modulo(n)
	case "custom_constraint":
		return p.custom(d, n, description)
	}
	if p.Record(n, n.Key, "key", "min", "max") && len(n.Children) == 0 {
		p.Errorf(n, "%s needs min, max or both.", n.Key)
	}
	return p.between(n.Get("min"), n.Get("max"), n.Key == "length")
}

func (p *parser) awsConstraints(d *parameter, n *document.Node) {
	description := p.Text(n.Get("ConstraintDescription"))
	field := func(key, kind string) *document.Node {
		if field := n.Get(key); field != nil && p.applies(d, field, kind) {
			return field
		}
		return nil
	}
	d.add(p.between(field("MinLength", "length"), field("MaxLength", "length"), true), description)
	d.add(p.between(field("MinValue", "range"), field("MaxValue", "range"), false), description)
	d.add(p.allowedValues(d, field("AllowedValues", "allowed_values")), description)
	d.add(p.allowedPattern(field("AllowedPattern", "allowed_pattern")), description)
}

func (d *parameter) add(r rule, description string) {
	if r != nil {
		d.constraints = append(d.constraints, constraint{r, description})
	}
}

func (p *parser) applies(d *parameter, n *document.Node, kind string) bool {
	ok := slices.Contains(constrainable[kind], d.kind)
	if !ok {
		p.KeyErrorf(n, "%s cannot constrain a parameter of type %s. Remove it.", n.Key, d.Type)
	}
	return ok
}

func (p *parser) between(lower, upper *document.Node, ofLength bool) rule {
	least, most := p.Bounds(lower, upper)
	under := "is less than the minimum of "
	over := "is more than the maximum of "
	if ofLength {
		under = "is shorter than the minimum length of "
		over = "is longer than the maximum length of "
	}
	return func(v value.Value, _ *compiler.Matcher) (string, error) {
		if ofLength {
			v = value.Int(int64(v.Len() + utf8.RuneCountInString(v.Text())))
		}
		switch {
		case compiler.Below(v, least):
			return under + least.Text(), nil
		case compiler.Below(most, v):
			return over + most.Text(), nil
		}
		return "", nil
	}
}

func (p *parser) modulo(n *document.Node) rule {
	if !p.Record(n, n.Key, "key", "step", "offset") || p.Require(n, "step") == nil || p.Require(n, "offset") == nil {
		return nil
	}
	step, wholeStep := template.ValueOf(n.Get("step")).AsInt()
	offset, wholeOffset := template.ValueOf(n.Get("offset")).AsInt()
	if !wholeStep || !wholeOffset || step == 0 || offset/step != 0 || offset != 0 && offset < 0 != (step < 0) {
		p.Errorf(n, "step and offset must be whole numbers of one sign, with offset the nearer to 0.")
		return nil
	}
	return func(v value.Value, _ *compiler.Matcher) (string, error) {
		if number, ok := v.AsInt(); ok && (number%step-offset)%step == 0 {
			return "", nil
		}
		return fmt.Sprintf("is not %d more than a multiple of %d", offset, step), nil
	}
}

func (p *parser) allowedValues(d *parameter, n *document.Node) rule {
	if n == nil {
		return nil
	}
	element := parameter{kind: d.kind}
	if d.kind == listType {
		element.kind = stringType
	}
	var listed []value.Value
	allowed := map[string]bool{}
	for _, item := range p.Items(n) {
		v, err := element.convert(template.ValueOf(item))
		if err != nil {
			p.Errorf(item, "%v.", err)
		}
		listed = append(listed, v)
		allowed[identity(v)] = true
	}
	d.AllowedValues = listed
	return func(v value.Value, _ *compiler.Matcher) (string, error) {
		if slices.ContainsFunc(compiler.Members(v), func(member value.Value) bool { return !allowed[identity(member)] }) {
			return fmt.Sprintf("is not among %v", value.List(listed...).SensitiveIf(d.Sensitive)), nil
		}
		return "", nil
	}
}

func (p *parser) allowedPattern(n *document.Node) rule {
	pattern := p.Pattern(n, translatePython)
	if pattern == nil {
		return nil
	}
	return func(v value.Value, m *compiler.Matcher) (string, error) {
		if matched, err := m.Match(pattern, v.Text()); matched || err != nil {
			return "", err
		}
		return pattern.Mismatch(v), nil
	}
}
