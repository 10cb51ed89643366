package cloudformation

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// constraints apply to a parameter's value, or to each item if it is a list.
// A bound is null if it was not written.
type constraints struct {
	numeric              bool
	allowed              []value.Value
	pattern              *compiler.Pattern
	minLength, maxLength value.Value
	minValue, maxValue   value.Value
	explanation          string
}

func (p *parser) constraints(n *document.Node, t parameterType) constraints {
	c := constraints{numeric: t.element == numberType, explanation: p.Text(n.Get("ConstraintDescription"))}
	allowed := n.Get("AllowedValues")
	for _, item := range p.Items(allowed) {
		p.Text(item)
		v := value.String(template.ValueOf(item).Text())
		if number, err := compiler.ConvertNumber(v); c.numeric && err == nil {
			v = number
		}
		c.allowed = append(c.allowed, v)
	}
	if allowed != nil && allowed.Kind == document.List && c.allowed == nil {
		p.Errorf(allowed, "no value is allowed. List some, or remove AllowedValues.")
	}

	// A constraint of another type is ignored, as CloudFormation ignores it.
	applicable := func(key string, applies bool) *document.Node {
		field := n.Get(key)
		if field != nil && !applies {
			p.Warningf(field, "%s has no effect on a parameter of this type. Remove it.", key)
			return nil
		}
		return field
	}
	c.pattern = p.Pattern(applicable("AllowedPattern", !c.numeric), translateJava)
	c.minLength, c.maxLength = p.Bounds(applicable("MinLength", !c.numeric && !t.list), applicable("MaxLength", !c.numeric && !t.list))
	c.minValue, c.maxValue = p.Bounds(applicable("MinValue", c.numeric), applicable("MaxValue", c.numeric))
	return c
}

func (c *constraints) check(v value.Value, m *compiler.Matcher) error {
	if v.IsUnknown() {
		return nil
	}
	broken, err := c.broken(v, m)
	switch {
	case broken == "":
		return err
	case c.explanation != "":
		broken += ": " + strings.TrimSuffix(strings.TrimSpace(c.explanation), ".")
	}
	return fmt.Errorf("%v %s", v, broken)
}

// broken describes the first constraint that v breaks.
func (c *constraints) broken(v value.Value, m *compiler.Matcher) (string, error) {
	length := value.Int(int64(utf8.RuneCountInString(v.Text())))
	switch {
	case c.allowed != nil && !slices.ContainsFunc(c.allowed, func(allowed value.Value) bool { return c.same(v, allowed) }):
		return fmt.Sprintf("is not one of %v", value.List(c.allowed...).SensitiveIf(v.IsSensitive())), nil
	case compiler.Below(length, c.minLength):
		return "is shorter than the minimum length of " + c.minLength.Text(), nil
	case compiler.Below(c.maxLength, length):
		return "is longer than the maximum length of " + c.maxLength.Text(), nil
	case compiler.Below(v, c.minValue):
		return "is less than the minimum of " + c.minValue.Text(), nil
	case compiler.Below(c.maxValue, v):
		return "is more than the maximum of " + c.maxValue.Text(), nil
	case c.pattern == nil:
		return "", nil
	}
	if matched, err := m.Match(c.pattern, v.Text()); matched || err != nil {
		return "", err
	}
	return c.pattern.Mismatch(v), nil
}

func (c *constraints) same(a, b value.Value) bool {
	if !c.numeric {
		return a.Text() == b.Text()
	}
	order, ok := compiler.CompareNumbers(a, b)
	return ok && order == 0
}
