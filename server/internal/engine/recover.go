package engine

import (
	"context"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template/value"
)

// recover rebuilds a lost record: it completes the rows that a scan found from the
// template, and commits them. It makes no call that changes anything, and stores no
// row before its commit. So if it fails, the record of an earlier recovery stands.
func (r *run) recover(options record.RecoverOptions) error {
	r.forgetFailuresOf(record.Applying)
	revision, err := r.storedRevision(options.Revision)
	if err != nil {
		return err
	}
	p := r.newPass(r.wanted, record.Applying, recovering)
	defer p.stop()
	p.consent = revision.Consent

	r.draftFrom(revision.Scanned)
	outputs, ok := p.walkRevision(options.Revision)
	if ok {
		r.accountForRest(p.selection)
	}
	committed, err := r.conclude(p, options.Revision, outputs, ok)
	if err != nil {
		return err
	}
	if !committed {
		return r.proceed((*transition).discardRecovery)
	}
	r.journal.EndDraft()
	return r.cleanUp()
}

// draftFrom makes the run see only what the scan saw.
func (r *run) draftFrom(scanned []record.ScannedRow) {
	r.journal.BeginDraft()
	for _, row := range r.rows.Within("") {
		r.rows.Drop(row.ID)
	}
	var e journal.Entry
	for _, seen := range scanned {
		e.Put = append(e.Put, seen.Row.With(func(row *record.Resource) {
			row.ID = seen.ID
			row.StackID = r.stack.ID
			row.Path = seen.Path
			row.Standing = seen.Standing
		}))
	}
	r.journal.Record(e)
}

// recoverObject returns the row of a resource's existing object, or one that says it is lost.
func (p *pass) recoverObject(ctx context.Context, d *plan.Desired, from upstream) (*record.Resource, error) {
	row := newRow(p.stack, d, from.edges, p.secretsIn(d, from), func(row *record.Resource) {
		for _, found := range p.rows.At(d.Path) {
			if found.Type == row.Type && found.Binding.Account == d.Binding.Account {
				row.ID = found.ID
				row.Object.Identity = found.Object.Identity
				// A mark to keep without a policy to retain is the only evidence that the object was imported.
				row.Imported = found.Object.Mark.Keep && !d.Spec.Mark.Keep
				return
			}
		}
	})
	step, err := p.objects.OpenAs(ctx, row, d.Type, d.Binding)
	if err != nil {
		return nil, err
	}
	err = step.Recover(p.consent.Given[d.Path])
	if provider.NotFound.Is(err) || provider.Foreign.Is(err) {
		return p.recordLost(row, record.Sentence(err.Error()), remedy.Of(err)...), nil
	}
	return step.Row(), err
}

// accountForRest lists what the template does not explain, and what is there but
// cannot give its users the values that they need.
func (r *run) accountForRest(selection plan.Selection) {
	for _, row := range r.rows.Within("") {
		if row.Nest == nil && selection[row.Path].ID != row.ID {
			r.objects.Leave(row, record.Unmatched, "It has the stack's mark, but the template has no such resource.")
			continue
		}
		if row.Object.Properties.Known() {
			continue
		}
		for _, id := range row.DependsOn {
			if used := r.rows.Get(id); used != nil && !used.Lost && used.Outputs.Ref.IsUnknown() {
				r.recordLost(used, row.Path+" needs what it answered, and only the record had that.")
			}
		}
	}
}

// recordLost records that a resource was not recovered.
func (r *run) recordLost(row *record.Resource, why string, remedies ...remedy.Remedy) *record.Resource {
	row = row.With(func(row *record.Resource) {
		row.Stage = record.Rejected
		row.Lost = true
		row.SetNote("Not recovered: "+why, remedies...)
		row.Object.Identity = provider.Identity{}
		row.Object.WasReady = false
		row.Outputs = provider.Outputs{Ref: value.Unknown()}
	})
	r.journal.Record(journal.Entry{Put: []*record.Resource{row}, Events: []record.Event{row.Event(row.Status(), row.Note)}})
	r.journal.Warn(row.Path, row.Note, row.Remedies...)
	return row
}

func (t *transition) discardRecovery() error {
	t.stack.Pending = 0
	t.op.Warnings = nil // they were about rows that are now discarded
	if t.stack.Committed > 0 {
		if err := t.warn("Nothing on a target was changed, and the record is as the earlier recovery left it."); err != nil {
			return err
		}
		return t.DropUsage(t.ctx, t.stack.ID, t.stack.Committed)
	}
	if err := t.warn("Nothing on a target was changed, and the stack is not on record. Recover it again."); err != nil {
		return err
	}
	if err := t.replaceRecoverable(nil); err != nil {
		return err
	}
	return t.DropUsage(t.ctx, t.stack.ID)
}

// replaceRecoverable stores rows in the place of those that an earlier scan gave.
func (t *transition) replaceRecoverable(rows []*record.Resource) error {
	stored, err := t.Resources(t.ctx, t.stack.ID)
	if err != nil {
		return err
	}
	if err := t.DropResources(t.ctx, Recoverable(stored)); err != nil {
		return err
	}
	return t.PutResources(t.ctx, t.op.Project, rows)
}

// Recoverable returns the IDs of the rows that another scan would bring back.
// The leftovers of a destroy are not among them, since they were given up on.
func Recoverable(rows []*record.Resource) (ids []string) {
	for _, row := range rows {
		if row.Standing != record.Leftover || row.Cause == record.Unmatched {
			ids = append(ids, row.ID)
		}
	}
	return ids
}
