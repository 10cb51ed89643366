package heat

import (
	"math"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// condition parses a boolean, the name of a condition or an expression.
func (p *parser) condition(n *document.Node) *compiler.Expr {
	if n == nil || n.Kind == document.String {
		return p.NamedCondition(n)
	}
	outer := p.inCondition
	p.inCondition = true
	defer func() { p.inCondition = outer }()
	return p.Expr(n)
}

func (p *parser) ifElse(n *document.Node) compiler.Binding {
	least := 3
	if p.version >= wallaby {
		least = 2
	}
	if !p.Takes(n, least, 3, "[condition, value if true, value if false]") {
		return compiler.Invalid
	}
	ifFalse := literal(n, compiler.NoValue)
	if len(n.Children) == 3 {
		ifFalse = p.Expr(n.Children[2])
	}
	return compiler.If(p.condition(n.Children[0]), p.Expr(n.Children[1]), ifFalse)
}

func (p *parser) logic(n *document.Node) compiler.Binding {
	switch n.Key {
	case "not":
		return compiler.Call(n, compiler.Whole(compiler.Not), p.condition(n))
	case "Fn::Not":
		if !p.Takes(n, 1, 1, "[condition]") {
			return compiler.Invalid
		}
		return compiler.Call(n, compiler.Whole(compiler.Not), p.condition(n.Children[0]))
	}
	if !p.Takes(n, 2, math.MaxInt, "[condition, condition, ...]") {
		return compiler.Invalid
	}
	operands := make([]*compiler.Expr, len(n.Children))
	for i, child := range n.Children {
		operands[i] = p.condition(child)
	}
	return compiler.Junction(operands, n.Key == "or" || n.Key == "Fn::Or")
}

func equals(arguments []value.Value) (value.Value, error) {
	return value.Bool(identity(arguments[0]) == identity(arguments[1])), nil
}
