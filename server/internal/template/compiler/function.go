package compiler

import (
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Takes checks that a function's argument is a list of the right length.
func (p *Parser) Takes(n *document.Node, least, most int, usage string) bool {
	ok := n.Kind == document.List && least <= len(n.Children) && len(n.Children) <= most
	if !ok {
		p.Errorf(n, "%s takes %s.", n.Key, usage)
	}
	return ok
}

// Operands parses each item of a list of arguments.
func (p *Parser) Operands(n *document.Node) []*Expr {
	operands := make([]*Expr, len(n.Children))
	for i, child := range n.Children {
		operands[i] = p.Operand(child)
	}
	return operands
}

// CallWithList parses a call whose argument is a list of so many operands.
func (p *Parser) CallWithList(n *document.Node, apply Operation, count int, usage string) Binding {
	if !p.Takes(n, count, count, usage) {
		return Invalid
	}
	return Call(n, apply, p.Operands(n)...)
}

// Call returns the binding that applies an operation to its operands.
func Call(n *document.Node, apply Operation, operands ...*Expr) Binding {
	return func(b *Binder, s *Scope) Term { return b.Call(n, apply, b.BindAll(operands, s)) }
}

// Call applies an operation now if no argument waits for a resource.
func (b *Binder) Call(n *document.Node, apply Operation, arguments []Term) Term {
	values, ok := settledAll(arguments)
	if !ok {
		return &callTerm{n, apply, arguments, b.Env.Reserve}
	}
	result, err := apply(values)
	if err != nil {
		b.ValueErrorf(n, "%v.", err)
		return Unknown
	}
	if b.resolving && result.IsUnknown() && hasDynamic(value.List(values...)) {
		b.cannotLookUp()
	}
	return b.Produce(n, result)
}

// Concatenate joins each run of settled parts, and leaves the rest for later.
func (b *Binder) Concatenate(n *document.Node, parts []Term) Term {
	var merged, run []Term
	endRun := func() {
		if len(run) > 0 {
			merged = append(merged, b.Call(n, Whole(concatenate), run))
			run = nil
		}
	}
	for _, part := range parts {
		if _, ok := Settled(part); ok {
			run = append(run, part)
		} else {
			endRun()
			merged = append(merged, part)
		}
	}
	if len(merged) == 0 {
		return b.Call(n, Whole(concatenate), run)
	}
	endRun()
	return b.Call(n, Whole(concatenate), merged)
}

// FunctionField returns the only field of a map that calls a function in
// CloudFormation's spelling, which Heat shares, or nil. Its key is the function's name
// and its value the argument.
func FunctionField(n *document.Node) *document.Node {
	if n == nil || n.Kind != document.Map || len(n.Children) != 1 {
		return nil
	}
	if field := n.Children[0]; field.Key == "Ref" || IsFunctionName(field.Key) {
		return field
	}
	return nil
}

// IsFunctionName also matches "fn::Sub" and "Fn:Sub", so that they are reported
// and not taken for data.
func IsFunctionName(key string) bool {
	return len(key) > 3 && strings.EqualFold(key[:3], "fn:") && !isLoopKey(key)
}

// Join is CloudFormation's Fn::Join.
func (p *Parser) Join(n *document.Node) Binding {
	if !p.Takes(n, 2, 2, "[delimiter, list]") {
		return Invalid
	}
	operands := p.Operands(n)
	return func(b *Binder, s *Scope) Term {
		arguments := b.BindAll(operands, s)
		delimiter, _ := Settled(arguments[0])
		items, written := arguments[1].(listTerm)
		if !written || !delimiter.IsScalar() {
			return b.Call(n, Whole(join), arguments)
		}
		// Binding the join as a concatenation merges the text between two resources now,
		// so that a dynamic reference in that text can be looked up.
		parts := make([]Term, 0, 2*len(items))
		for _, item := range items {
			parts = append(parts, arguments[0], item)
		}
		return b.Concatenate(n, parts[1:])
	}
}
