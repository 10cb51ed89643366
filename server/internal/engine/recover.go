package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/value"
)

// recover completes the rows that a scan found from the template, and commits
// them. It makes no call that changes anything, and stores no row before its
// commit. So if it fails, the record of an earlier recovery stands.
func (r *run) recover() error {
	r.restart(record.Applying)
	p := r.newRestoringPass(r.wanted, record.Applying)
	defer p.stop()
	var revision *record.Revision
	if err := r.Store.Patiently(r.alive, func() (err error) {
		revision, err = r.Store.Revision(r.alive, r.stack.ID, r.options.Revision)
		return err
	}); err != nil {
		return err
	}
	p.consent, p.recovering = revision.Consent, true
	r.beginDraft(revision.Sightings)
	outputs, ok := p.revision(r.options.Revision)
	if ok {
		r.accountForRest(p.selection)
	}
	committed, err := r.conclude(p, outputs, ok)
	if err != nil {
		return err
	}
	if committed {
		r.setDraft(nil)
		return r.cleanUp()
	}
	return r.proceed(func(t *transition) error {
		t.stack.Pending = 0
		t.op.Warnings = nil // they were about rows that are now discarded
		if t.stack.Committed > 0 {
			if err := t.warn(record.Warning{Message: "Nothing on a target was changed, and the record is as the earlier recovery left it."}); err != nil {
				return err
			}
			return t.DropUsage(t.ctx, t.stack.ID, t.stack.Committed)
		}
		if err := t.warn(record.Warning{Message: "Nothing on a target was changed, and the stack is not on record. Recover it again."}); err != nil {
			return err
		}
		if err := t.dropRecoverable(); err != nil {
			return err
		}
		return t.DropUsage(t.ctx, t.stack.ID)
	})
}

// beginDraft makes the run see only what the scan saw.
func (r *run) beginDraft(sightings []record.Sighting) {
	r.setDraft(map[string]*record.Resource{})
	for _, row := range r.rows.Within("") {
		r.rows.Drop(row.ID)
	}
	var e entry
	for _, seen := range sightings {
		e.put = append(e.put, seen.Row.With(func(row *record.Resource) {
			row.ID, row.StackID, row.Path, row.Standing = seen.ID, r.stack.ID, seen.Path, seen.Standing
		}))
	}
	r.journal.record(e)
}

func (r *run) setDraft(rows map[string]*record.Resource) {
	r.journal.mu.Lock()
	defer r.journal.mu.Unlock()
	r.journal.draft = rows
}

// fileDraft puts the draft in the place of the stored rows.
func (r *run) fileDraft(t *transition) error {
	if err := t.dropRecoverable(); err != nil {
		return err
	}
	rows := slices.DeleteFunc(slices.Collect(maps.Values(r.journal.draft)), func(row *record.Resource) bool { return row == nil })
	return t.PutResources(t.ctx, t.op.Project, rows)
}

func (t *transition) dropRecoverable() error {
	rows, err := t.Resources(t.ctx, t.stack.ID)
	if err != nil {
		return err
	}
	return t.DropResources(t.ctx, Recoverable(rows))
}

// accountForRest lists what the template does not explain, and what is there but
// cannot give its users the values that they need.
func (r *run) accountForRest(selection plan.Selection) {
	for _, row := range r.rows.Within("") {
		if row.Nest == nil && selection[row.Path].ID != row.ID {
			r.leave(row, record.Unmatched, "It has the stack's mark, but the template has no such resource.")
			continue
		}
		for _, id := range row.DependsOn {
			if used := r.rows.Get(id); used != nil && !used.Lost && used.Outputs.Ref.IsUnknown() && !row.Object.Properties.Known() {
				r.standIn(used, row.Path+" needs what it answered, and only the record had that.")
			}
		}
	}
}

// standIn records that a resource was not recovered.
func (r *run) standIn(row *record.Resource, why string) *record.Resource {
	row = row.With(func(row *record.Resource) {
		row.Stage, row.Lost, row.Note = record.Rejected, true, "Not recovered: "+why
		row.Object.Identity, row.Object.WasReady, row.Outputs = provider.Identity{}, false, provider.Outputs{Ref: value.Unknown()}
	})
	r.journal.record(entry{put: []*record.Resource{row}, events: []record.Event{eventOf(row, row.Status(), row.Note)}})
	r.warn(row.Path, row.Note)
	return row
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

// reclaim returns the row of a resource's existing object, or a stand-in for it.
func (p *pass) reclaim(ctx context.Context, d *plan.Desired, from lineage) (*record.Resource, error) {
	row := p.newRow(d, from, func(row *record.Resource) {
		at := p.rows.At(d.Path)
		if i := slices.IndexFunc(at, func(found *record.Resource) bool {
			return found.Type == row.Type && found.Binding.Account == d.Binding.Account
		}); i >= 0 {
			row.ID, row.Object.Identity = at[i].ID, at[i].Object.Identity
			// Of an object that the template would not keep, this is all that says it was imported.
			row.Imported = at[i].Object.Mark.Keep && !d.Spec.Mark.Keep
		}
	})
	s, err := p.newStep(ctx, row, d.Type, d.Binding)
	if err != nil {
		return nil, err
	}
	state, err := s.locate(p.consent.Given[d.Path])
	if err == nil {
		err = s.checkProperties()
	}
	if provider.NotFound.Is(err) || provider.Foreign.Is(err) {
		return p.standIn(row, sentence(err.Error())), nil
	} else if err != nil {
		return nil, err
	}
	s.put(s.row.With(func(row *record.Resource) {
		// A mark that is spelled out in a name has no path, so the scan's row was not matched by that.
		if found := p.rows.Twin(row); found != nil && found.Stage == record.Found && found.Object.Mark.Path == "" {
			row.ID, row.Object.Mark.Token = found.ID, found.ID
		}
		row.Stage, row.Outputs, row.Object.WasReady = record.Ready, s.outputsOf(state), true
	}))
	if state.Ref.IsUnknown() {
		p.warn(row.Path, "It is taken to exist, but its physical ID is lost. If its provider needs that, recover again with --supply.")
	}
	return s.row, nil
}

// locate gives the row an identity if the scan did not, and confirms it by a read.
func (s *step) locate(given string) (provider.State, error) {
	if s.row.Object.ID != "" {
		return s.inspect()
	}
	var identity provider.Identity
	err := provider.NotFound.Errorf("no object has its mark")
	restorer, restores := s.handler.(provider.Restorer)
	identifier, identifies := s.handler.(provider.Identifier)
	switch {
	case restores:
		identity, err = restorer.Restore(s.row.Object, given)
	case !s.kind.Unmarked:
		if _, scans := s.session.Connection.(provider.Surveyor); !scans {
			err = provider.NotFound.Errorf("its target cannot be scanned for marks")
		}
	case !s.row.Object.Properties.Known():
		err = provider.NotFound.Errorf("it has no mark, and depends on what was not recovered")
	case identifies:
		err = s.ask(func(ctx context.Context) (err error) {
			identity, err = identifier.Identify(ctx, s.row.Object, given)
			return err
		})
	default:
		err = provider.NotFound.Errorf("it was known to the record alone")
	}
	if err != nil {
		return provider.State{}, err
	}
	s.row = s.row.With(func(row *record.Resource) { row.Object.Identity, row.Object.WasReady = identity, true })
	return s.inspect()
}
