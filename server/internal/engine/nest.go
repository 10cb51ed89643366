package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// nest converges on the members of a nested stack, a set of cells or a cell.
// It returns the nest's own row for the caller to record, or nil.
func (p *pass) nest(ctx context.Context, d *plan.Desired, from lineage) *record.Resource {
	going, complete, failed := record.CreateInProgress, record.CreateComplete, record.CreateFailed
	live := p.rows.LiveAt(d.Path)
	if live != nil {
		going, complete, failed = record.UpdateInProgress, record.UpdateComplete, record.UpdateFailed
	}
	announce := func(status record.Status) {
		if live == nil || !live.Object.Properties.Equal(d.Spec.Properties) {
			p.journal.record(entry{events: []record.Event{{Path: d.Path, Type: d.ShownType(), Status: status}}})
		}
	}
	announce(going)
	members, outputs, ok := p.members(ctx, d, from)
	if !ok {
		if !handingOver(ctx) {
			announce(failed)
		}
		return nil
	}
	announce(complete)
	return p.nestRow(d, union(members, from.edges), outputs)
}

func (p *pass) members(ctx context.Context, d *plan.Desired, from lineage) (ids []string, closed provider.Outputs, ok bool) {
	blame := record.Failure{Path: d.Path, Place: d.Resource.Place}
	d.Muster(p.rows, p.resizes(), p.restoring)
	scope, problems := d.Open()
	if scope == nil {
		scope = p.openAsItIs(d, problems)
	}
	if scope == nil {
		p.report(ctx, problems, blame)
		return nil, closed, false
	}
	if scope.Undecided {
		p.report(ctx, errors.New("what is in it depends on a value that a recovery could not find. Supply that with `belay stack recover --supply`"), blame)
		return nil, closed, false
	}
	from.secrets = union(from.secrets, p.secretsIn(d, from))
	limited, release := ctx, func() {}
	if timeout := d.Timeout(); timeout > 0 && !p.restoring {
		limited, release = context.WithTimeout(ctx, timeout)
	}
	defer release()
	ids, outputs, ok := p.batches(limited, d, scope, from)
	if ok {
		return ids, d.Close(scope, outputs, p.rows), true
	}
	if limited.Err() != nil && ctx.Err() == nil {
		p.report(ctx, fmt.Errorf("not done within its time-out of %s", d.Timeout()), blame)
	}
	return nil, closed, false
}

// nestRow reuses a row only if it leads to the same members. Otherwise the old
// one must go on holding the old members for the users that have yet to let go.
func (p *pass) nestRow(d *plan.Desired, edges []string, outputs provider.Outputs) *record.Resource {
	row := &record.Resource{ID: record.NewID(), StackID: p.stack.ID, Path: d.Path, Type: d.Type.Name, Standing: record.Provisional}
	action := provider.Create
	for _, existing := range p.rows.At(d.Path) {
		if existing.Type == d.Type.Name && slices.Equal(existing.DependsOn, edges) && plan.SameRegister(existing, outputs) {
			row, action = existing, existing.Object.Action
			break
		}
		if existing.Standing == record.Live {
			action = provider.Update
		}
	}
	return row.With(func(next *record.Resource) {
		describeRow(next, d, edges)
		next.Stage, next.Outputs, next.Nest = record.Ready, outputs, d.Nest()
		next.Nest.Roster = d.Roster(time.Now())
		next.Object = provider.Object{Identity: provider.Identity{ID: outputs.Ref.Text()}, Spec: d.Spec, Action: action}
	})
}

// applyCell converges on a cell in a pass of its own, which it commits or rolls
// back whatever becomes of the other cells.
func (p *pass) applyCell(ctx context.Context, d *plan.Desired, from lineage) *record.Resource {
	cell := p.newPass(ctx, p.phase)
	defer cell.stop()
	cell.cell, cell.consent = d.Path, p.consent
	cell.failed = slices.ContainsFunc(p.journal.operation().Failures, func(f record.Failure) bool {
		return f.Phase == record.Applying && f.Cell == d.Path
	})
	if !cell.failed {
		if row := cell.nest(cell.ctx, d, from); row != nil && cell.commitCell(d, row) {
			p.mu.Lock()
			defer p.mu.Unlock()
			maps.Copy(p.selection, cell.selection)
			p.exported = append(p.exported, cell.exported...)
			return p.rows.Get(row.ID)
		}
	}
	// If the parent has stopped, its own rollback covers the cell.
	if cell.failed && ctx.Err() == nil {
		p.abandon(d.Path)
		if !p.options.Hold {
			p.rollBackCell(ctx, d.Path, from)
		}
	}
	return nil
}

func (p *pass) commitCell(d *plan.Desired, row *record.Resource) bool {
	p.choose(d, row)
	if err := checkProtection(p.rows.Within(d.Path), p.selection); err != nil {
		p.report(p.ctx, err, record.Failure{Path: d.Path, Place: d.Resource.Place})
		return false
	}
	p.settleCell(row, plan.Committed)
	return true
}

// settleCell records the cell's own row, if it has one, together with the new
// standing of all that is in it.
func (p *pass) settleCell(own *record.Resource, verdict plan.Verdict) {
	rows := p.rows.Within(p.cell)
	var e entry
	if own != nil {
		rows = append(slices.DeleteFunc(rows, func(row *record.Resource) bool { return row.ID == own.ID }), own)
		e.put = append(e.put, own)
	}
	byID := make(map[string]*record.Resource, len(rows))
	for _, row := range rows {
		byID[row.ID] = row
	}
	for _, settled := range plan.Settle(rows, p.selection, verdict) {
		// Until the whole stack commits, its rollback may yet have to give back an
		// imported object, or retain one that is to be kept.
		if before := p.rows.Get(settled.ID); before != nil {
			settled.Borrowed = before.Borrowed
			settled.Spare = settled.Spare || before.Spare && before.Standing != record.Obsolete
		}
		e.put = append(e.put, settled.Apply(byID[settled.ID]))
	}
	p.journal.record(e)
}

// rollBackCell returns a cell to the revision that it last committed.
func (p *pass) rollBackCell(ctx context.Context, path string, from lineage) {
	back := p.newRestoringPass(ctx, record.RollingBack)
	defer back.stop()
	back.cell, back.consent = path, p.consent
	verdict := plan.Restored
	var own *record.Resource
	if live := p.rows.LiveAt(path); live != nil && plan.IsCell(live) {
		if own = back.restoreCell(live, from); own == nil {
			verdict = plan.PartlyRestored
		}
	}
	if ctx.Err() == nil {
		back.settleCell(own, verdict)
		p.sweep(ctx, sweeping{phase: record.RollingBack, doomed: p.withBlockingLeftovers(path, p.obsolete(path, nil))})
	}
}

func (p *pass) restoreCell(live *record.Resource, from lineage) *record.Resource {
	source := p.open(live.Nest.Revision, live.Path)
	if source == nil {
		return nil
	}
	// Its old parameters refer to what it depended on then.
	from.edges = slices.DeleteFunc(slices.Clone(live.DependsOn), func(id string) bool {
		row := p.rows.Get(id)
		return row == nil || record.Within(row.Path, live.Path)
	})
	d := plan.CommittedCell(source, live)
	row := p.nest(p.ctx, d, from)
	if row != nil {
		p.choose(d, row)
	}
	return row
}
