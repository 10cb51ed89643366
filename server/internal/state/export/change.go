package export

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// Change is the exports that a stack is to have under a revision.
type Change struct {
	Stack    *record.Stack
	Revision *record.Revision
	// Exports may have unknown values in a plan.
	Exports []record.Export
	// Incomplete is set if a plan cannot tell whether there will be more.
	Incomplete bool
	// DeletesEarly lists the paths whose objects may go before the stack commits.
	// A rollback cannot bring back the values that those had.
	DeletesEarly []string
}

// Check refuses the change if another stack has one of the names, or imports an
// export that would change or go.
func (c Change) Check(ctx context.Context, q store.Queries) error {
	for _, e := range c.Exports {
		owner, err := c.conflictingStack(ctx, q, e)
		if err != nil {
			return err
		}
		if owner != "" {
			return refusal.AlreadyExists.Errorf("export", e.Name,
				"the stack %s already exports %q. Give this export another name.", owner, e.Name).By(owner)
		}
	}
	broken, err := c.Broken(ctx, q)
	if err != nil || len(broken) == 0 {
		return err
	}
	return broken[0].refusal(c.DeletesEarly)
}

// Breakage is harm to an export that other stacks import.
type Breakage struct {
	Name      string
	Importers []string
	harm      harm
}

type harm uint8

const (
	unharmed harm = iota
	removed
	changed
	atRisk // its next value is unknown, and its present one may not survive a rollback
)

func (b Breakage) refusal(deletesEarly []string) error {
	importers := strings.Join(b.Importers, ", ")
	if b.harm == atRisk {
		return refusal.InUse.Errorf("export", b.Name,
			"the export %q is imported by %s and may change, and this update deletes %s before it commits, which no rollback can undo. "+
				"Update or destroy those stacks first, or make the two changes in separate updates.",
			b.Name, importers, strings.Join(deletesEarly, ", ")).By(b.Importers...)
	}
	verb := "removed"
	if b.harm == changed {
		verb = "changed"
	}
	return refusal.InUse.Errorf("export", b.Name,
		"the export %q cannot be %s while it is imported by %s. Update or destroy those stacks first.",
		b.Name, verb, importers).By(b.Importers...)
}

// Broken is [Change.Breaks] for a caller that has not looked for importers. It looks only for those of harmed exports.
func (c Change) Broken(ctx context.Context, q store.Queries) ([]Breakage, error) {
	current, err := q.ExportsOf(ctx, c.Stack.ID)
	if err != nil {
		return nil, err
	}
	wanted := c.exportsByName()
	harmed := slices.DeleteFunc(current, func(e record.Export) bool { return c.harmTo(e, wanted[e.Name]) == unharmed })
	uses, err := usesOf(ctx, q, c.Stack.Project, harmed)
	return c.Breaks(uses), err
}

// Breaks lists the harm that the change would do to some imported exports.
func (c Change) Breaks(uses []Use) (broken []Breakage) {
	wanted := c.exportsByName()
	for _, use := range uses {
		done := c.harmTo(use.Export, wanted[use.Name])
		if done != unharmed {
			broken = append(broken, Breakage{Name: use.Name, Importers: use.Importers, harm: done})
		}
	}
	return broken
}

func (c Change) exportsByName() map[string][]record.Export {
	byName := make(map[string][]record.Export, len(c.Exports))
	for _, e := range c.Exports {
		byName[e.Name] = append(byName[e.Name], e)
	}
	return byName
}

// harmTo compares an export with the next revision's exports of the same name.
func (c Change) harmTo(e record.Export, namesakes []record.Export) harm {
	at := slices.IndexFunc(namesakes, func(next record.Export) bool {
		return next.Scope == e.Scope || next.Scope == "" || e.Scope == ""
	})
	switch {
	case at < 0 && !c.Incomplete:
		return removed
	case at >= 0 && namesakes[at].Value.Known() && namesakes[at].Value.Equal(e.Value):
		return unharmed
	case at >= 0 && namesakes[at].Value.Known():
		return changed
	case len(c.DeletesEarly) > 0:
		return atRisk
	default:
		return unharmed // the commit checks again
	}
}

// conflictingStack returns the name of another stack that has an export of e's name where e would be seen, or "".
func (c Change) conflictingStack(ctx context.Context, q store.Queries, e record.Export) (string, error) {
	scopes := reach{e.Scope}
	if e.Scope == "" {
		scopes = allScopes(c.Revision)
	}
	seen, _, err := named(ctx, q, c.Stack.Project, e.Name, scopes)
	if err != nil {
		return "", err
	}
	for _, other := range seen {
		if other.StackID != c.Stack.ID {
			names, err := namesOf(ctx, q, []string{other.StackID})
			return strings.Join(names, ", "), err
		}
	}
	return "", nil
}

// Unclaimed returns those of the exports whose names no other stack has.
func (c Change) Unclaimed(ctx context.Context, q store.Queries) (free []record.Export, err error) {
	for _, e := range c.Exports {
		owner, err := c.conflictingStack(ctx, q, e)
		if err != nil {
			return nil, err
		}
		if owner == "" {
			free = append(free, e)
		}
	}
	return free, nil
}

// CheckDestroy refuses to destroy a stack that others import from. It excuses those
// that the stack itself relies on, since one stack of a cycle has to go first, and
// returns their names.
func CheckDestroy(ctx context.Context, q store.Queries, stack *record.Stack) (excused []string, err error) {
	exports, err := q.ExportsOf(ctx, stack.ID)
	if err != nil {
		return nil, err
	}
	imports := newImportGraph(q, stack.Project)
	var cycle []string
	for _, e := range exports {
		importers, err := importerIDs(ctx, q, stack.Project, e)
		if err != nil {
			return nil, err
		}
		var blockers []string
		for _, id := range importers {
			downstream, err := imports.dependants(ctx, id)
			if err != nil {
				return nil, err
			}
			if downstream[stack.ID] {
				cycle = append(cycle, id)
			} else {
				blockers = append(blockers, id)
			}
		}
		names, err := namesOf(ctx, q, blockers)
		if err != nil {
			return nil, err
		}
		if len(names) > 0 {
			return nil, Breakage{Name: e.Name, Importers: names, harm: removed}.refusal(nil)
		}
	}
	return namesOf(ctx, q, cycle)
}
