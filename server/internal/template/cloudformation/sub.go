package cloudformation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// segment is a piece of a Fn::Sub string: text, or the inside of ${...}.
type segment struct {
	text        string
	placeholder bool
}

func (p *parser) sub(n *document.Node) binding {
	text := n
	var variables []*expr
	if n.Kind == value.KindList {
		if !p.takes(n, 1, 2, "text, or [text, {name: value}]") {
			return invalid
		}
		if text = n.Children[0]; len(n.Children) == 2 {
			for _, variable := range p.fields(n.Children[1]) {
				variables = append(variables, p.operand(variable))
			}
		}
	}
	segments := p.segments(text)

	return func(b *binder, s *scope) term {
		bound := make(map[string]term, len(variables))
		for _, variable := range variables {
			bound[b.expandText(variable.node, variable.node.Key, s).text] = b.bind(variable, s)
		}
		if !b.spend(text, len(text.Text)+valueWeight*len(segments)) {
			return unknown
		}
		parts := make([]term, 0, len(segments))
		for _, segment := range segments {
			if part := b.segment(text, segment, bound, s); part != noValue {
				parts = append(parts, part)
			}
		}
		return b.concatenate(text, parts)
	}
}

func (p *parser) segments(n *document.Node) []segment {
	var segments []segment
	for rest := p.text(n); rest != ""; {
		before, after, found := strings.Cut(rest, "${")
		if before != "" {
			segments = append(segments, segment{text: before})
		}
		if !found {
			break
		}
		if escaped, ok := strings.CutPrefix(after, "!"); ok {
			// Its own segment, or a loop would take "${!Name}" for "${Name}".
			segments, rest = append(segments, segment{text: "${"}), escaped
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			p.errorf(n, `a "${" is never closed. Close it, or write "${!" for the characters themselves.`)
			break
		}
		segments, rest = append(segments, segment{strings.TrimSpace(after[:end]), true}), after[end+1:]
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

func (b *binder) segment(n *document.Node, piece segment, variables map[string]term, s *scope) term {
	if !piece.placeholder {
		return &constant{b.interpolate(n, piece.text, s)}
	}
	expanded := b.expandText(n, piece.text, s)
	name := expanded.text
	if variable, ok := variables[name]; ok {
		return variable
	}
	if !expanded.known {
		return unknown
	}
	if strings.Contains(name, ".") {
		return b.attribute(n, name)
	}
	t, declared := b.ref(n, name, s)
	if !declared {
		hint := b.suggestRef(name, s, slices.Collect(maps.Keys(variables))...)
		if hint == "" {
			hint = fmt.Sprintf(" Write ${!%s} to keep it as text.", name)
		}
		b.errorf(n, "there is no variable, parameter or resource %q.%s", name, hint)
	}
	return t
}
