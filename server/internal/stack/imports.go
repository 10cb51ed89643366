package stack

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/refusal"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template"
)

// carryImports adds to the draft the imports of an attempt that did not commit.
// Trying again without them would make a second object beside each.
func (s *Service) carryImports(ctx context.Context, d *draft, spec Spec) error {
	if d.stack.Latest <= d.stack.Committed || spec.ForgetImports || spec.recovering {
		return nil
	}
	attempt, err := s.Store.Revision(ctx, d.stack.ID, d.stack.Latest)
	// What a recovery was given is no import.
	if err != nil || len(attempt.Sightings) > 0 || len(attempt.Consent.Given) == 0 {
		return err
	}
	consent := &d.revision.Consent
	consent.Given = maps.Clone(attempt.Consent.Given)
	maps.Copy(consent.Given, spec.Given)
	for _, path := range slices.Sorted(maps.Keys(attempt.Consent.Given)) {
		if _, given := spec.Given[path]; !given {
			consent.Carried = append(consent.Carried, path)
		}
	}
	return nil
}

// checkImports asks the targets about every object to adopt, and reports all the bad ones.
func (s *Service) checkImports(ctx context.Context, p *Proposal, rows []*record.Resource) error {
	if len(p.Imports) == 0 {
		return nil
	}
	inspector := s.Engine.Inspect(ctx, p.stack, rows)
	var problems template.Diagnostics
	// One at a time, so that of two resources that name one object it is always the same that fails.
	for _, adoption := range p.Imports {
		err := inspector.CheckImport(adoption)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case store.Unavailable(err), refusal.TargetUnusable.Is(err):
			return err
		case err == nil:
		case slices.Contains(p.revision.Consent.Carried, adoption.Path):
			problems = append(problems, adoption.Resource.Place.Errorf(
				"%s. An earlier attempt asked for this import. Give it another ID, or pass --forget-imports.", strings.TrimSuffix(err.Error(), ".")))
		default:
			problems = append(problems, plan.Explain(err, adoption.Resource.Place)...)
		}
	}
	if len(problems) > 0 {
		return problems.Sorted()
	}
	return nil
}
