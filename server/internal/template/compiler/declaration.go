package compiler

import (
	"slices"

	"github.com/belay-run/belay/internal/document"
)

// declaration is one named member of a section, with loops expanded.
type declaration[Body, State any] struct {
	name  string
	node  *document.Node
	Body  Body
	scope *Scope
	state State
}

// declarations are the members of one section, for one binder.
type declarations[Body, State any] struct {
	all    []*declaration[Body, State] // in the order written
	byName map[string]*declaration[Body, State]
	// open holds the keys of loops over an unknown collection. Their members
	// are in all, so that they are checked, but have no name yet.
	open []loopKey
}

func (d *declarations[Body, State]) declare(b *Binder, entries []Entry[Body]) {
	d.byName = make(map[string]*declaration[Body, State], len(entries))
	expandEntries(b, entries, nil, func(key loopKey, e Entry[Body], s *Scope) {
		member := &declaration[Body, State]{node: e.node, Body: e.body, scope: s}
		switch {
		case len(d.all) == maxDeclarations:
			b.abandon(e.node, "the section has more than %d members. Split the template.", maxDeclarations)
		case !key.known:
			d.all = append(d.all, member)
			d.open = append(d.open, key)
		case d.byName[key.text] != nil:
			b.repeatedKey(e.node, key.text)
		default:
			b.program.dialect.checkName(b.Reporter, e.node, key.text)
			member.name = key.text
			d.all = append(d.all, member)
			d.byName[key.text] = member
		}
	})
}

// mayHave reports whether a loop that cannot be expanded yet might declare name.
func (d *declarations[Body, State]) mayHave(b *Binder, n *document.Node, name string) bool {
	return !b.Spend(n, len(d.open)) || slices.ContainsFunc(d.open, func(key loopKey) bool { return key.mayBe(name) })
}
