package cloudformation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
)

// segment is a piece of a Fn::Sub string: text, or the inside of ${...}.
type segment struct {
	text        string
	placeholder bool
}

func (p *parser) sub(n *document.Node) compiler.Binding {
	text := n
	var variables []*compiler.Expr
	if n.Kind == document.List {
		if !p.Takes(n, 1, 2, "text, or [text, {name: value}]") {
			return compiler.Invalid
		}
		text = n.Children[0]
		if len(n.Children) == 2 {
			for _, variable := range p.Fields(n.Children[1]) {
				variables = append(variables, p.Operand(variable))
			}
		}
	}
	segments := p.segments(text)

	return func(b *compiler.Binder, s *compiler.Scope) compiler.Term {
		bound := make(map[string]compiler.Term, len(variables))
		for _, variable := range variables {
			bound[b.Interpolate(variable.Node, variable.Node.Key, s).Text()] = b.Bind(variable, s)
		}
		if !b.Spend(text, len(text.Text)+compiler.ValueWeight*len(segments)) {
			return compiler.Unknown
		}
		parts := make([]compiler.Term, 0, len(segments))
		for _, segment := range segments {
			if part := bindSegment(b, text, segment, bound, s); part != compiler.NoValue {
				parts = append(parts, part)
			}
		}
		return b.Concatenate(text, parts)
	}
}

func (p *parser) segments(n *document.Node) []segment {
	var segments []segment
	for rest := p.Text(n); rest != ""; {
		before, after, found := strings.Cut(rest, "${")
		if before != "" {
			segments = append(segments, segment{text: before})
		}
		if !found {
			break
		}
		if escaped, ok := strings.CutPrefix(after, "!"); ok {
			// The escaped "${" is a segment of its own, or a loop would take "${!Name}" for "${Name}".
			segments = append(segments, segment{text: "${"})
			rest = escaped
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			p.Errorf(n, `a "${" is never closed. Close it, or write "${!" for the characters themselves.`)
			break
		}
		segments = append(segments, segment{strings.TrimSpace(after[:end]), true})
		rest = after[end+1:]
	}
	return segments
}

// closingBrace skips inner pairs, as a loop may write ${Subnet${Zone}.Arn}.
func closingBrace(text string) int {
	depth := 0
	for i := range len(text) {
		switch {
		case text[i] == '{':
			depth++
		case text[i] == '}' && depth == 0:
			return i
		case text[i] == '}':
			depth--
		}
	}
	return -1
}

func bindSegment(b *compiler.Binder, n *document.Node, piece segment, variables map[string]compiler.Term, s *compiler.Scope) compiler.Term {
	if !piece.placeholder {
		return compiler.Constant(b.Interpolate(n, piece.text, s))
	}
	expanded := b.Interpolate(n, piece.text, s)
	if expanded.IsUnknown() {
		return compiler.Unknown
	}
	name := expanded.Text()
	if variable, ok := variables[name]; ok {
		return variable
	}
	if strings.Contains(name, ".") {
		return bindAttribute(b, n, name)
	}
	t, declared := bindRef(b, n, name, s)
	if !declared {
		hint := suggestRef(b, name, s, slices.Collect(maps.Keys(variables))...)
		if hint == "" {
			hint = fmt.Sprintf(" Write ${!%s} to keep it as text.", name)
		}
		b.Errorf(n, "there is no variable, parameter or resource %q.%s", name, hint)
	}
	return t
}
