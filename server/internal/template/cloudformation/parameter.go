package cloudformation

import (
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

type parameter struct {
	template.Parameter
	node *document.Node
	kind parameterType
	constraints
}

func (p *parser) parameter(n *document.Node) *parameter {
	d := &parameter{node: n, kind: parameterType{element: stringType}}
	d.Name, d.Place = n.Key, n.KeyPlace()
	p.checkName(n, n.Key)
	if !p.record(n, "a parameter", "key", "Type", "Default", "Description", "NoEcho", "AllowedValues", "AllowedPattern",
		"MinLength", "MaxLength", "MinValue", "MaxValue", "ConstraintDescription") {
		return d
	}
	if typeName := p.require(n, "Type"); typeName != nil {
		d.Type, d.kind = typeName.Text, p.parameterType(typeName)
	}
	d.Description = p.text(n.Get("Description"))
	if noEcho := n.Get("NoEcho"); noEcho != nil {
		var ok bool
		if d.Sensitive, ok = noEcho.Value().AsBool(); !ok {
			p.errorf(noEcho, "NoEcho must be true or false.")
			d.Sensitive = true // so that no other message shows the default
		}
	}
	d.constraints = p.constraints(n, d.kind.argumentType())
	d.AllowedValues = d.allowed

	fallback := n.Get("Default")
	if d.Required = fallback == nil; !d.Required {
		d.Default = p.defaultValue(d, fallback)
	}
	return d
}

// defaultValue only warns of a default that the parameter would refuse, which
// is a common way to make people supply a value.
func (p *parser) defaultValue(d *parameter, n *document.Node) value.Value {
	p.refuseFunctions(n, "a default")
	written := n.Value().SensitiveIf(d.Sensitive)
	if n.Kind == value.KindNull {
		p.errorf(n, `the default is null. Write "" for empty text, or remove it to require a value.`)
	}
	if n.Kind == value.KindNull || functionField(n) != nil {
		return written
	}
	typed, err := d.accept(written, &p.matcher)
	if err != nil {
		p.warningf(n, "the default cannot be used, so a value must be given: %v.", err)
		return written
	}
	return typed
}

// accept converts an argument to the parameter's type and checks it.
func (d *parameter) accept(argument value.Value, m *matcher) (value.Value, error) {
	typed, err := d.kind.argumentType().convert(argument.SensitiveIf(d.Sensitive))
	if err != nil {
		return typed, err
	}
	for _, member := range members(typed) {
		if err := d.check(member, m); err != nil {
			return typed, err
		}
	}
	return typed, nil
}

// members returns a list's items, or else the value itself.
func members(v value.Value) []value.Value {
	if v.Kind() == value.KindList {
		return v.Items()
	}
	return []value.Value{v}
}
