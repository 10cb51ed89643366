package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// pass walks a revision, or one cell of it, and chooses a row for each path. It
// deletes nothing that it could do without, so it can always be undone.
type pass struct {
	*run
	ctx   context.Context
	stop  context.CancelFunc
	phase record.Phase
	// A restoring pass goes on past failures. Any other stops at its first.
	restoring bool
	// A recovering pass is one of those, that only reads.
	recovering bool
	// cell is the path that its failures are confined to, or "".
	cell    string
	consent record.Consent

	mu        sync.Mutex
	failed    bool
	selection plan.Selection
	exported  []record.Output
}

// lineage is what the members of a template get from all that is around it.
type lineage struct {
	// edges are the rows that the whole nest depends on.
	edges []string
	// secrets may have gone into any sensitive property.
	secrets []string
}

func (r *run) newPass(ctx context.Context, phase record.Phase) *pass {
	p := &pass{run: r, phase: phase, selection: plan.Selection{}}
	p.ctx, p.stop = context.WithCancel(ctx)
	return p
}

func (r *run) newRestoringPass(ctx context.Context, phase record.Phase) *pass {
	p := r.newPass(ctx, phase)
	p.restoring = true
	return p
}

// revision converges on a whole revision, and returns its outputs.
func (p *pass) revision(number int) (outputs []record.Output, ok bool) {
	if err := p.contain(func() { outputs, ok = p.root(number) }); err != nil {
		p.report(p.ctx, err, record.Failure{})
	}
	return outputs, ok
}

func (p *pass) root(number int) ([]record.Output, bool) {
	source := p.open(number, "")
	if source == nil {
		return nil, false
	}
	// Nobody has seen a plan of what a signal or an alarm starts.
	if !p.restoring && p.options.Reaction == nil {
		p.consent = source.Revision.Consent
	}
	var inherited lineage
	for _, known := range source.Revision.Facts {
		inherited.secrets = append(inherited.secrets, known.Answer.Secrets()...)
	}
	root, problems := source.Root()
	if root == nil {
		p.report(p.ctx, problems, record.Failure{})
		return nil, false
	}
	_, outputs, ok := p.scope(p.ctx, root, "", inherited)
	return outputs, ok
}

// open returns a stored revision, or nil.
func (p *pass) open(number int, path string) *plan.Source {
	source, err := p.Sources.Stored(p.working, p.stack, number)
	if err != nil && p.halted() == nil {
		p.report(p.ctx, err, record.Failure{Path: path})
	}
	return source
}

// scope converges on one bound template, and returns the IDs of its members' rows.
func (p *pass) scope(ctx context.Context, scope *plan.Scope, path string, inherited lineage) (members []string, outputs []record.Output, ok bool) {
	resources := scope.Resources
	index := make(map[string]int, len(resources))
	after, turns := make([][]int, len(resources)), make([]template.Turn, len(resources))
	for i, resource := range resources {
		index[resource.ID] = i
		turns[i] = p.turnOf(scope, resource)
		for _, id := range slices.Concat(resource.DependsOn, turns[i].After) {
			after[i] = append(after[i], index[id])
		}
	}
	inherited.secrets = slices.Clip(inherited.secrets)
	for _, parameter := range scope.Parameters {
		inherited.secrets = slices.Clip(append(inherited.secrets, parameter.Secrets()...))
	}
	p.journal.record(entry{progress: record.Progress{Total: len(resources)}})

	members = make([]string, len(resources))
	succeeded := p.walk(ctx, graph{
		after:      after,
		weightless: func(i int) bool { return plan.IsNest(resources[i].Type) },
		visit: func(i int) bool {
			if p.pauseBefore(ctx, scope, turns[i]) != nil {
				return false
			}
			own := inherited
			own.edges = slices.Clone(inherited.edges)
			for _, dependency := range after[i][:len(resources[i].DependsOn)] {
				own.edges = append(own.edges, members[dependency])
			}
			slices.Sort(own.edges)
			var row *record.Resource
			if err := p.contain(func() { row = p.resource(ctx, scope, resources[i], own) }); err != nil {
				p.report(ctx, err, record.Failure{Path: scope.PathOf(resources[i]), Place: resources[i].Place})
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
		p.report(ctx, problems, record.Failure{Path: path})
		return nil, nil, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.exported = append(p.exported, outputs...)
	return members, outputs, true
}

// resource converges on one resource, and returns its row, or nil.
func (p *pass) resource(ctx context.Context, scope *plan.Scope, resource *template.Resource, from lineage) (row *record.Resource) {
	d, problems := scope.Resolve(resource)
	if d == nil {
		d = p.resolveAsItIs(scope, resource, problems)
	}
	switch {
	case d == nil:
		p.report(ctx, problems, record.Failure{Path: scope.PathOf(resource), Place: resource.Place})
	case d.IsCell() && !p.restoring:
		row = p.applyCell(ctx, d, from)
	case plan.IsNest(resource.Type):
		if row = p.nest(ctx, d, from); row != nil {
			p.journal.record(entry{put: []*record.Resource{row}})
		}
	default:
		var err error
		if row, err = p.object(ctx, d, from); err == nil {
			err = p.readAltered(ctx, scope, d, row)
		}
		if err != nil {
			p.report(ctx, err, record.Failure{Path: d.Path, Place: resource.Place})
			return nil
		}
	}
	if row != nil {
		scope.Set(d, row.Outputs)
		p.choose(d, row)
		p.journal.record(entry{progress: record.Progress{Done: 1}})
	}
	return row
}

func (p *pass) choose(d *plan.Desired, row *record.Resource) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.selection[d.Path] = plan.Selected{
		ID: row.ID, SpareReplaced: d.UpdateReplacePolicy != template.Delete, Protected: d.Protected, DeletionPolicy: d.PolicyFor(row),
		Outdated: d.Outdated,
	}
}

// report records why a resource did not converge.
func (p *pass) report(ctx context.Context, err error, failure record.Failure) {
	failure.Phase, failure.Cell = p.phase, p.cell
	e := setbackEntry(ctx, err, failure)
	if len(e.failures) > 0 {
		if !p.restoring {
			p.stop()
		}
		p.mu.Lock()
		p.failed = true
		p.mu.Unlock()
	}
	p.journal.record(e)
}
