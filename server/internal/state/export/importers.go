package export

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/template/fact"
)

// Importers returns the sorted names of the stacks that rely on an export.
func Importers(ctx context.Context, q store.Queries, project string, e record.Export) ([]string, error) {
	ids, err := importerIDs(ctx, q, project, e)
	if err != nil {
		return nil, err
	}
	return namesOf(ctx, q, ids)
}

// Use is an export, with the sorted names of the stacks that rely on it.
type Use struct {
	record.Export
	Importers []string
}

// Uses returns those of a stack's exports that other stacks rely on.
func Uses(ctx context.Context, q store.Queries, stack *record.Stack) ([]Use, error) {
	exports, err := q.ExportsOf(ctx, stack.ID)
	if err != nil {
		return nil, err
	}
	return usesOf(ctx, q, stack.Project, exports)
}

func usesOf(ctx context.Context, q store.Queries, project string, exports []record.Export) (uses []Use, err error) {
	for _, e := range exports {
		importers, err := Importers(ctx, q, project, e)
		if err != nil {
			return nil, err
		}
		if len(importers) > 0 {
			uses = append(uses, Use{Export: e, Importers: importers})
		}
	}
	return uses, nil
}

func namesOf(ctx context.Context, q store.Queries, stackIDs []string) ([]string, error) {
	if len(stackIDs) == 0 {
		return nil, nil
	}
	names, err := q.StackNames(ctx, stackIDs)
	return slices.Sorted(maps.Values(names)), err
}

func importerIDs(ctx context.Context, q store.Queries, project string, e record.Export) (ids []string, err error) {
	imports, err := q.Imports(ctx, project, e.Name)
	if err != nil || len(imports) == 0 {
		return nil, err
	}
	scopes, err := reachOf(ctx, q, project, e)
	if err != nil {
		return nil, err
	}
	namesakes, err := q.ExportsNamed(ctx, project, e.Name)
	if err != nil {
		return nil, err
	}
	for _, candidate := range imports {
		revision, err := q.Revision(ctx, candidate.StackID, candidate.Revision)
		if err != nil {
			return nil, err
		}
		if reliesOn(revision, e, scopes, namesakes) && !slices.Contains(ids, candidate.StackID) {
			ids = append(ids, candidate.StackID)
		}
	}
	return ids, nil
}

// reliesOn reports whether a revision imports e, and not an export of the same name in another scope.
func reliesOn(revision *record.Revision, e record.Export, scopes reach, namesakes []record.Export) bool {
	return slices.ContainsFunc(revision.Facts, func(known record.Fact) bool {
		if known.Query.Kind != fact.Export || known.Query.Key != e.Name {
			return false
		}
		from := reach(revision.ExportScopes(known.Query.Alias))
		if revision.AliasedFacts && len(from) == 1 {
			return scopes.overlaps(from)
		}
		// The revision may have looked in any scope. So it relies on e, unless the value that it found is another export's.
		found := func(other record.Export) bool { return known.Answer.Equal(other.Value) }
		return found(e) || !slices.ContainsFunc(namesakes, found) || len(from) == 1 && scopes.overlaps(from)
	})
}

// importGraph says which of a project's stacks import from which. It reads each stack's
// importers once, since its callers ask many questions while they hold the project's lock.
type importGraph struct {
	q         store.Queries
	project   string
	importers map[string][]string // the importers' stack IDs, by the exporter's
}

func newImportGraph(q store.Queries, project string) *importGraph {
	return &importGraph{q: q, project: project, importers: map[string][]string{}}
}

func (g *importGraph) importersOf(ctx context.Context, stackID string) ([]string, error) {
	all, known := g.importers[stackID]
	if known {
		return all, nil
	}
	exports, err := g.q.ExportsOf(ctx, stackID)
	if err != nil {
		return nil, err
	}
	for _, e := range exports {
		ids, err := importerIDs(ctx, g.q, g.project, e)
		if err != nil {
			return nil, err
		}
		all = append(all, ids...)
	}
	g.importers[stackID] = all
	return all, nil
}

// dependants returns the IDs of the stacks that import from one, if only through others.
func (g *importGraph) dependants(ctx context.Context, stackID string) (map[string]bool, error) {
	found := map[string]bool{}
	for queue := []string{stackID}; len(queue) > 0; queue = queue[1:] {
		importers, err := g.importersOf(ctx, queue[0])
		if err != nil {
			return nil, err
		}
		for _, id := range importers {
			if !found[id] {
				found[id] = true
				queue = append(queue, id)
			}
		}
	}
	return found, nil
}

// checkCycle refuses an import that would make two stacks wait for each other's destroy.
func (r *Resolver) checkCycle(ctx context.Context, e record.Export) error {
	if r.stack.ID == "" {
		return nil
	}
	if r.downstream == nil {
		downstream, err := newImportGraph(r.q, r.stack.Project).dependants(ctx, r.stack.ID)
		if err != nil {
			return err
		}
		r.downstream = downstream
	}
	if !r.downstream[e.StackID] {
		return nil
	}
	names, err := namesOf(ctx, r.q, []string{e.StackID})
	if err != nil {
		return err
	}
	return fmt.Errorf("%q is exported by %s, which relies on this stack's exports. Imports cannot form a cycle, "+
		"so pass the value as a parameter", e.Name, strings.Join(names, ", "))
}
