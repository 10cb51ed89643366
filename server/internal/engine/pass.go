package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/belay-run/belay/server/internal/engine/graph"
	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/engine/object"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// pass walks a revision, or one cell of it, and chooses a row for each path. It
// deletes nothing that it could do without, so it can always be undone.
type pass struct {
	*run
	policy
	ctx  context.Context
	stop context.CancelFunc
	// phase and cell are where its failures are recorded.
	phase   record.Phase
	cell    string
	consent record.Consent

	mu        sync.Mutex
	failed    bool
	selection plan.Selection
	exported  []record.Output
}

// upstream is what a resource gets from those that come before it.
type upstream struct {
	// edges are the IDs of the rows that it depends on, and that the nests around it do.
	edges []string
	// secrets may have gone into any of its sensitive properties.
	secrets []string
}

func (r *run) newPass(ctx context.Context, phase record.Phase, how policy) *pass {
	p := &pass{run: r, policy: how, phase: phase, selection: plan.Selection{}}
	p.ctx, p.stop = context.WithCancel(ctx)
	return p
}

// walkRevision converges on a whole revision, and returns its outputs.
func (p *pass) walkRevision(number int) (outputs []record.Output, ok bool) {
	if err := p.catchPanic(p.alive, p.stack, func() { outputs, ok = p.walkRoot(number) }); err != nil {
		p.fail(p.ctx, err, record.Failure{})
	}
	return outputs, ok
}

func (p *pass) walkRoot(number int) ([]record.Output, bool) {
	source := p.openRevision(number, "")
	if source == nil {
		return nil, false
	}
	if p.planned {
		p.consent = source.Revision.Consent
	}
	var from upstream
	for _, known := range source.Revision.Facts {
		from.secrets = append(from.secrets, known.Answer.Secrets()...)
	}
	root, problems := source.Root()
	if root == nil {
		p.fail(p.ctx, problems, record.Failure{})
		return nil, false
	}
	_, outputs, ok := p.walkScope(p.ctx, root, "", from)
	return outputs, ok
}

// openRevision returns a stored revision. Otherwise it blames a path, and returns nil.
func (p *pass) openRevision(number int, path string) *plan.Source {
	source, err := p.Sources.Stored(p.working, p.stack, number)
	if err != nil && p.halted() == nil {
		p.fail(p.ctx, err, record.Failure{Path: path})
	}
	return source
}

// walkScope converges on the resources of one template, and returns the IDs of their rows.
func (p *pass) walkScope(ctx context.Context, scope *plan.Scope, path string, from upstream) (members []string, outputs []record.Output, ok bool) {
	resources := scope.Resources
	position := make(map[string]int, len(resources))
	after := make([][]int, len(resources))
	turns := make([]template.Turn, len(resources))
	for i, resource := range resources {
		position[resource.ID] = i
		turns[i] = p.turnOf(scope, resource)
		for _, id := range slices.Concat(resource.DependsOn, turns[i].After) {
			after[i] = append(after[i], position[id])
		}
	}
	// Sibling nests share the list, so it must not grow in place.
	from.secrets = slices.Clip(from.secrets)
	for _, parameter := range scope.Parameters {
		from.secrets = slices.Clip(append(from.secrets, parameter.Secrets()...))
	}
	p.journal.Record(journal.Entry{Progress: record.Progress{Total: len(resources)}})

	members = make([]string, len(resources))
	succeeded := p.walker.Walk(ctx, graph.Graph{
		After:     after,
		OnlyWaits: func(i int) bool { return plan.IsNest(resources[i].Type) },
		Visit: func(i int) bool {
			resource := resources[i]
			if p.pauseBefore(ctx, scope, turns[i]) != nil {
				return false
			}
			own := upstream{edges: slices.Clone(from.edges), secrets: from.secrets}
			for _, id := range resource.DependsOn {
				own.edges = append(own.edges, members[position[id]])
			}
			slices.Sort(own.edges)
			var row *record.Resource
			if err := p.catchPanic(p.alive, p.stack, func() { row = p.visit(ctx, scope, resource, own) }); err != nil {
				p.fail(ctx, err, record.Failure{Path: scope.PathOf(resource), Place: resource.Place})
			}
			if row != nil {
				members[i] = row.ID
			}
			return row != nil
		},
	})
	if slices.Contains(succeeded, false) {
		return nil, nil, false
	}

	outputs, problems := scope.Publish()
	if problems.Failed() && !p.excuseOutputs(ctx, problems) {
		p.fail(ctx, problems, record.Failure{Path: path})
		return nil, nil, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exported = append(p.exported, outputs...)
	return members, outputs, true
}

// visit converges on one resource, and returns its row. If it returns nil, the
// failure is on record, or the pass was stopped.
func (p *pass) visit(ctx context.Context, scope *plan.Scope, resource *template.Resource, from upstream) (row *record.Resource) {
	d, problems := scope.Resolve(resource)
	if d == nil {
		d = p.resolveAsItIs(scope, resource, problems)
	}
	switch {
	case d == nil:
		p.fail(ctx, problems, record.Failure{Path: scope.PathOf(resource), Place: resource.Place})
	case d.IsCell() && p.isolatesCells:
		row = p.applyCell(ctx, d, from)
	case plan.IsNest(resource.Type):
		row = p.convergeNest(ctx, d, from)
		if row != nil {
			p.journal.Record(journal.Entry{Put: []*record.Resource{row}})
		}
	default:
		var err error
		row, err = p.convergeObject(ctx, d, from)
		if err == nil {
			err = p.rereadAlteredBy(ctx, scope, d, row)
		}
		if err != nil {
			p.fail(ctx, err, record.Failure{Path: d.Path, Place: resource.Place})
			return nil
		}
	}
	if row != nil {
		scope.Set(d, row.Outputs)
		p.choose(d, row)
		p.journal.Record(journal.Entry{Progress: record.Progress{Done: 1}})
	}
	return row
}

// choose makes a row the one that a commit will make live at its path.
func (p *pass) choose(d *plan.Desired, row *record.Resource) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.selection[d.Path] = plan.Selected{
		ID:             row.ID,
		RetainReplaced: d.UpdateReplacePolicy != template.Delete,
		Protected:      d.Protected,
		DeletionPolicy: d.PolicyFor(row),
		Outdated:       d.Outdated,
	}
}

// fail records why a resource did not converge. An interruption is no failure.
func (p *pass) fail(ctx context.Context, err error, failure record.Failure) {
	failure.Phase = p.phase
	failure.Cell = p.cell
	e := object.FailureEntry(ctx, err, failure)
	if len(e.Failures) > 0 {
		if p.failsFast {
			p.stop()
		}
		p.mu.Lock()
		p.failed = true
		p.mu.Unlock()
	}
	p.journal.Record(e)
}
