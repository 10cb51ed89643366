package compiler

import (
	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Mappings parses the section that FindInMap searches.
func (p *Parser) Mappings(section *document.Node) map[string]value.Value {
	mappings := map[string]value.Value{}
	for _, mapping := range p.Fields(section) {
		for _, row := range p.Fields(mapping) {
			for _, cell := range p.Fields(row) {
				p.RefuseFunctions(cell, "a mapping")
			}
		}
		mappings[mapping.Key] = template.ValueOf(mapping)
	}
	return mappings
}

// RefuseFunctions reports each call in what must be plain data.
func (p *Parser) RefuseFunctions(n *document.Node, where string) {
	if field := FunctionField(n); field != nil {
		p.Errorf(n, "%s cannot be used in %s. Write the value out.", field.Key, where)
		return
	}
	for _, child := range n.Children {
		p.RefuseFunctions(child, where)
	}
}

// FindInMap parses Fn::FindInMap.
func (p *Parser) FindInMap(n *document.Node) Binding {
	if !p.Takes(n, 3, 4, "[mapping, top-level key, second-level key], and optionally {DefaultValue: value}") {
		return Invalid
	}
	search := &mapSearch{name: p.Operand(n.Children[0]), keys: [2]*Expr{p.Operand(n.Children[1]), p.Operand(n.Children[2])}}
	if len(n.Children) == 4 && p.Record(n.Children[3], "the fourth argument of Fn::FindInMap", "key", "DefaultValue") {
		search.fallback = p.Operand(p.Require(n.Children[3], "DefaultValue"))
	}
	return search.bind
}

type mapSearch struct {
	name     *Expr
	keys     [2]*Expr
	fallback *Expr // nil if there is none
}

func (m *mapSearch) bind(b *Binder, s *Scope) Term {
	name := b.SettleText(m.name, s, "the name of a mapping")
	keys := [2]value.Value{b.SettleText(m.keys[0], s, "a mapping's key"), b.SettleText(m.keys[1], s, "a mapping's key")}
	secret := name.IsSensitive() || keys[0].IsSensitive() || keys[1].IsSensitive()

	found, declared := b.program.Mappings[name.Text()]
	if !declared {
		if !name.IsUnknown() {
			b.Errorf(m.name.Node, "there is no mapping %v.%s", name, b.suggestValue(name, KeysOf(b.program.Mappings)))
		}
		found = value.Unknown()
	} else if b.Checking && m.fallback == nil && keys[0].IsUnknown() {
		m.checkColumn(b, found, keys[1])
	}
	for i, key := range keys {
		if found.IsUnknown() || key.IsUnknown() {
			found = value.Unknown()
			break
		}
		within := found
		var present bool
		found, present = within.Lookup(key.Text())
		if present {
			continue
		}
		if m.fallback != nil {
			return b.Bind(m.fallback, s)
		}
		b.ValueErrorf(m.keys[i].Node, "the mapping %v has no key %v at this level.%s", name, key, b.suggestValue(key, within.Keys))
		return Unknown
	}

	if m.fallback != nil && (b.Checking || found.IsUnknown()) {
		if fallback := b.bindTentatively(m.fallback, s); found.IsUnknown() && either(fallback, Unknown) == maybeNoValue {
			return maybeNoValue
		}
	}
	return b.Produce(m.name.Node, found.SensitiveIf(secret))
}

// checkColumn reports a second-level key that no top-level key would find.
func (m *mapSearch) checkColumn(b *Binder, mapping, key value.Value) {
	if key.IsUnknown() || !b.Spend(m.name.Node, ValueWeight*mapping.Len()) {
		return
	}
	rows := mapping.Fields()
	for _, row := range rows {
		if _, present := row.Lookup(key.Text()); present {
			return
		}
	}
	b.ValueErrorf(m.keys[1].Node, "no entry of this mapping has the key %v.%s", key, b.suggestValue(key, func() (keys []string) {
		for _, row := range rows {
			keys = append(keys, row.Keys()...)
		}
		return keys
	}))
}
