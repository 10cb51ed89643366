package cloudformation

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// parser checks syntax. After a problem it returns a stand-in and goes on, so
// that one pass finds them all. Its methods take a nil node for an absent field.
type parser struct {
	*reporter
	catalog  template.Catalog
	types    map[string]*resourceType // those met so far
	matcher  matcher
	program  *program
	includes []template.Mention

	section     section
	identifiers []string // of the loops around the node being parsed
	// resolving is set where a value reaches a provider as it stands, which is
	// where dynamic references are resolved.
	resolving bool
}

// section decides which functions are allowed.
type section uint8

const (
	elsewhere section = iota
	inRules
	inConditions
	inProperties
)

// fields returns the fields of a map that must be written out. Null has none.
func (p *parser) fields(n *document.Node) []*document.Node {
	switch {
	case n == nil || n.Kind == value.KindNull:
		return nil
	case n.Kind != value.KindMap || functionField(n) != nil:
		p.errorf(n, "this must be a map, not %s.", describe(n))
		return nil
	}
	return n.Children
}

// record checks that n is a map with no keys but the known ones, and reports
// whether it is a map at all.
func (p *parser) record(n *document.Node, owner, noun string, known ...string) bool {
	if n == nil {
		return false
	}
	if n.Kind != value.KindMap || functionField(n) != nil {
		p.errorf(n, "%s must be a map, not %s.", owner, describe(n))
		return false
	}
	for _, field := range n.Children {
		if slices.Contains(known, field.Key) {
			continue
		}
		hint := p.suggest(field.Key, among(known...))
		if hint == "" {
			hint = " It can have " + strings.Join(known, ", ") + "."
		}
		p.keyErrorf(field, "%s has no %s %q.%s", owner, noun, field.Key, hint)
	}
	return true
}

// require returns a field of the map n, and reports it if it is missing.
func (p *parser) require(n *document.Node, key string) *document.Node {
	field := n.Get(key)
	if field == nil {
		p.keyErrorf(n, "%s is missing. Add it.", key)
	}
	return field
}

// text returns a scalar that must be written out.
func (p *parser) text(n *document.Node) string {
	if n == nil || n.Kind == value.KindNull {
		return ""
	}
	if !n.IsScalar() {
		p.errorf(n, "this must be plain text, not %s.", describe(n))
	}
	return n.Text
}

// items returns the items of a list that must be written out.
func (p *parser) items(n *document.Node) []*document.Node {
	if n == nil {
		return nil
	}
	if n.Kind != value.KindList {
		p.errorf(n, "this must be a list, not %s.", describe(n))
		return nil
	}
	return n.Children
}

func describe(n *document.Node) string {
	if field := functionField(n); field != nil {
		return "a call of " + field.Key
	}
	return n.Kind.String()
}

// checkName holds a declared name to what can be part of a logical path and of
// a Fn::Sub placeholder.
func (r *reporter) checkName(n *document.Node, name string) {
	foreign := func(c rune) bool { return !isAlphanumeric(c) && c != '_' && c != '-' }
	if name == "" || len(name) > maxNameLength || strings.ContainsFunc(name, foreign) {
		r.keyErrorf(n, "%q cannot be a name. Use 1 to %d letters, digits, hyphens and underscores.", name, maxNameLength)
	}
}

func isAlphanumeric(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
