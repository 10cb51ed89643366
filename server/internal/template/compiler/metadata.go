package compiler

import (
	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// SettingsKey holds Belay's own settings in a resource's metadata.
const SettingsKey = "Belay"

// Metadata is a resource's Metadata.
type Metadata struct {
	protect, target *Expr
	// notes are the other fields. Nothing reads them, but as in CloudFormation their references order resources.
	notes []*Expr
}

// Metadata parses a resource's metadata.
func (p *Parser) Metadata(n *document.Node) (m Metadata) {
	if n != nil && p.dialect.Callee(n) != nil {
		for _, branch := range p.Branches(n) {
			if settings := branch.Get(SettingsKey); settings != nil {
				p.KeyErrorf(settings, "Belay's settings cannot be inside a function. Move the condition into Protect or Target.")
			}
		}
		return Metadata{notes: []*Expr{p.Expr(n)}}
	}
	for _, field := range p.Fields(n) {
		switch {
		case field.Key == SettingsKey:
			if p.Record(field, "Metadata.Belay", "setting", "Protect", "Target") {
				m.protect = p.Expr(field.Get("Protect"))
				m.target = p.Expr(field.Get("Target"))
			}
			continue
		case field.Key == "AWS::CloudFormation::Init":
			p.Warningf(field, "Belay does not serve this to cfn-init, so it will not run. Move the steps to UserData.")
		case field.Get("Protect") != nil || field.Get("Target") != nil:
			// A misspelt "Belay" is an error, or a resource that its author took for protected would not be.
			if hint := p.Suggest(field.Key, Among(SettingsKey)); hint != "" {
				p.KeyErrorf(field, "Belay reads no settings under %q.%s", field.Key, hint)
			}
		}
		m.notes = append(m.notes, p.Expr(field))
	}
	return m
}

func (b *Binder) bindMetadata(r *template.Resource, m Metadata, s *Scope) {
	if m.protect != nil {
		v := b.Settle(m.protect, s, "Protect")
		var ok bool
		r.Protected, ok = v.AsBool()
		if v.IsUnknown() {
			b.undecided = true
		} else if !ok && (!v.IsNull() || m.protect.literal != nil) {
			b.Errorf(m.protect.Node, "Protect must be true or false, not %v.", v)
		}
	}
	if m.target != nil {
		if v := b.Settle(m.target, s, "Target"); v.Kind() != value.KindNull {
			r.Target, _ = b.Name(m.target.Node, v, "Target")
		}
	}
	b.valueless = true
	b.BindAll(m.notes, s)
	b.valueless = false
}
