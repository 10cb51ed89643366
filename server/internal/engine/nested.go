package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/engine/object"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// convergeNest converges on the members of a nested stack, a group, a set of cells or
// a cell. It returns the nest's own row for the caller to record, or nil.
func (p *pass) convergeNest(ctx context.Context, d *plan.Desired, from upstream) *record.Resource {
	running, complete, failed := record.CreateInProgress, record.CreateComplete, record.CreateFailed
	live := p.rows.LiveAt(d.Path)
	if live != nil {
		running, complete, failed = record.UpdateInProgress, record.UpdateComplete, record.UpdateFailed
	}
	announce := func(status record.Status) {
		if live == nil || !live.Object.Properties.Equal(d.Spec.Properties) {
			p.journal.Record(journal.Entry{Events: []record.Event{{Path: d.Path, Type: d.ShownType(), Status: status}}})
		}
	}
	announce(running)
	members, outputs, ok := p.convergeMembers(ctx, d, from)
	if !ok {
		if !object.HandingOver(ctx) {
			announce(failed)
		}
		return nil
	}
	announce(complete)
	return p.nestRow(d, union(members, from.edges), outputs)
}

// convergeMembers returns the IDs of the members' rows, and the nest's own outputs.
func (p *pass) convergeMembers(ctx context.Context, d *plan.Desired, from upstream) (ids []string, outputs provider.Outputs, ok bool) {
	blame := record.Failure{Path: d.Path, Place: d.Resource.Place}
	d.ChooseMembers(p.rows, p.resizes(), p.keepsMembers)
	scope, problems := d.Open()
	if scope == nil {
		scope = p.openAsItIs(d, problems)
	}
	if scope == nil {
		p.fail(ctx, problems, blame)
		return nil, outputs, false
	}
	if scope.Undecided {
		p.fail(ctx, errors.New("what is in it depends on a value that a recovery could not find. "+
			"Supply that with `belay stack recover --supply`"), blame)
		return nil, outputs, false
	}

	from.secrets = union(from.secrets, p.secretsIn(d, from))
	limited := ctx
	if d.Timeout() > 0 && p.paced {
		var release context.CancelFunc
		limited, release = context.WithTimeout(ctx, d.Timeout())
		defer release()
	}
	ids, published, ok := p.walkBatches(limited, d, scope, from)
	if ok {
		return ids, d.Close(scope, published, p.rows), true
	}
	if limited.Err() != nil && ctx.Err() == nil {
		p.fail(ctx, fmt.Errorf("not done within its time-out of %s", d.Timeout()), blame)
	}
	return nil, outputs, false
}

// nestRow reuses a row only if it leads to the same members. Otherwise the old
// one must go on holding the old members for the users that have yet to let go.
func (p *pass) nestRow(d *plan.Desired, edges []string, outputs provider.Outputs) *record.Resource {
	row := &record.Resource{ID: record.NewID(), StackID: p.stack.ID, Path: d.Path, Type: d.Type.Name, Standing: record.Provisional}
	action := provider.Create
	for _, existing := range p.rows.At(d.Path) {
		if existing.Type == d.Type.Name && slices.Equal(existing.DependsOn, edges) && plan.SameRegister(existing, outputs) {
			row = existing
			action = existing.Object.Action
			break
		}
		if existing.Standing == record.Live {
			action = provider.Update
		}
	}
	return row.With(func(next *record.Resource) {
		setFromTemplate(next, d, edges)
		next.Stage = record.Ready
		next.Outputs = outputs
		next.Nest = d.Nest()
		next.Nest.Roster = d.Roster(time.Now())
		next.Object = provider.Object{Identity: provider.Identity{ID: outputs.Ref.Text()}, Spec: d.Spec, Action: action}
	})
}
