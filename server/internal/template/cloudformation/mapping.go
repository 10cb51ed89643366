package cloudformation

import (
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

func (p *parser) mappings(section *document.Node) map[string]value.Value {
	mappings := map[string]value.Value{}
	for _, mapping := range p.fields(section) {
		for _, row := range p.fields(mapping) {
			for _, cell := range p.fields(row) {
				p.refuseFunctions(cell, "a mapping")
			}
		}
		mappings[mapping.Key] = mapping.Value()
	}
	return mappings
}

func (p *parser) refuseFunctions(n *document.Node, where string) {
	if field := functionField(n); field != nil {
		p.errorf(n, "%s cannot be used in %s. Write the value out.", field.Key, where)
		return
	}
	for _, child := range n.Children {
		p.refuseFunctions(child, where)
	}
}

func (p *parser) findInMap(n *document.Node) binding {
	if !p.takes(n, 3, 4, "[mapping, top-level key, second-level key], and optionally {DefaultValue: value}") {
		return invalid
	}
	search := &mapSearch{name: p.operand(n.Children[0]), keys: [2]*expr{p.operand(n.Children[1]), p.operand(n.Children[2])}}
	if len(n.Children) == 4 && p.record(n.Children[3], "the fourth argument of Fn::FindInMap", "key", "DefaultValue") {
		search.fallback = p.operand(p.require(n.Children[3], "DefaultValue"))
	}
	return search.bind
}

type mapSearch struct {
	name     *expr
	keys     [2]*expr
	fallback *expr // nil if there is none
}

func (m *mapSearch) bind(b *binder, s *scope) term {
	name := b.settleText(m.name, s, "the name of a mapping")
	keys := [2]value.Value{b.settleText(m.keys[0], s, "a mapping's key"), b.settleText(m.keys[1], s, "a mapping's key")}
	secret := name.IsSensitive() || keys[0].IsSensitive() || keys[1].IsSensitive()

	found, declared := b.program.mappings[name.Text()]
	if !declared {
		if !name.IsUnknown() {
			b.errorf(m.name.node, "there is no mapping %v.%s", name, b.suggestValue(name, keysOf(b.program.mappings)))
		}
		found = value.Unknown()
	} else if b.checking && m.fallback == nil && keys[0].IsUnknown() {
		m.checkColumn(b, found, keys[1])
	}
	for i, key := range keys {
		if found.IsUnknown() || key.IsUnknown() {
			found = value.Unknown()
			break
		}
		within := found
		var present bool
		if found, present = within.Lookup(key.Text()); present {
			continue
		}
		if m.fallback != nil {
			return b.bind(m.fallback, s)
		}
		b.valueErrorf(m.keys[i].node, "the mapping %v has no key %v at this level.%s", name, key, b.suggestValue(key, within.Keys))
		return unknown
	}

	if m.fallback != nil && (b.checking || found.IsUnknown()) {
		if fallback := b.bindTentatively(m.fallback, s); found.IsUnknown() && either(fallback, unknown) == maybeNoValue {
			return maybeNoValue
		}
	}
	return b.produce(m.name.node, found.SensitiveIf(secret))
}

// checkColumn reports a second-level key that no top-level key would find.
func (m *mapSearch) checkColumn(b *binder, mapping, key value.Value) {
	if key.IsUnknown() || !b.spend(m.name.node, valueWeight*mapping.Len()) {
		return
	}
	rows := mapping.Fields()
	for _, row := range rows {
		if _, present := row.Lookup(key.Text()); present {
			return
		}
	}
	b.valueErrorf(m.keys[1].node, "no entry of this mapping has the key %v.%s", key, b.suggestValue(key, func() (keys []string) {
		for _, row := range rows {
			keys = append(keys, row.Keys()...)
		}
		return keys
	}))
}
