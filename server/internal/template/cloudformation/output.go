package cloudformation

import (
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// output is a parsed declaration. An expression is nil if it was not written.
type output struct {
	value, description, condition, export *expr
}

func (p *parser) output(n *document.Node) *output {
	if !p.record(n, "an output", "key", "Value", "Description", "Condition", "Export") {
		return &output{}
	}
	o := &output{value: p.expr(p.require(n, "Value")), description: p.expr(n.Get("Description")), condition: p.expr(n.Get("Condition"))}
	if export := n.Get("Export"); p.record(export, "an export", "key", "Name") {
		o.export = p.expr(p.require(export, "Name"))
	}
	return o
}

func (b *binder) bindOutputs() []*template.Output {
	var declared declarations[*output, struct{}]
	declared.declare(b, b.program.outputs)
	var outputs []*template.Output
	exporters := map[string]string{}
	for _, d := range declared.all {
		present := b.holds(d.body.condition, d.scope)
		if d.body.value == nil || present != yes && !b.checking {
			continue
		}
		b.tentative = present != yes
		o := &template.Output{
			Name: d.name, Place: d.node.KeyPlace(), Value: publish(b.bind(d.body.value, d.scope)),
			Description: b.description(d.body.description, d.scope), Export: b.exportName(d.body.export, d.scope),
		}
		b.tentative = false
		if d.scope != nil {
			o.Place.Path = "Outputs." + d.name
		}
		if name := o.Export.Text(); name != "" && present == yes {
			if first, taken := exporters[name]; taken {
				b.errorf(d.body.export.node, "the output %s is already exported as %q. Give each export its own name.", first, name)
			}
			exporters[name] = d.name
		}
		outputs = append(outputs, o)
	}
	return outputs
}

func (b *binder) description(e *expr, s *scope) string {
	if e == nil || e.node.Kind == value.KindNull {
		return ""
	}
	text := b.settleText(e, s, "a description")
	if text.IsSensitive() {
		return value.Mask
	}
	return text.Text()
}

func (b *binder) exportName(e *expr, s *scope) value.Value {
	if e == nil {
		return value.Null()
	}
	switch name := b.settleText(e, s, "the name of an export"); {
	case name.IsSensitive():
		b.errorf(e.node, "the name of an export cannot come from a secret, as the whole project sees it. Use a parameter without NoEcho.")
	case name.IsUnknown():
	case name.Text() == "":
		b.valueErrorf(e.node, "the name of an export is empty. Give it one, or put a Condition on the output.")
	default:
		return value.String(name.Text())
	}
	return value.Unknown()
}
