package compiler

import (
	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Output is a parsed declaration. An expression is nil if it was not written.
type Output struct {
	Value, Description, Condition, Export *Expr
}

func (b *Binder) bindOutputs() []*template.Output {
	var declared declarations[*Output, struct{}]
	declared.declare(b, b.program.Outputs)
	var outputs []*template.Output
	exporters := map[string]string{}
	for _, d := range declared.all {
		present := b.holds(d.Body.Condition, d.scope)
		if d.Body.Value == nil || present != Yes && !b.Checking {
			continue
		}
		b.tentative = present != Yes
		o := &template.Output{
			Name: d.name, Place: d.node.KeyPlace(), Value: Publish(b.Bind(d.Body.Value, d.scope)),
			Description: b.description(d.Body.Description, d.scope), Export: b.exportName(d.Body.Export, d.scope),
		}
		b.tentative = false
		if d.scope != nil {
			o.Place.Path = "Outputs." + d.name
		}
		if name := o.Export.Text(); name != "" && present == Yes {
			if first, taken := exporters[name]; taken {
				b.Errorf(d.Body.Export.Node, "the output %s is already exported as %q. Give each export its own name.", first, name)
			}
			exporters[name] = d.name
		}
		outputs = append(outputs, o)
	}
	return outputs
}

func (b *Binder) description(e *Expr, s *Scope) string {
	if e == nil || e.Node.Kind == document.Null {
		return ""
	}
	text := b.SettleText(e, s, "a description")
	if text.IsSensitive() {
		return value.Mask
	}
	return text.Text()
}

func (b *Binder) exportName(e *Expr, s *Scope) value.Value {
	if e == nil {
		return value.Null()
	}
	switch name := b.SettleText(e, s, "the name of an export"); {
	case name.IsSensitive():
		b.Errorf(e.Node, "the name of an export cannot come from a secret, as the whole project sees it. "+
			"Use a parameter that is not secret.")
	case name.IsUnknown():
	case name.Text() == "":
		b.ValueErrorf(e.Node, "the name of an export is empty. Give it one, or put a Condition on the output.")
	default:
		return value.String(name.Text())
	}
	return value.Unknown()
}
