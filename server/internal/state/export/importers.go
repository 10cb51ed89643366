package export

import (
	"context"
	"fmt"
	"maps"
	"slices"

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

// IsImported reports whether another stack relies on any of a stack's exports.
func IsImported(ctx context.Context, q store.Queries, stack *record.Stack) (bool, error) {
	exports, err := q.ExportsOf(ctx, stack.ID)
	if err != nil {
		return false, err
	}
	for _, e := range exports {
		if ids, err := importerIDs(ctx, q, stack.Project, e); err != nil || len(ids) > 0 {
			return len(ids) > 0, err
		}
	}
	return false, nil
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

// reliesOn tells an import of e from that of a namesake in another scope.
func reliesOn(revision *record.Revision, e record.Export, scopes reach, namesakes []record.Export) bool {
	return slices.ContainsFunc(revision.Facts, func(known record.Fact) bool {
		if known.Query.Kind != fact.Export || known.Query.Key != e.Name {
			return false
		}
		from := reach(revision.ExportScopes(known.Query.Alias))
		if revision.AliasedFacts && len(from) == 1 {
			return scopes.overlaps(from)
		}
		// The revision may have looked anywhere, so it relies on e unless what it found is another's value.
		found := func(other record.Export) bool { return known.Answer.Equal(other.Value) }
		return found(e) || !slices.ContainsFunc(namesakes, found) || len(from) == 1 && scopes.overlaps(from)
	})
}

// dependants returns the IDs of the stacks that import from one, if only through others.
func dependants(ctx context.Context, q store.Queries, project, stackID string) (map[string]bool, error) {
	found := map[string]bool{}
	for queue := []string{stackID}; len(queue) > 0; queue = queue[1:] {
		exports, err := q.ExportsOf(ctx, queue[0])
		if err != nil {
			return nil, err
		}
		for _, e := range exports {
			importers, err := importerIDs(ctx, q, project, e)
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
	}
	return found, nil
}

// checkCycle refuses an import that would make two stacks wait for each other's destroy.
func checkCycle(ctx context.Context, q store.Queries, stack *record.Stack, e record.Export) error {
	if stack.ID == "" {
		return nil
	}
	downstream, err := dependants(ctx, q, stack.Project, stack.ID)
	if err != nil || !downstream[e.StackID] {
		return err
	}
	names, err := q.StackNames(ctx, []string{e.StackID})
	if err != nil {
		return err
	}
	return fmt.Errorf("%q is exported by %s, which relies on this stack's exports. Imports cannot form a cycle, "+
		"so pass the value as a parameter", e.Name, names[e.StackID])
}
