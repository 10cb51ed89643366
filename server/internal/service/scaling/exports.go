package scaling

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/export"
	"github.com/belay-run/belay/server/internal/store"
)

// dropHarmful drops the restarts that would harm an export which another stack imports.
// A restart deletes first, so no rollback could keep the export's value.
func (s Service) dropHarmful(ctx context.Context, q store.Queries, stack *record.Stack, live []*record.Resource, restarts []*answer) error {
	if len(restarts) == 0 {
		return nil
	}
	uses, err := export.Uses(ctx, q, stack)
	if err != nil || len(uses) == 0 {
		return err
	}
	revision, err := q.Revision(ctx, stack.ID, stack.Committed)
	if err != nil {
		return err
	}
	bundle, err := q.Bundle(ctx, revision.BundleID)
	if err != nil {
		return err
	}
	revision.Consent = record.Consent{}
	harmOf := func(doomed []string) string {
		return s.harmToImporters(ctx, s.Sources.Draft(ctx, stack, revision, bundle), stack, live, doomed, uses)
	}

	// Planning holds the project's lock, so one plan clears all the restarts if it can.
	var all []string
	for _, restart := range restarts {
		all = append(all, restart.doomed...)
	}
	if len(restarts) > 1 && harmOf(all) == "" {
		return nil
	}
	for _, restart := range restarts {
		restart.dropped = harmOf(restart.doomed)
	}
	return nil
}

// harmToImporters says why some rows cannot be restarted, or returns "". A plan without them shows which exports depend on them.
func (s Service) harmToImporters(
	ctx context.Context, draft *plan.Source, stack *record.Stack, live []*record.Resource, doomed []string, uses []export.Use,
) string {
	staying := slices.DeleteFunc(slices.Clone(live), func(row *record.Resource) bool { return slices.Contains(doomed, row.ID) })
	planned, problems := s.Engine.Inspect(ctx, stack, staying).Plan(draft)
	if planned == nil {
		return "a restart cannot be planned: " + problems.Error()
	}
	change := export.Change{
		Stack: stack, Revision: draft.Revision, Exports: planned.Exports, Incomplete: !planned.ExportsKnown, DeletesEarly: doomed,
	}
	broken := change.Breaks(uses)
	if len(broken) == 0 {
		return ""
	}
	return fmt.Sprintf("a restart would change the export %q, which is imported by %s",
		broken[0].Name, strings.Join(broken[0].Importers, ", "))
}
