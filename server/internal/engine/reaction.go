package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/retry"
	"github.com/belay-run/belay/server/internal/template"
)

// clearForRestart deletes the rows that a restart has doomed. The pass that
// follows finds them missing, and so makes them again.
func (r *run) clearForRestart() {
	if r.options.Reaction == nil {
		return
	}
	isDoomed := func(id string) bool { return slices.Contains(r.options.Reaction.Restart, id) }
	doomed := slices.DeleteFunc(r.rows.Within(""), func(row *record.Resource) bool { return !isDoomed(row.ID) })
	r.sweep(r.wanted, sweeping{phase: record.Applying, doomed: r.withBlockingLeftovers("", doomed), despiteUsers: true})

	// What lasts lets go of what has gone, and takes hold of the new objects in the pass.
	gone := func(id string) bool { return isDoomed(id) && r.rows.Get(id) == nil }
	var e entry
	for _, row := range r.rows.Within("") {
		if slices.ContainsFunc(row.DependsOn, gone) {
			e.put = append(e.put, row.With(func(row *record.Resource) { row.DependsOn = slices.DeleteFunc(slices.Clone(row.DependsOn), gone) }))
		}
	}
	r.journal.record(e)
}

func (p *pass) resizes() map[string]record.Resize {
	if p.options.Reaction == nil {
		return nil
	}
	resizes := map[string]record.Resize{}
	maps.Copy(resizes, p.options.Reaction.Resizes)
	return resizes
}

// batches converges on the members of a nest, one batch after another.
func (p *pass) batches(ctx context.Context, d *plan.Desired, scope *plan.Scope, from lineage) (ids []string, outputs []record.Output, ok bool) {
	ok = true
	for _, batch := range d.Batches(scope) {
		steps := 0
		if batch.Pause > 0 {
			steps = p.stepsWithin(d.Path)
		}
		members, published, converged := p.scope(ctx, batch.Scope, d.Path, from)
		if ok = ok && converged; !ok && !p.restoring {
			break
		}
		if batch.Spare {
			p.unchoose(batch.Scope)
			continue
		}
		ids, outputs = append(ids, members...), published
		if batch.Pause > 0 && p.stepsWithin(d.Path) != steps && retry.Sleep(ctx, batch.Pause) != nil {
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

// turnOf returns when a member of a batch may start. Going backward, none waits.
func (p *pass) turnOf(scope *plan.Scope, resource *template.Resource) template.Turn {
	switch {
	case p.restoring || resource.CreateTurn.After == nil && resource.UpdateTurn.After == nil:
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
			return retry.Sleep(ctx, turn.Pause)
		}
	}
	return nil
}
