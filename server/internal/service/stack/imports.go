package stack

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template"
)

// carryImports adds to the draft the imports of two attempts that did not commit: the revision that the spec
// goes back to, and the stack's last. Otherwise the change would create a duplicate of each object to import.
func (s *Service) carryImports(ctx context.Context, d *draft, spec Spec) error {
	if spec.ForgetImports || spec.recovering {
		return nil
	}
	var attempts []*record.Revision
	if spec.Revision > 0 && !d.base.WasCommitted {
		attempts = append(attempts, d.base)
	}
	if d.stack.Latest > d.stack.Committed {
		last, err := s.Store.Revision(ctx, d.stack.ID, d.stack.Latest)
		if err != nil {
			return err
		}
		attempts = append(attempts, last)
	}
	carried := map[string]string{}
	for _, attempt := range attempts {
		// A recovery's Given holds supplied values, not imports.
		if len(attempt.Scanned) == 0 {
			maps.Copy(carried, attempt.Consent.Given)
		}
	}
	if len(carried) == 0 {
		return nil
	}
	consent := &d.revision.Consent
	for _, path := range slices.Sorted(maps.Keys(carried)) {
		if _, given := spec.Given[path]; !given {
			consent.Carried = append(consent.Carried, path)
		}
	}
	consent.Given = carried
	maps.Copy(consent.Given, spec.Given)
	return nil
}

// checkImports asks the targets about every object to adopt, and reports all the bad ones.
func (s *Service) checkImports(ctx context.Context, p *Proposal, rows []*record.Resource) error {
	if len(p.Imports) == 0 {
		return nil
	}
	inspector := s.Engine.Inspect(ctx, p.stack, rows)
	var problems template.Diagnostics
	// The checks run in order, so that if two resources import one object, the same one always fails.
	for _, adoption := range p.Imports {
		err := inspector.CheckImport(adoption)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case store.Unavailable(err), refusal.TargetUnusable.Is(err):
			return err
		case err == nil:
		case slices.Contains(p.revision.Consent.Carried, adoption.Path):
			problem := adoption.Resource.Place.Errorf(
				"%s An earlier attempt asked for this import. Give it another ID, or drop the import.", record.Sentence(err.Error()))
			problems = append(problems, template.Remedied(problem, append(remedy.Of(err), remedy.ForgetImports.Remedy())...))
		default:
			problems = append(problems, plan.Explain(err, adoption.Resource.Place)...)
		}
	}
	if len(problems) > 0 {
		return problems.Sorted()
	}
	return nil
}
