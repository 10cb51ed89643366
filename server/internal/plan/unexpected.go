package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// CheckReplacement refuses a replacement that the template's own system would not
// make, unless the template or the user has said what becomes of the old object.
func (d *Desired) CheckReplacement(decision Decision, consent record.Consent) error {
	if len(decision.Forcing) == 0 {
		return nil
	}
	for _, name := range decision.Forcing {
		if !slices.Contains(decision.DiffOf(decision.Replaced).Unexpected, name) {
			return nil // it would be replaced anyway
		}
	}
	policyGiven := d.Resource.UpdateReplacePolicyWritten || d.UpdateReplacePolicy != template.Delete
	if policyGiven || slices.Contains(consent.DeleteFirst, d.Path) || record.WithinAny(d.Path, consent.Named) {
		return nil
	}
	err := fmt.Errorf("%s cannot change in place, and a new %s would not have the old one's data. Undo the change, "+
		"or ask for a replacement: give the resource an UpdateReplacePolicy of Retain or Delete, or have the old one deleted first "+
		"(in a drift repair, name it as one that may be replaced)",
		strings.Join(decision.Forcing, " and "), d.ShownType())
	stack := d.Spec.Mark.StackName
	return remedy.Attach(err, remedy.DeleteFirst.OnResource(stack, d.Path), remedy.ReplaceInRepair.OnResource(stack, d.Path))
}

func (p *planner) checkReplacement(d *Desired, decision Decision) {
	err := d.CheckReplacement(decision, p.consent)
	if err == nil {
		return
	}
	for _, name := range decision.Forcing {
		if d.Spec.Properties.Get(name).Known() {
			p.report(Explain(err, d.Resource.PlaceOf(name))...)
			return
		}
	}
	// The values may turn out to be the same. If not, the engine refuses.
	warning := d.Resource.Place.Warningf("the update will fail if a value that is not known yet changes: %s.", err)
	p.report(template.Remedied(warning, remedy.Of(err)...))
}
