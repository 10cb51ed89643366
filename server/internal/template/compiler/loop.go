package compiler

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Entry is a field of a map in which Fn::ForEach may appear: a body or a loop.
type Entry[Body any] struct {
	node *document.Node
	body Body
	loop *loop[Body]
}

type loop[Body any] struct {
	identifier string
	collection *Expr
	entries    []Entry[Body]
}

func (p *Parser) isLoop(key string) bool { return p.dialect.Loops && isLoopKey(key) }

func isLoopKey(key string) bool {
	return key == "Fn::ForEach" || strings.HasPrefix(key, "Fn::ForEach::")
}

// ParseEntries parses each field of a section.
func ParseEntries[Body any](p *Parser, n *document.Node, parse func(*document.Node) Body) []Entry[Body] {
	return parseFields(p, p.Fields(n), parse)
}

func parseFields[Body any](p *Parser, fields []*document.Node, parse func(*document.Node) Body) []Entry[Body] {
	entries := make([]Entry[Body], 0, len(fields))
	for _, field := range fields {
		switch {
		case p.dialect.Loops && IsFunctionName(field.Key):
			p.KeyErrorf(field, "%s has other keys beside it, but a function must be alone in its map. Check the indentation.", field.Key)
		case !p.isLoop(field.Key):
			entries = append(entries, Entry[Body]{node: field, body: parse(field)})
		case p.Takes(field, 3, 3, "[identifier, collection, {key: value}]"):
			entries = append(entries, Entry[Body]{node: field, loop: parseLoop(p, field, parse)})
		}
	}
	return entries
}

func parseLoop[Body any](p *Parser, n *document.Node, parse func(*document.Node) Body) *loop[Body] {
	identifier := n.Children[0]
	l := &loop[Body]{identifier: p.Text(identifier), collection: p.Operand(n.Children[1])}
	p.CheckName(identifier, l.identifier)
	if slices.Contains(p.identifiers, l.identifier) {
		p.Errorf(identifier, "an outer loop already has the identifier %q. Rename one.", l.identifier)
	}
	p.identifiers = append(p.identifiers, l.identifier)
	l.entries = ParseEntries(p, n.Children[2], parse)
	p.identifiers = p.identifiers[:len(p.identifiers)-1]
	return l
}

// usesIdentifier reports whether text differs from one iteration to the next.
func (p *Parser) usesIdentifier(text string) bool {
	return slices.ContainsFunc(p.identifiers, func(identifier string) bool {
		return strings.Contains(text, "${"+identifier+"}") || strings.Contains(text, "&{"+identifier+"}")
	})
}

// Scope holds the current item of each loop around an expression. It is nil
// outside all loops.
type Scope struct {
	identifier string
	item       value.Value
	outer      *Scope
}

// Lookup returns the current item of the loop with this identifier.
func (s *Scope) Lookup(identifier string) (value.Value, bool) {
	for ; s != nil; s = s.outer {
		if s.identifier == identifier {
			return s.item, true
		}
	}
	return value.Null(), false
}

// expandEntries visits each entry, once for each pass through its loops. A loop
// over an unknown collection makes one pass with an unknown item, so that its
// body is still checked; the result is then false.
func expandEntries[Body any](b *Binder, entries []Entry[Body], s *Scope, visit func(loopKey, Entry[Body], *Scope)) bool {
	complete := true
	for _, e := range entries {
		if e.loop == nil {
			key := b.expandText(e.node, e.node.Key, s)
			visit(key, e, s)
			complete = complete && key.known
			continue
		}
		for _, item := range b.collection(e.loop.collection, s) {
			if !b.Spend(e.node, ValueWeight) {
				return false
			}
			expanded := expandEntries(b, e.loop.entries, &Scope{e.loop.identifier, item, s}, visit)
			complete = complete && expanded && !item.IsUnknown()
		}
	}
	b.undecided = b.undecided || !complete
	return complete
}

func (b *Binder) collection(e *Expr, s *Scope) []value.Value {
	list := b.Settle(e, s, "a loop's collection")
	switch {
	case list.HasSensitive():
		b.Errorf(e.Node, "a loop's collection cannot hold a secret, as its items become keys. Use a parameter that is not secret.")
	case list.IsUnknown():
	case list.Kind() != value.KindList:
		b.ValueErrorf(e.Node, "%v.", MustBe("a loop's collection", "a list", list))
	case slices.ContainsFunc(list.Items(), func(item value.Value) bool { return !item.IsScalar() && !item.IsUnknown() }):
		b.ValueErrorf(e.Node,
			"a loop's items must be strings, numbers or booleans. Loop over names, and look the rest up with Fn::FindInMap.")
	default:
		return list.Items()
	}
	return []value.Value{value.Unknown()}
}

func (b *Binder) repeatedKey(n *document.Node, key string) {
	b.KeyErrorf(n,
		"with loops expanded, the key %q appears twice. Put each loop's identifier in the key, and keep its items distinct.", key)
}

// loopKey is text with the loops' items filled in. Unless it is known, it has a
// gap for each unknown item.
type loopKey struct {
	text  string
	known bool
}

const gap = "\x00"

func (k loopKey) mayBe(name string) bool {
	prefix, _, _ := strings.Cut(k.text, gap)
	suffix := k.text[strings.LastIndex(k.text, gap)+1:]
	return strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
}

// expandText replaces ${Identifier} with its loop's item, and &{Identifier}
// with the item's letters and digits. It leaves other placeholders as they are.
func (b *Binder) expandText(n *document.Node, text string, s *Scope) loopKey {
	if s == nil {
		return loopKey{text, true}
	}
	var expanded strings.Builder
	known := true
	for {
		end := strings.IndexByte(text, '}')
		if end < 0 {
			break
		}
		start := strings.LastIndexByte(text[:end], '{')
		item, found := s.Lookup(text[start+1 : end])
		switch {
		case !found || start < 1 || text[start-1] != '$' && text[start-1] != '&':
			expanded.WriteString(text[:end+1])
		case item.IsUnknown():
			expanded.WriteString(text[:start-1] + gap)
			known = false
		case !b.Spend(n, len(item.Text())):
			return loopKey{gap, false}
		case text[start-1] == '&':
			expanded.WriteString(text[:start-1] + strings.Map(keepAlphanumeric, item.Text()))
		default:
			expanded.WriteString(text[:start-1] + item.Text())
		}
		if expanded.Len() > MaxStringBytes {
			b.abandon(n, "%v.", ErrStringTooLong)
			return loopKey{gap, false}
		}
		text = text[end+1:]
	}
	expanded.WriteString(text)
	b.Spend(n, expanded.Len())
	return loopKey{expanded.String(), known}
}

// Interpolate is expandText for a value.
func (b *Binder) Interpolate(n *document.Node, text string, s *Scope) value.Value {
	if expanded := b.expandText(n, text, s); expanded.known {
		return value.String(expanded.text)
	}
	return value.Unknown()
}

func keepAlphanumeric(c rune) rune {
	if IsAlphanumeric(c) {
		return c
	}
	return -1
}

// IsAlphanumeric reports whether c is an ASCII letter or digit.
func IsAlphanumeric(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// Identifiers returns the identifiers of the loops around an expression, innermost first.
func (s *Scope) Identifiers() (names []string) {
	for ; s != nil; s = s.outer {
		names = append(names, s.identifier)
	}
	return names
}
