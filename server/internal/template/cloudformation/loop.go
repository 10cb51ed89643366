package cloudformation

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// entry is a field of a map in which Fn::ForEach may appear: a body or a loop.
type entry[Body any] struct {
	node *document.Node
	body Body
	loop *loop[Body]
}

type loop[Body any] struct {
	identifier string
	collection *expr
	entries    []entry[Body]
}

func isLoop(key string) bool { return key == "Fn::ForEach" || strings.HasPrefix(key, "Fn::ForEach::") }

func parseEntries[Body any](p *parser, n *document.Node, parse func(*document.Node) Body) []entry[Body] {
	fields := p.fields(n)
	entries := make([]entry[Body], 0, len(fields))
	for _, field := range fields {
		switch {
		case isFunctionName(field.Key):
			p.keyErrorf(field, "%s has other keys beside it, but a function must be alone in its map. Check the indentation.", field.Key)
		case !isLoop(field.Key):
			entries = append(entries, entry[Body]{node: field, body: parse(field)})
		case p.takes(field, 3, 3, "[identifier, collection, {key: value}]"):
			entries = append(entries, entry[Body]{node: field, loop: parseLoop(p, field, parse)})
		}
	}
	return entries
}

func parseLoop[Body any](p *parser, n *document.Node, parse func(*document.Node) Body) *loop[Body] {
	identifier := n.Children[0]
	l := &loop[Body]{identifier: p.text(identifier), collection: p.operand(n.Children[1])}
	p.checkName(identifier, l.identifier)
	if slices.Contains(p.identifiers, l.identifier) {
		p.errorf(identifier, "an outer loop already has the identifier %q. Rename one.", l.identifier)
	}
	p.identifiers = append(p.identifiers, l.identifier)
	l.entries = parseEntries(p, n.Children[2], parse)
	p.identifiers = p.identifiers[:len(p.identifiers)-1]
	return l
}

// usesIdentifier reports whether text differs from one iteration to the next.
func (p *parser) usesIdentifier(text string) bool {
	return slices.ContainsFunc(p.identifiers, func(identifier string) bool {
		return strings.Contains(text, "${"+identifier+"}") || strings.Contains(text, "&{"+identifier+"}")
	})
}

// scope holds the current item of each loop around an expression. It is nil
// outside all loops.
type scope struct {
	identifier string
	item       value.Value
	outer      *scope
}

func (s *scope) lookup(identifier string) (value.Value, bool) {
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
func expandEntries[Body any](b *binder, entries []entry[Body], s *scope, visit func(loopKey, entry[Body], *scope)) bool {
	complete := true
	for _, e := range entries {
		if e.loop == nil {
			key := b.expandText(e.node, e.node.Key, s)
			visit(key, e, s)
			complete = complete && key.known
			continue
		}
		for _, item := range b.collection(e.loop.collection, s) {
			if !b.spend(e.node, valueWeight) {
				return false
			}
			expanded := expandEntries(b, e.loop.entries, &scope{e.loop.identifier, item, s}, visit)
			complete = complete && expanded && !item.IsUnknown()
		}
	}
	b.undecided = b.undecided || !complete
	return complete
}

func (b *binder) collection(e *expr, s *scope) []value.Value {
	list := b.settle(e, s, "a loop's collection")
	switch {
	case list.HasSensitive():
		b.errorf(e.node, "a loop's collection cannot hold a secret, as its items become keys. Use a parameter without NoEcho.")
	case list.IsUnknown():
	case list.Kind() != value.KindList:
		b.valueErrorf(e.node, "%v.", mustBe("a loop's collection", "a list", list))
	case slices.ContainsFunc(list.Items(), func(item value.Value) bool { return !item.IsScalar() && !item.IsUnknown() }):
		b.valueErrorf(e.node, "a loop's items must be strings, numbers or booleans. Loop over names, and look the rest up with Fn::FindInMap.")
	default:
		return list.Items()
	}
	return []value.Value{value.Unknown()}
}

func (b *binder) repeatedKey(n *document.Node, key string) {
	b.keyErrorf(n, "with loops expanded, the key %q appears twice. Put each loop's identifier in the key, and keep its items distinct.", key)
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
func (b *binder) expandText(n *document.Node, text string, s *scope) loopKey {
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
		item, found := s.lookup(text[start+1 : end])
		switch {
		case !found || start < 1 || text[start-1] != '$' && text[start-1] != '&':
			expanded.WriteString(text[:end+1])
		case item.IsUnknown():
			expanded.WriteString(text[:start-1] + gap)
			known = false
		case !b.spend(n, len(item.Text())):
			return loopKey{gap, false}
		case text[start-1] == '&':
			expanded.WriteString(text[:start-1] + strings.Map(keepAlphanumeric, item.Text()))
		default:
			expanded.WriteString(text[:start-1] + item.Text())
		}
		if expanded.Len() > maxStringBytes {
			b.abandon(n, "%v.", errStringTooLong)
			return loopKey{gap, false}
		}
		text = text[end+1:]
	}
	expanded.WriteString(text)
	b.spend(n, expanded.Len())
	return loopKey{expanded.String(), known}
}

// interpolate is expandText for a value.
func (b *binder) interpolate(n *document.Node, text string, s *scope) value.Value {
	if expanded := b.expandText(n, text, s); expanded.known {
		return value.String(expanded.text)
	}
	return value.Unknown()
}

func keepAlphanumeric(c rune) rune {
	if isAlphanumeric(c) {
		return c
	}
	return -1
}
