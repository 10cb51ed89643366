package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/refusal"
	"github.com/belay-run/belay/server/internal/store"
)

// CheckExports refuses to give a stack these exports if another stack has one of
// the names, or imports one that would change or go. A plan's exports may have
// unknown values, and are not complete if more may turn up.
func CheckExports(ctx context.Context, q store.Queries, stack *record.Stack, exports []record.Export, complete bool) error {
	wanted := make(map[string]record.Export, len(exports))
	for _, export := range exports {
		wanted[export.Name] = export
		owner, err := rival(ctx, q, stack, export.Name)
		if err != nil {
			return err
		}
		if owner != "" {
			return refusal.AlreadyExists.Errorf("export", export.Name,
				"the stack %s already exports %q. Give this export another name.", owner, export.Name).By(owner)
		}
	}
	current, err := q.ExportsOf(ctx, stack.ID)
	if err != nil {
		return err
	}
	for _, export := range current {
		next, stays := wanted[export.Name]
		if stays && (!next.Value.Known() || next.Value.Equal(export.Value)) || !stays && !complete {
			continue
		}
		users, err := q.Importers(ctx, stack.Project, export.Name)
		if err != nil {
			return err
		}
		if len(users) > 0 {
			harm := "removed"
			if stays {
				harm = "changed"
			}
			return refusal.InUse.Errorf("export", export.Name, "the export %q cannot be %s while it is imported by %s. Update or destroy those stacks first.",
				export.Name, harm, strings.Join(users, ", ")).By(users...)
		}
	}
	return nil
}

// rival returns the name of another stack that exports name, or "".
func rival(ctx context.Context, q store.Queries, stack *record.Stack, name string) (string, error) {
	existing, err := q.Export(ctx, stack.Project, name)
	if refusal.NotFound.Is(err) || err == nil && existing.StackID == stack.ID {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	names, err := q.StackNames(ctx, []string{existing.StackID})
	return names[existing.StackID], err
}

// unclaimed returns the exports whose names no other stack has.
func unclaimed(ctx context.Context, q store.Queries, stack *record.Stack, exports []record.Export) (free []record.Export, err error) {
	free = slices.DeleteFunc(slices.Clone(exports), func(export record.Export) bool {
		var owner string
		if err == nil {
			owner, err = rival(ctx, q, stack, export.Name)
		}
		return owner != ""
	})
	return free, err
}
