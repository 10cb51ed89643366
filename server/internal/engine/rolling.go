package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/backoff"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// walkBatches converges on the members of a nest, one batch after another. Only a
// scaling group with a rolling update has more than one.
func (p *pass) walkBatches(ctx context.Context, d *plan.Desired, scope *plan.Scope, from upstream) (ids []string, outputs []record.Output, ok bool) {
	ok = true
	for _, batch := range d.Batches(scope) {
		stepsBefore := 0
		if batch.Pause > 0 {
			stepsBefore = p.stepsWithin(d.Path)
		}
		members, published, converged := p.walkScope(ctx, batch.Scope, d.Path, from)
		ok = ok && converged
		if !ok && p.failsFast {
			break
		}
		if batch.Surge {
			p.unchoose(batch.Scope)
			continue
		}
		ids = append(ids, members...)
		outputs = published
		if batch.Pause > 0 && p.stepsWithin(d.Path) != stepsBefore && backoff.Sleep(ctx, batch.Pause) != nil {
			return nil, nil, false
		}
	}
	return ids, outputs, ok
}

// stepsWithin grows with each action on an object within a path.
func (p *pass) stepsWithin(path string) (steps int) {
	for _, row := range p.rows.Within(path) {
		steps += row.Object.Step
	}
	return steps
}

// unchoose leaves the rows of a scope to the clean-up.
func (p *pass) unchoose(scope *plan.Scope) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, resource := range scope.Resources {
		root := scope.PathOf(resource)
		maps.DeleteFunc(p.selection, func(path string, _ plan.Selected) bool { return record.Within(path, root) })
	}
}

// turnOf returns what a member of a resource group has to wait for before it starts.
func (p *pass) turnOf(scope *plan.Scope, resource *template.Resource) template.Turn {
	switch {
	case !p.paced || resource.CreateTurn.After == nil && resource.UpdateTurn.After == nil:
		return template.Turn{}
	case p.rows.LiveAt(scope.PathOf(resource)) == nil:
		return resource.CreateTurn
	}
	return resource.UpdateTurn
}

// pauseBefore waits out a turn's pause if the batch before it has just changed.
func (p *pass) pauseBefore(ctx context.Context, scope *plan.Scope, turn template.Turn) error {
	changed := func(row *record.Resource) bool { return row.Object.Since.After(p.started) }
	for _, id := range turn.After {
		if turn.Pause > 0 && slices.ContainsFunc(p.rows.Within(scope.PathOf(&template.Resource{ID: id})), changed) {
			return backoff.Sleep(ctx, turn.Pause)
		}
	}
	return nil
}
