package heat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

type parameterType uint8

const (
	stringType parameterType = iota
	numberType
	listType
	jsonType
	booleanType
)

// typeNames is in the order of the constants.
var typeNames = []string{"string", "number", "comma_delimited_list", "json", "boolean"}

type parameter struct {
	compiler.Parameter
	kind        parameterType
	constraints []constraint
	// objects are the custom constraints that only the cloud can judge.
	objects []objectConstraint
}

func (p *parser) parameters(section *document.Node) {
	declared := map[string]bool{}
	for _, n := range p.Fields(section) {
		declared[n.Key] = true
		p.Program.Parameters = append(p.Program.Parameters, &p.parameter(n).Parameter)
	}
	p.checkPresets(declared)
	if p.Nested {
		facade := &compiler.Parameter{
			Internal: true,
			Accept:   func(v value.Value, _ *compiler.Matcher) (value.Value, error) { return v, nil },
		}
		facade.Name = facadeParameter
		facade.Default = value.Map(nil)
		p.Program.Parameters = append(p.Program.Parameters, facade)
	}
}

func (p *parser) parameter(n *document.Node) *parameter {
	d := &parameter{}
	d.Name = n.Key
	d.Place = n.KeyPlace()
	d.Node = n
	d.Accept = d.accept
	d.Resolve = d.checkObjects
	p.CheckName(n, n.Key)
	keys := []string{"hidden", "immutable", "tags", "constraints"}
	if !p.hot() {
		keys = []string{
			"NoEcho", "AllowedValues", "AllowedPattern", "MinLength", "MaxLength", "MinValue", "MaxValue", "ConstraintDescription",
		}
	}
	if !p.Record(n, "a parameter", "key", append(p.spellAll("type", "default", "description", "label"), keys...)...) {
		return d
	}
	if typeName := p.Require(n, p.spell("type")); typeName != nil {
		d.Type = typeName.Text
		d.kind = p.parameterType(typeName)
	}
	d.Description = cmp.Or(p.Text(p.get(n, "description")), p.Text(p.get(n, "label")))
	d.Sensitive = p.flag(n.Get(p.choose("hidden", "NoEcho"))) || p.environment.encrypted[d.Name]
	d.Immutable = p.flag(n.Get("immutable"))
	if p.hot() {
		p.hotConstraints(d, n.Get("constraints"))
	} else {
		p.awsConstraints(d, n)
	}

	if fallback := p.get(n, "default"); fallback != nil && fallback.Kind != document.Null {
		var err error
		d.Default, err = d.accept(template.ValueOf(fallback).SensitiveIf(d.Sensitive), &p.Matcher)
		if err != nil {
			p.Errorf(fallback, "the default cannot be used: %v.", err)
		}
	}
	if preset := p.preset(d); !preset.IsNull() {
		d.Default = preset
		d.Preset = true
	}
	d.Required = d.Default.IsNull()
	return d
}

func (p *parser) parameterType(n *document.Node) parameterType {
	names := p.spellAll(typeNames...)
	at := slices.Index(names, n.Text)
	if at < 0 {
		p.Errorf(n, "there is no parameter type %q.%s", n.Text,
			cmp.Or(p.Suggest(n.Text, compiler.Among(names...)), " Use "+strings.Join(names, ", ")+"."))
		return jsonType // it accepts the most values, so the fewest errors follow
	}
	return parameterType(at)
}

// flag reads a boolean. A malformed one counts as true, so that no other
// message shows a default that was meant to be hidden.
func (p *parser) flag(n *document.Node) bool {
	if n == nil {
		return false
	}
	set, ok := template.ValueOf(n).AsBool()
	if !ok {
		p.Errorf(n, "%s must be true or false.", n.Key)
	}
	return set || !ok
}

func (d *parameter) accept(argument value.Value, m *compiler.Matcher) (value.Value, error) {
	typed, err := d.convert(argument)
	for i := 0; i < len(d.constraints) && err == nil && typed.Known(); i++ {
		err = d.constraints[i].check(typed, m)
	}
	return typed, err
}

// convert takes text or a value that is already typed.
func (d *parameter) convert(v value.Value) (value.Value, error) {
	switch {
	case v.IsUnknown():
		return v, nil
	case d.kind == listType:
		return convertList(v)
	case d.kind == jsonType && v.Kind() == value.KindString && v.Text() != "":
		return parseJSON(v)
	case d.kind == jsonType:
		return v, nil
	case !v.IsScalar():
		return v, compiler.MustBe("the value", "a single "+typeNames[d.kind], v)
	case d.kind == numberType:
		number, err := compiler.ConvertNumber(v)
		if f, ok := number.AsFloat(); ok && err == nil && number.Kind() != value.KindNumber {
			number = value.Float(f).SensitiveIf(v.IsSensitive())
		}
		return number, err
	case d.kind == booleanType:
		return convertBoolean(v)
	}
	if v.Kind() == value.KindString {
		return v, nil
	}
	return value.String(pythonText(v)).SensitiveIf(v.IsSensitive()), nil
}

func convertBoolean(v value.Value) (value.Value, error) {
	switch strings.ToLower(strings.TrimSpace(v.Text())) {
	case "t", "true", "on", "y", "yes", "1":
		return value.Bool(true).SensitiveIf(v.IsSensitive()), nil
	case "f", "false", "off", "n", "no", "0":
		return value.Bool(false).SensitiveIf(v.IsSensitive()), nil
	}
	return v, fmt.Errorf("%v is neither true nor false", v)
}

func convertList(v value.Value) (value.Value, error) {
	if v.IsScalar() && v.Text() != "" {
		list, err := compiler.Split([]value.Value{value.String(","), value.String(pythonText(v))})
		return list.SensitiveIf(v.IsSensitive()), err
	}
	if v.Kind() == value.KindMap {
		return v, compiler.MustBe("the value", "a list or comma-separated text", v)
	}
	items := slices.Clone(v.Items())
	for i, item := range items {
		if item.IsScalar() {
			items[i] = value.String(pythonText(item)).SensitiveIf(item.IsSensitive())
		} else if !item.IsUnknown() {
			return v, fmt.Errorf("%w. Use the type json", compiler.MustBe("an item", "text", item))
		}
	}
	return value.List(items...).SensitiveIf(v.IsSensitive()), nil
}

// checkParameterGroups checks a section that only orders a form.
func (p *parser) checkParameterGroups(section *document.Node) {
	grouped := map[string]bool{}
	for _, declared := range p.Program.Parameters {
		grouped[declared.Name] = false
	}
	for _, group := range compiler.OneOrMany(section) {
		if !p.Record(group, "a parameter group", "key", "label", "description", "parameters") {
			continue
		}
		for _, n := range p.Items(p.Require(group, "parameters")) {
			switch again, declared := grouped[p.Text(n)]; {
			case !declared:
				p.Errorf(n, "there is no parameter %q.%s", n.Text, p.Suggest(n.Text, compiler.KeysOf(grouped)))
			case again:
				p.Errorf(n, "%s is in a group already. List it once.", n.Text)
			default:
				grouped[n.Text] = true
			}
		}
	}
}
