package compiler

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Expr is a parsed expression: a literal, or else a binding.
type Expr struct {
	Node    *document.Node
	binding Binding
	literal *constant
	weight  int
}

// Binding reduces an expression to a term, for one binder and one pass through
// the loops around it. Each function's parser returns one.
type Binding func(*Binder, *Scope) Term

// Invalid stands in for what has been reported, and causes no further report.
func Invalid(*Binder, *Scope) Term { return Unknown }

// NewExpr returns an expression for a node that the dialect reads in its own way.
func NewExpr(n *document.Node, binding Binding) *Expr {
	return &Expr{Node: n, binding: binding, weight: ValueWeight}
}

// Expr parses data in which functions may be called. It returns nil for nil.
func (p *Parser) Expr(n *document.Node) *Expr {
	if n == nil {
		return nil
	}
	e := &Expr{Node: n, weight: ValueWeight + len(n.Text)}
	if field := p.dialect.Callee(n); field != nil {
		e.binding = p.dialect.Function(field)
		// The branches of Fn::If resolve their own dynamic references, and need no second pass.
		if p.resolving && field.Key != p.dialect.If {
			e.binding = resolveDynamic(field, e.binding)
		}
		return e
	}
	switch {
	case n.Kind == document.List:
		p.list(e)
	case n.Kind == document.Map:
		p.object(e)
	case p.usesIdentifier(n.Text), p.resolving && strings.Contains(n.Text, dynamicOpening):
		e.binding = func(b *Binder, s *Scope) Term { return &constant{b.Interpolate(n, n.Text, s)} }
		if p.resolving {
			e.binding = resolveDynamic(n, e.binding)
		}
	default:
		e.literal = &constant{template.ValueOf(n)}
	}
	return e
}

// Operand parses an argument of a function. A dynamic reference in it may be
// incomplete until the function has run.
func (p *Parser) Operand(n *document.Node) *Expr { return p.exprResolving(n, false) }

// OpaqueOperand parses the argument of a function, such as Fn::Base64, after
// which a dynamic reference could no longer be recognised.
func (p *Parser) OpaqueOperand(n *document.Node) *Expr {
	return p.exprResolving(n, p.inProperties)
}

func (p *Parser) exprResolving(n *document.Node, resolving bool) *Expr {
	outer := p.resolving
	p.resolving = resolving
	e := p.Expr(n)
	p.resolving = outer
	return e
}

func (p *Parser) list(e *Expr) {
	items := make([]*Expr, len(e.Node.Children))
	for i, child := range e.Node.Children {
		items[i] = p.Expr(child)
	}
	if slices.ContainsFunc(items, func(item *Expr) bool { return item.literal == nil }) {
		e.binding = func(b *Binder, s *Scope) Term { return newList(b.BindAll(items, s)) }
		return
	}
	values := make([]value.Value, len(items))
	for i, item := range items {
		values[i] = item.literal.value
		e.weight += item.weight
	}
	e.literal = &constant{value.List(values...)}
}

func (p *Parser) object(e *Expr) {
	entries := parseFields(p, e.Node.Children, p.Expr)
	varies := func(field Entry[*Expr]) bool {
		return field.loop != nil || field.body.literal == nil || p.usesIdentifier(field.node.Key)
	}
	if slices.ContainsFunc(entries, varies) {
		e.binding = func(b *Binder, s *Scope) Term { return b.object(entries, s) }
		return
	}
	fields := make(map[string]value.Value, len(entries))
	for _, field := range entries {
		fields[field.node.Key] = field.body.literal.value
		e.weight += len(field.node.Key) + field.body.weight
	}
	e.literal = &constant{value.Map(fields)}
}

func (b *Binder) object(entries []Entry[*Expr], s *Scope) Term {
	fields := make([]field, 0, len(entries))
	seen := map[string]bool{}
	complete := expandEntries(b, entries, s, func(key loopKey, e Entry[*Expr], s *Scope) {
		if key.known && seen[key.text] {
			b.repeatedKey(e.node, key.text)
		}
		seen[key.text] = true
		fields = append(fields, field{key.text, b.Bind(e.body, s)})
	})
	if !complete {
		return Unknown
	}
	return newMap(fields)
}

// Bind makes the expression a Binding.
func (e *Expr) Bind(b *Binder, s *Scope) Term { return b.Bind(e, s) }
