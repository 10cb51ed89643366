package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/nest"
	"github.com/belay-run/belay/server/internal/platform/remedy"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/engine/object"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// convergeNest converges on the members of a nested stack, a group, a set of cells or
// a cell. It returns the nest's own row for the caller to record, or nil.
func (p *pass) convergeNest(ctx context.Context, d *plan.Desired, from upstream) *record.Resource {
	running := record.CreateInProgress
	complete := record.CreateComplete
	failed := record.CreateFailed
	live := p.rows.LiveAt(d.Path)
	if live != nil {
		running = record.UpdateInProgress
		complete = record.UpdateComplete
		failed = record.UpdateFailed
	}
	announce := func(status record.Status) {
		if live == nil || !live.Object.Properties.Equal(d.Spec.Properties) {
			p.journal.Record(journal.Entry{Events: []record.Event{{Path: d.Path, Type: d.ShownType(), Status: status}}})
		}
	}
	announce(running)
	members, closed, ok := p.convergeMembers(ctx, d, from)
	if !ok {
		if !object.HandingOver(ctx) {
			announce(failed)
		}
		return nil
	}
	announce(complete)
	return p.nestRow(d, union(members, from.edges), closed)
}

// convergeMembers returns the IDs of the members' rows, and what the nest is to its users.
func (p *pass) convergeMembers(ctx context.Context, d *plan.Desired, from upstream) (ids []string, closed nest.Closed, ok bool) {
	blame := record.Failure{Path: d.Path, Place: d.Resource.Place}
	situation := nest.Situation{Rows: p.rows, Reaction: p.change.Reaction, KeepMembers: p.keepsMembers, Surge: p.paced}
	members, problems := d.Open(situation)
	if members == nil {
		members = p.openAsItIs(d, situation, problems)
	}
	if members == nil {
		p.fail(ctx, problems, blame)
		return nil, closed, false
	}
	if members.Undecided {
		err := errors.New("what is in it depends on a value that a recovery could not find. Recover again, and supply that")
		p.fail(ctx, remedy.Attach(err, remedy.SupplyValue.OnStack(p.stack.Name)), blame)
		return nil, closed, false
	}

	from.secrets = union(from.secrets, p.secretsIn(d, from))
	inside := &visitor{pass: p, ctx: ctx, from: from}
	if members.Timeout > 0 && p.paced {
		var release context.CancelFunc
		inside.ctx, release = context.WithTimeout(ctx, members.Timeout)
		defer release()
	}
	outputs, ok := plan.Walk(members.Scope, inside)
	if ok {
		return inside.members, members.Close(outputs, time.Now()), true
	}
	if inside.ctx.Err() != nil && ctx.Err() == nil {
		p.fail(ctx, fmt.Errorf("not done within its time-out of %s", members.Timeout), blame)
	}
	return nil, closed, false
}

// nestRow reuses a row only if it leads to the same members. Otherwise the old
// one must go on holding the old members for the users that have yet to let go.
func (p *pass) nestRow(d *plan.Desired, edges []string, closed nest.Closed) *record.Resource {
	row := &record.Resource{ID: record.NewID(), StackID: p.stack.ID, Path: d.Path, Type: d.Type.Name, Standing: record.Provisional}
	action := provider.Create
	for _, existing := range p.rows.At(d.Path) {
		sameMembers := slices.Equal(existing.DependsOn, edges) && nest.NameSameMembers(existing.Outputs, closed.Outputs)
		if existing.Type == d.Type.Name && sameMembers {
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
		next.Outputs = closed.Outputs
		next.Nest = d.Origin()
		next.Nest.Membership = closed.Membership
		next.Object = provider.Object{Identity: provider.Identity{ID: closed.Outputs.Ref.Text()}, Spec: d.Spec, Action: action}
	})
}
