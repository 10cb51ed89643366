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

// harmToImporters says why some rows cannot be restarted without harm to an export
// that another stack imports, or returns "". A restart deletes first, so no rollback
// could keep the export's value.
func (s Service) harmToImporters(ctx context.Context, q store.Queries, stack *record.Stack, live []*record.Resource, doomed []string) (string, error) {
	if imported, err := export.IsImported(ctx, q, stack); err != nil || !imported {
		return "", err
	}
	revision, err := q.Revision(ctx, stack.ID, stack.Committed)
	if err != nil {
		return "", err
	}
	bundle, err := q.Bundle(ctx, revision.BundleID)
	if err != nil {
		return "", err
	}
	// A plan without the doomed rows shows which exports depend on them.
	revision.Consent = record.Consent{}
	staying := slices.DeleteFunc(slices.Clone(live), func(row *record.Resource) bool { return slices.Contains(doomed, row.ID) })
	planned, problems := plan.Make(s.Sources.Draft(ctx, stack, revision, bundle), plan.NewRows(s.Types, staying))
	if planned == nil {
		return "a restart cannot be planned: " + problems.Error(), nil
	}
	change := export.Change{Stack: stack, Revision: revision, Exports: planned.Exports, Incomplete: !planned.ExportsKnown, DeletesEarly: doomed}
	broken, err := change.Broken(ctx, q)
	if err != nil || len(broken) == 0 {
		return "", err
	}
	return fmt.Sprintf("a restart would change the export %q, which is imported by %s", broken[0].Name, strings.Join(broken[0].Importers, ", ")), nil
}
