package cloudformation

import (
	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

type parameter struct {
	compiler.Parameter
	kind parameterType
	constraints
}

func (p *parser) parameter(n *document.Node) *parameter {
	d := &parameter{kind: parameterType{element: stringType}}
	d.Name = n.Key
	d.Place = n.KeyPlace()
	d.Node = n
	d.Accept = d.accept
	d.Resolve = d.resolve
	p.CheckName(n, n.Key)
	if !p.Record(n, "a parameter", "key", "Type", "Default", "Description", "NoEcho", "AllowedValues", "AllowedPattern",
		"MinLength", "MaxLength", "MinValue", "MaxValue", "ConstraintDescription") {
		return d
	}
	if typeName := p.Require(n, "Type"); typeName != nil {
		d.Type = typeName.Text
		d.kind = p.parameterType(typeName)
	}
	d.Description = p.Text(n.Get("Description"))
	if noEcho := n.Get("NoEcho"); noEcho != nil {
		var ok bool
		d.Sensitive, ok = template.ValueOf(noEcho).AsBool()
		if !ok {
			p.Errorf(noEcho, "NoEcho must be true or false.")
			d.Sensitive = true // so that no other message shows the default
		}
	}
	d.constraints = p.constraints(n, d.kind.argumentType())
	d.AllowedValues = d.allowed

	fallback := n.Get("Default")
	d.Required = fallback == nil
	if !d.Required {
		d.Default = p.defaultValue(d, fallback)
	}
	return d
}

// defaultValue only warns of a default that the parameter would refuse, which
// is a common way to make people supply a value.
func (p *parser) defaultValue(d *parameter, n *document.Node) value.Value {
	p.RefuseFunctions(n, "a default")
	written := template.ValueOf(n).SensitiveIf(d.Sensitive)
	if n.Kind == document.Null {
		p.Errorf(n, `the default is null. Write "" for empty text, or remove it to require a value.`)
	}
	if n.Kind == document.Null || compiler.FunctionField(n) != nil {
		return written
	}
	typed, err := d.accept(written, &p.Matcher)
	if err != nil {
		p.Warningf(n, "the default cannot be used, so a value must be given: %v.", err)
		return written
	}
	return typed
}

// accept converts an argument to the parameter's type and checks it.
func (d *parameter) accept(argument value.Value, m *compiler.Matcher) (value.Value, error) {
	typed, err := d.kind.argumentType().convert(argument)
	if err != nil {
		return typed, err
	}
	for _, member := range compiler.Members(typed) {
		if err := d.check(member, m); err != nil {
			return typed, err
		}
	}
	return typed, nil
}
