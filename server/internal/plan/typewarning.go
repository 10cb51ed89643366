package plan

import (
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template/value"
)

// warnForType passes on what a type has to say of an object that is to be made or changed.
func (p *planner) warnForType(d *Desired, decision Decision) {
	if d.Type.Warn == nil || decision.Step == Keep {
		return
	}
	for _, warning := range d.Type.Warn(d.Spec.Properties, holdings{p.rows, d.Binding}) {
		message := value.Redact(warning.Message, d.Spec.Properties.Secrets())
		p.problems = append(p.problems, d.placeOf(warning.Property).Warningf("%s", message))
	}
}

// holdings is the provider.Holdings of a stack's rows on one account.
type holdings struct {
	rows    *Rows
	binding record.Binding
}

func (h holdings) Has(typeName, id string) bool {
	account := record.Binding{Kind: h.binding.Kind, Account: h.binding.Account}
	if len(h.rows.find(rowKey{binding: account, typeName: typeName, id: id})) > 0 {
		return true
	}
	for _, row := range h.rows.Within("") {
		if row.Type != typeName || row.Binding.Account != account.Account {
			continue
		}
		if row.Outputs.Ref.Text() == id {
			return true
		}
		for _, attribute := range row.Outputs.Attributes {
			if attribute.Text() == id {
				return true
			}
		}
	}
	return false
}
