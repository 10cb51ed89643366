package cloudformation

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// expr is a parsed expression: a literal, or else a binding.
type expr struct {
	node    *document.Node
	binding binding
	literal *constant
	weight  int
}

// binding reduces an expression to a term, for one binder and one pass through
// the loops around it. Each function's parser returns one.
type binding func(*binder, *scope) term

// invalid stands in for what has been reported, and causes no further report.
func invalid(*binder, *scope) term { return unknown }

func (p *parser) expr(n *document.Node) *expr {
	if n == nil {
		return nil
	}
	e := &expr{node: n, weight: valueWeight + len(n.Text)}
	if field := p.functionField(n); field != nil {
		e.binding = p.function(field)
		// The branches of Fn::If resolve their own, and need no second pass.
		if p.resolving && field.Key != "Fn::If" {
			e.binding = resolveDynamic(field, e.binding)
		}
		return e
	}
	switch {
	case n.Kind == value.KindList:
		p.list(e)
	case n.Kind == value.KindMap:
		p.object(e)
	case p.usesIdentifier(n.Text), p.resolving && strings.Contains(n.Text, dynamicOpening):
		e.binding = func(b *binder, s *scope) term { return &constant{b.interpolate(n, n.Text, s)} }
		if p.resolving {
			e.binding = resolveDynamic(n, e.binding)
		}
	default:
		e.literal = &constant{n.Value()}
	}
	return e
}

// operand parses an argument of a function. A dynamic reference in it may be
// incomplete until the function has run.
func (p *parser) operand(n *document.Node) *expr { return p.exprResolving(n, false) }

// opaqueOperand parses the argument of a function, such as Fn::Base64, after
// which a dynamic reference could no longer be recognised.
func (p *parser) opaqueOperand(n *document.Node) *expr {
	return p.exprResolving(n, p.section == inProperties)
}

func (p *parser) exprResolving(n *document.Node, resolving bool) *expr {
	outer := p.resolving
	p.resolving = resolving
	e := p.expr(n)
	p.resolving = outer
	return e
}

// functionField adds Condition, which outside a condition is an ordinary key,
// as in an IAM policy.
func (p *parser) functionField(n *document.Node) *document.Node {
	if (p.section == inConditions || p.section == inRules) && len(n.Children) == 1 && n.Children[0].Key == "Condition" {
		return n.Children[0]
	}
	return functionField(n)
}

func (p *parser) list(e *expr) {
	items := make([]*expr, len(e.node.Children))
	for i, child := range e.node.Children {
		items[i] = p.expr(child)
	}
	if slices.ContainsFunc(items, func(item *expr) bool { return item.literal == nil }) {
		e.binding = func(b *binder, s *scope) term { return newList(b.bindAll(items, s)) }
		return
	}
	values := make([]value.Value, len(items))
	for i, item := range items {
		values[i] = item.literal.value
		e.weight += item.weight
	}
	e.literal = &constant{value.List(values...)}
}

func (p *parser) object(e *expr) {
	entries := parseEntries(p, e.node, p.expr)
	varies := func(field entry[*expr]) bool {
		return field.loop != nil || field.body.literal == nil || p.usesIdentifier(field.node.Key)
	}
	if slices.ContainsFunc(entries, varies) {
		e.binding = func(b *binder, s *scope) term { return b.object(entries, s) }
		return
	}
	fields := make(map[string]value.Value, len(entries))
	for _, field := range entries {
		fields[field.node.Key] = field.body.literal.value
		e.weight += len(field.node.Key) + field.body.weight
	}
	e.literal = &constant{value.Map(fields)}
}

func (b *binder) object(entries []entry[*expr], s *scope) term {
	fields := make([]field, 0, len(entries))
	seen := map[string]bool{}
	complete := expandEntries(b, entries, s, func(key loopKey, e entry[*expr], s *scope) {
		if key.known && seen[key.text] {
			b.repeatedKey(e.node, key.text)
		}
		seen[key.text] = true
		fields = append(fields, field{key.text, b.bind(e.body, s)})
	})
	if !complete {
		return unknown
	}
	return newMap(fields)
}
