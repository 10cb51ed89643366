package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/results"
	"github.com/belay-run/belay/server/internal/template"
)

// object takes the steps that make one object as desired, and returns its row.
func (p *pass) object(ctx context.Context, d *plan.Desired, from lineage) (*record.Resource, error) {
	if p.recovering {
		return p.reclaim(ctx, d, from)
	}
	if !d.Spec.Properties.Known() {
		return nil, errors.New("it needs a value that a recovery could not find. Run `belay stack up --accept-new`")
	}
	restoring := 0
	if p.restoring {
		restoring = p.stack.Committed
	}
	for {
		decision := plan.Decide(d, p.rows, restoring)
		if p.forgoReplacement(d, decision) {
			decision = plan.Decide(d, p.rows, restoring)
		}
		if err := p.checkConsent(d, decision); err != nil {
			return nil, err
		}
		if decision.Row != nil && decision.Row.Yielded {
			if err := p.regain(ctx, d, decision.Row); err != nil && !errors.Is(err, errVanished) {
				return nil, err
			}
			continue
		}
		if decision.Step == plan.Keep && decision.Row.Object.Properties.Identical(d.Spec.Properties) {
			return p.adopt(decision.Row, d, from), nil
		}
		s, err := p.newStep(ctx, decision.Row, d.Type, d.Binding)
		if err != nil {
			return nil, err
		}
		switch decision.Step {
		case plan.Create:
			if id, given := p.consent.Given[d.Path]; given && !p.restoring && decision.Imports() {
				err = p.borrow(s, d, from, id)
			} else {
				err = p.create(s, d, from)
			}
		case plan.Resume:
			if err = s.resume(); err == nil {
				continue // its tags or its mark may be out of date
			}
		case plan.Update:
			if !p.restoring && p.results.Surrounds(s.row) && results.UpdateReverts(s.row, d.Spec) {
				return nil, errors.New("this change runs a revert in a workspace with results, which the plan did not show. Pass --delete-results to allow that")
			}
			s.spareDisplaced = d.UpdateReplacePolicy != template.Delete
			err = s.update(d.SpecFor(s.row), p.underWay(s.row, d, from))
		case plan.Keep:
			err = s.reclassify(d.SpecFor(s.row), p.secretsIn(d, from))
		}
		switch {
		case errors.Is(err, errVanished):
		case err != nil:
			return nil, err
		default:
			return p.adopt(s.row, d, from), nil
		}
	}
}

// readAltered reads again the dependencies whose attributes an object has just changed.
func (p *pass) readAltered(ctx context.Context, scope *plan.Scope, d *plan.Desired, row *record.Resource) error {
	if len(d.Type.Alters) == 0 || p.recovering || row.UpdatedAt.Before(p.journal.operation().CreatedAt) {
		return nil
	}
	for _, resource := range scope.Alters(d) {
		p.mu.Lock()
		chosen := p.selection[scope.PathOf(resource)]
		p.mu.Unlock()
		s, err := p.stepOn(ctx, p.rows.Get(chosen.ID))
		if err == nil {
			err = s.reread()
		}
		if err != nil {
			return err
		}
		scope.Revise(resource.ID, s.row.Outputs)
	}
	return nil
}

// checkConsent refuses a replacement that the user was not shown.
func (p *pass) checkConsent(d *plan.Desired, decision plan.Decision) error {
	old := decision.Replaced
	if old == nil || len(decision.Forcing) == 0 {
		return nil
	}
	if old.Guarded() && !p.restoring {
		return Protected([]string{old.Path})
	}
	if err := d.CheckReplacement(decision, p.consent); err != nil && !p.restoring {
		return err
	}
	if served, _ := p.Types.Type(old.Type); served.Type != nil && served.Dataless || p.consent.MayReplace(d.Path) {
		return nil
	}
	return fmt.Errorf("a change of %s would replace it, which the plan did not show. Run `belay stack up` to see and confirm that",
		strings.Join(decision.Forcing, ", "))
}

func (p *pass) create(s *step, d *plan.Desired, from lineage) error {
	namesakes, err := plan.Namesakes(d, p.rows, p.consent, p.restoring)
	if err != nil {
		return err
	}
	// An earlier attempt may have deleted the original, and failed to replace it.
	lost := p.restoring || slices.ContainsFunc(p.rows.At(d.Path), func(row *record.Resource) bool { return row.Displaced && !row.Object.WasReady })
	for _, namesake := range namesakes {
		if err := p.delete(s.ctx, namesake); err != nil {
			return err
		}
	}
	if err := p.finishDeletingOriginal(s.ctx, d); err != nil {
		return err
	}
	if err := p.clearWreckage(s.ctx, d); err != nil {
		return err
	}
	if err := p.takeFromOthers(s.ctx, d, ""); err != nil {
		return err
	}
	row := p.newRow(d, from, func(row *record.Resource) {
		row.Displaced, row.Expects = lost || slices.ContainsFunc(namesakes, (*record.Resource).MayHoldData), d.Expects
	})
	if err := s.create(row); err != nil {
		return err
	}
	if lost && !d.Type.Dataless {
		p.warnOfLoss(s.row)
	}
	return nil
}

// finishDeletingOriginal goes on with a delete that failed, before another object
// is made in its place. Only a user who has seen a plan may pass over the survivor,
// and where the new object would act on the same things, only by naming it.
func (p *pass) finishDeletingOriginal(ctx context.Context, d *plan.Desired) error {
	original := p.rows.LiveAt(d.Path)
	planned := !p.restoring && p.options.Reaction == nil
	if original == nil || planned && (!d.Type.Entangled || record.WithinAny(d.Path, p.consent.Named)) {
		return nil
	}
	halfDeleted := original.Stage == record.Deleting || original.Stage == record.DeleteBroke && !original.Intact
	if !halfDeleted || original.Nest != nil {
		return nil
	}
	err := p.delete(ctx, original)
	if err != nil && !interrupted(err) && d.Type.Entangled {
		return fmt.Errorf("%w\nTo give up on the original and make another, run `belay stack up --replace %s`", err, d.Path)
	}
	return err
}

// warnOfLoss says that a new object stands in for one whose data it lacks.
func (p *pass) warnOfLoss(made *record.Resource) {
	survives := slices.ContainsFunc(p.rows.At(made.Path), func(row *record.Resource) bool {
		return row.Standing != record.Provisional && row.MayHoldData()
	})
	if survives {
		p.warn(made.Path, "The original could not be used, so another was created. Its data was not restored.")
	} else {
		p.warn(made.Path, "The original had been deleted, so it was created again. Its data was not restored.")
	}
}

// clearWreckage deletes what earlier attempts left at an entangled resource's
// path. What will not go is given up on, or the stack could never be mended.
func (p *pass) clearWreckage(ctx context.Context, d *plan.Desired) error {
	for _, row := range p.rows.At(d.Path) {
		if !d.Type.Entangled || row.Type != d.Type.Name || row.Usable() {
			continue
		}
		if err := p.delete(ctx, row); interrupted(err) {
			return err
		} else if err != nil {
			p.giveUp(row, record.Forced, err)
		}
	}
	return nil
}

// newRow returns the row of an object that the stack does not have yet.
func (p *pass) newRow(d *plan.Desired, from lineage, adjust func(*record.Resource)) *record.Resource {
	row := &record.Resource{
		ID: record.NewID(), StackID: p.stack.ID, Path: d.Path, Type: d.Type.Name, Standing: record.Provisional, Stage: record.Intended,
		Secrets: p.secretsIn(d, from), UpdatedAt: time.Now(),
	}
	adjust(row)
	describeRow(row, d, from.edges)
	row.Object.Spec, row.Object.Action, row.Object.Since, row.Object.Step = d.SpecFor(row), provider.Create, row.UpdatedAt, 1
	return row
}

// underWay returns what else changes in a row when an update of it begins.
func (p *pass) underWay(row *record.Resource, d *plan.Desired, from lineage) func(*record.Resource) {
	return func(next *record.Resource) {
		// Until the update completes, the object may use the old, the new or both.
		next.DependsOn, next.Secrets = union(row.DependsOn, from.edges), union(row.Secrets, p.secretsIn(d, from))
		if committed := p.stack.Committed; row.Standing == record.Live && row.Stage == record.Ready && row.Baseline.Revision != committed {
			next.Baseline = plan.BaselineOf(committed, row.Object.Properties)
		}
	}
}

// adopt records what the template says of a row beyond its object. Its edges
// become exactly the template's, and lead only to rows that this pass has
// adopted, so no order of updates and failures can make a cycle.
func (p *pass) adopt(row *record.Resource, d *plan.Desired, from lineage) *record.Resource {
	if slices.Equal(row.DependsOn, from.edges) && row.Binding == d.Binding && row.Cell == d.Cell && row.WrittenType == d.Resource.WrittenType && row.Note == "" &&
		(row.Standing == record.Live || row.DeletionPolicy == d.PolicyFor(row) && row.Protected == d.Protected) {
		return row
	}
	row = row.With(func(next *record.Resource) { describeRow(next, d, from.edges) })
	p.journal.record(entry{put: []*record.Resource{row}})
	return row
}

func describeRow(row *record.Resource, d *plan.Desired, edges []string) {
	row.WrittenType = d.Resource.WrittenType
	row.DependsOn, row.Binding, row.Cell, row.Note = edges, d.Binding, d.Cell, ""
	if row.Standing != record.Live { // see plan.Selected
		row.DeletionPolicy, row.Protected = d.PolicyFor(row), d.Protected
	}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
