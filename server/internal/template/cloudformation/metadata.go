package cloudformation

import (
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

const settingsKey = "Belay"

// metadata is a resource's Metadata.
type metadata struct {
	protect, target *expr
	// notes are the rest. Nothing reads them, but as in CloudFormation their
	// references order resources.
	notes []*expr
}

func (p *parser) metadata(n *document.Node) (m metadata) {
	if functionField(n) != nil {
		for _, branch := range branches(n) {
			if settings := branch.Get(settingsKey); settings != nil {
				p.keyErrorf(settings, "Belay's settings cannot be inside a function. Move the Fn::If into Protect or Target.")
			}
		}
		return metadata{notes: []*expr{p.expr(n)}}
	}
	for _, field := range p.fields(n) {
		switch {
		case field.Key == settingsKey:
			if p.record(field, "Metadata.Belay", "setting", "Protect", "Target") {
				m.protect, m.target = p.expr(field.Get("Protect")), p.expr(field.Get("Target"))
			}
			continue
		case field.Key == "AWS::CloudFormation::Init":
			p.warningf(field, "Belay does not serve this to cfn-init, so it will not run. Move the steps to UserData.")
		case field.Get("Protect") != nil || field.Get("Target") != nil:
			// Or a resource that its author took for protected would not be.
			if hint := p.suggest(field.Key, among(settingsKey)); hint != "" {
				p.keyErrorf(field, "Belay reads no settings under %q.%s", field.Key, hint)
			}
		}
		m.notes = append(m.notes, p.expr(field))
	}
	return m
}

func (b *binder) bindMetadata(r *template.Resource, m metadata, s *scope) {
	if m.protect != nil {
		v := b.settle(m.protect, s, "Protect")
		var ok bool
		if r.Protected, ok = v.AsBool(); v.IsUnknown() {
			b.undecided = true
		} else if !ok && (!v.IsNull() || m.protect.literal != nil) {
			b.errorf(m.protect.node, "Protect must be true or false, not %v.", v)
		}
	}
	if m.target != nil {
		if v := b.settle(m.target, s, "Target"); v.Kind() != value.KindNull {
			r.Target, _ = b.name(m.target.node, v, "Target")
		}
	}
	b.valueless = true
	b.bindAll(m.notes, s)
	b.valueless = false
}
