package cloudformation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// constraints apply to a parameter's value, or to each item if it is a list.
// A bound is null if it was not written.
type constraints struct {
	numeric              bool
	allowed              []value.Value
	pattern              *pattern
	minLength, maxLength value.Value
	minValue, maxValue   value.Value
	explanation          string
}

func (p *parser) constraints(n *document.Node, t parameterType) constraints {
	c := constraints{numeric: t.element == numberType, explanation: p.text(n.Get("ConstraintDescription"))}
	allowed := n.Get("AllowedValues")
	for _, item := range p.items(allowed) {
		p.text(item)
		v := value.String(item.Value().Text())
		if number, err := convertNumber(v); c.numeric && err == nil {
			v = number
		}
		c.allowed = append(c.allowed, v)
	}
	if allowed != nil && allowed.Kind == value.KindList && c.allowed == nil {
		p.errorf(allowed, "no value is allowed. List some, or remove AllowedValues.")
	}

	// A constraint of another type is ignored, as CloudFormation ignores it.
	applicable := func(key string, applies bool) *document.Node {
		field := n.Get(key)
		if field != nil && !applies {
			p.warningf(field, "%s has no effect on a parameter of this type. Remove it.", key)
			return nil
		}
		return field
	}
	c.pattern = p.pattern(applicable("AllowedPattern", !c.numeric))
	c.minLength, c.maxLength = p.bounds(applicable("MinLength", !c.numeric && !t.list), applicable("MaxLength", !c.numeric && !t.list))
	c.minValue, c.maxValue = p.bounds(applicable("MinValue", c.numeric), applicable("MaxValue", c.numeric))
	return c
}

func (p *parser) bounds(lower, upper *document.Node) (least, most value.Value) {
	read := func(n *document.Node) value.Value {
		if n == nil {
			return value.Null()
		}
		bound, err := convertNumber(n.Value())
		if err != nil {
			p.errorf(n, "%v.", err)
			return value.Null()
		}
		return bound
	}
	if least, most = read(lower), read(upper); below(most, least) {
		p.errorf(upper, "%s is less than %s, so no value is allowed.", upper.Key, lower.Key)
	}
	return least, most
}

// below is false unless both are numbers.
func below(a, b value.Value) bool {
	order, ok := compareNumbers(a, b)
	return ok && order < 0
}

// compareNumbers compares whole numbers exactly, even those a float cannot hold.
func compareNumbers(a, b value.Value) (order int, ok bool) {
	i, aWhole := a.AsInt()
	if j, bWhole := b.AsInt(); aWhole && bWhole {
		return cmp.Compare(i, j), true
	}
	x, aNumber := a.AsFloat()
	y, bNumber := b.AsFloat()
	return cmp.Compare(x, y), aNumber && bNumber
}

func (c *constraints) check(v value.Value, m *matcher) error {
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
func (c *constraints) broken(v value.Value, m *matcher) (string, error) {
	length := value.Int(int64(utf8.RuneCountInString(v.Text())))
	switch {
	case c.allowed != nil && !slices.ContainsFunc(c.allowed, func(allowed value.Value) bool { return c.same(v, allowed) }):
		return fmt.Sprintf("is not one of %v", value.List(c.allowed...)), nil
	case below(length, c.minLength):
		return "is shorter than the minimum length of " + c.minLength.Text(), nil
	case below(c.maxLength, length):
		return "is longer than the maximum length of " + c.maxLength.Text(), nil
	case below(v, c.minValue):
		return "is less than the minimum of " + c.minValue.Text(), nil
	case below(c.maxValue, v):
		return "is more than the maximum of " + c.maxValue.Text(), nil
	case c.pattern == nil:
		return "", nil
	}
	if matched, err := m.match(c.pattern, v.Text()); matched || err != nil {
		return "", err
	}
	return "does not match the pattern " + c.pattern.source, nil
}

func (c *constraints) same(a, b value.Value) bool {
	if !c.numeric {
		return a.Text() == b.Text()
	}
	order, ok := compareNumbers(a, b)
	return ok && order == 0
}
