package cloudformation

import (
	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

func (p *parser) getAZs(n *document.Node) compiler.Binding {
	operand := p.Operand(n)
	return func(b *compiler.Binder, s *compiler.Scope) compiler.Term {
		region := value.String("")
		if n.Kind != document.Null {
			region = b.SettleText(operand, s, "the region")
		}
		return b.Produce(n, b.LookUpKey(n, fact.Zones, region))
	}
}

func (p *parser) importValue(n *document.Node) compiler.Binding {
	operand := p.Operand(n)
	return func(b *compiler.Binder, s *compiler.Scope) compiler.Term {
		name := b.SettleText(operand, s, "the name of an import")
		if name.IsSensitive() {
			b.Errorf(n, "the name of an import cannot come from a secret, as exports list their users. Use a parameter that is not secret.")
			return compiler.Unknown
		}
		return b.Produce(n, b.LookUpKey(n, fact.Export, name))
	}
}
