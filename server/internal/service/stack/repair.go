package stack

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// noteDrift gives the draft the rows as their objects are now, so that an
// ordinary plan mends the drift.
func (s *Service) noteDrift(ctx context.Context, d *draft, rows []*record.Resource) error {
	if d.stack.Holder != "" {
		return operation.Busy(d.stack, d.stack.Holder)
	}
	if !d.stack.AtCommitted() {
		return wrongState(d.stack, "a repair would undo the change that is half made. Finish that, or roll it back, first.",
			remedy.Apply.OnStack(d.stack.Name), remedy.RollBack.OnStack(d.stack.Name))
	}
	drifts, err := s.detect(ctx, d.stack, rows)
	if err != nil {
		return err
	}
	for _, drift := range drifts {
		switch drift.State {
		case Changed:
			d.observed = append(d.observed, drift.Row.With(func(row *record.Resource) { row.Object.Properties = drift.properties }))
		case Missing:
			d.observed = append(d.observed, drift.Row.With(func(row *record.Resource) {
				row.Stage = record.Rejected
				row.Object.WasReady = false
				row.SetNote("It was deleted outside Belay.")
			}))
		case Foreign:
			warning := template.Place{Path: drift.Row.Path}.Warningf("it is left alone: %s.", drift.Problem)
			d.warnings = append(d.warnings, template.Remedied(warning, drift.Remedies...))
		case Unchecked:
			return refusal.TargetUnusable.Errorf("resource", drift.Row.Path, "%s cannot be read: %s", drift.Row.Path, drift.Problem).
				With(drift.Remedies...)
		}
	}
	return nil
}

// limitRepair refuses a repair that would replace an object which may hold data,
// unless the user has named it. Nobody who asks for a repair expects to lose anything.
func (s *Service) limitRepair(p *Proposal, spec Spec) error {
	for _, path := range spec.Replace {
		replaced := func(other string) bool { return record.Within(other, path) || record.Within(path, other) }
		if path == "" || !slices.ContainsFunc(p.Replace, replaced) {
			return refusal.Invalid.Errorf("resource", path, "%q is named for replacement, but this change would not replace it.", path)
		}
	}
	if !spec.RepairDrift {
		return nil
	}
	var unnamed []string
	for _, change := range p.Changes {
		if change.Action == plan.Replace && s.holdsData(change.Existing) && !record.WithinAny(change.Path, spec.Replace) {
			unnamed = append(unnamed, change.Path)
		}
	}
	if len(unnamed) > 0 {
		return refusal.WrongState.Errorf("resource", unnamed[0],
			"this repair would replace %s, and a new object has none of the old one's data. Nothing was changed. "+
				"Mend the drift by hand, or name each one that may be replaced.",
			strings.Join(unnamed, ", ")).By(unnamed...).With(remedy.ReplaceInRepair.OnResource(p.stack.Name, unnamed[0]))
	}
	// A nest whose members are known only after apply loses its consent to replace them, unless the user has named it.
	decided := slices.DeleteFunc(slices.Clone(p.Replace), func(path string) bool { return slices.Contains(p.Undecided, path) })
	p.revision.Consent.Replace = slices.Compact(slices.Sorted(slices.Values(slices.Concat(decided, spec.Replace))))
	return nil
}

func (s *Service) holdsData(row *record.Resource) bool {
	served, known := s.Types.Type(row.Type)
	return row.MayHoldData() && (!known || !served.Dataless)
}
