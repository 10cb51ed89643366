package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/engine/object"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template/value"
)

// A change that was backed up midway went on afterwards, and did things that the restored
// record knows nothing of. This file makes up for those, before the change is resumed or undone.

// wasApplying reports whether the operation was going forward when the backup was taken.
func (r *run) wasApplying() bool {
	op := r.journal.Operation()
	_, isChange := op.Options.(record.ChangeOptions)
	return isChange && op.Phase == record.Applying && r.stack.PredatesRestore(op.ID)
}

// consentOf returns what a revision may still destroy. What the user gave up before a
// restore was the data of that time, and the same objects may have been in use since.
func (r *run) consentOf(revision *record.Revision) record.Consent {
	consent := revision.Consent
	if r.stack.PredatesRestore(revision.OperationID) {
		consent.DeleteFirst = nil
		consent.DeleteResults = false
	}
	return consent
}

// scanForUnrecorded returns a row for each object that has the stack's mark and is not
// among the known rows. Such a row is retained, unless a pass takes it up.
func (r *run) scanForUnrecorded(known []*record.Resource) (rows []*record.Resource, err error) {
	revision, err := r.storedRevision(r.change.Revision)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{} // tokens and physical IDs
	for _, row := range slices.Concat(known, r.rows.Leftovers()) {
		seen[row.ID] = true
		seen[row.Type+" "+row.Object.ID] = true
	}
	for _, alias := range slices.Sorted(maps.Keys(revision.Targets)) {
		binding := revision.Targets[alias]
		scan, err := r.objects.Scan(r.working, binding)
		if err != nil && !errors.Is(err, object.ErrCannotScan) || len(scan.Failures) > 0 {
			r.journal.Warn("", "The scan of the target "+binding.Target+" for objects made since the backup was incomplete.")
		}
		for _, found := range scan.Found {
			if found.Mark.StackID != r.stack.ID || seen[found.Mark.Token] || seen[found.Type+" "+found.ID] {
				continue
			}
			seen[found.Mark.Token] = true
			row := object.FoundRow(found, binding)
			row.Retain = true
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// takeUpUnrecorded has a resource that needs a new object go on with the one that was made
// for it after the backup. That may hold its data by now. It reports whether there is one.
func (p *pass) takeUpUnrecorded(d *plan.Desired, decision plan.Decision, from upstream) bool {
	for _, candidate := range decision.Candidates {
		found := candidate.Row
		unrecorded := found.Stage == record.Found && found.Standing == record.Provisional && found.Retain
		if p.reverts || !unrecorded || found.Type != d.Type.Name || !found.Binding.SameAccount(d.Binding) || d.Type.Unmarked {
			continue
		}
		row := newRow(p.stack, d, from.edges, p.secretsIn(d, from), func(row *record.Resource) {
			row.ID = found.ID
			row.Object.Identity = found.Object.Identity
			row.Stage = record.Creating
			row.Retain = true
		})
		warning := record.Warning{Path: d.Path, Message: found.Object.ID + " was made after the backup, and is taken into use again."}
		p.journal.Record(journal.Entry{Put: []*record.Resource{row}, Warnings: []record.Warning{warning}})
		return true
	}
	return false
}

// possibleUpdates returns, by row ID, the changes that the pending revision may have made in
// place. A rollback would pass over those objects, so each is recorded as [run.perhapsUpdated].
func (r *run) possibleUpdates() map[string]plan.Change {
	planned := &plan.Plan{Undecided: []string{""}} // with no plan, it may have been any
	if source, err := r.Sources.Stored(r.working, r.stack, r.change.Revision); err == nil {
		made, _ := plan.Make(source, r.rows, r.objects.Asker(r.working))
		planned = cmp.Or(made, planned)
	}
	updates := map[string]plan.Change{}
	for _, row := range r.rows.Within("") {
		if row.Nest == nil && record.WithinAny(row.Path, planned.Undecided) {
			updates[row.ID] = r.anyUpdateOf(row)
		}
	}
	for _, change := range planned.Changes {
		if change.Existing != nil && (change.Action == plan.Modify || change.Action == plan.Replace && change.Conditional) {
			updates[change.Existing.ID] = change
		}
	}
	maps.DeleteFunc(updates, func(id string, _ plan.Change) bool {
		row := r.rows.Get(id)
		return row.Standing != record.Live || row.Stage != record.Ready
	})
	return updates
}

// anyUpdateOf returns the change that gives unknown values to all that can change in place.
func (r *run) anyUpdateOf(row *record.Resource) plan.Change {
	fields := row.Object.Properties.Fields()
	served, known := r.Types.Type(row.Type)
	for name := range fields {
		if known && !served.Properties[name].Replaces {
			fields[name] = value.Unknown()
		}
	}
	return plan.Change{Properties: value.Map(fields), Tags: row.Object.Tags}
}

// perhapsUpdated returns a row whose object may have had a change. observed holds its
// properties as they are now, as far as those can be read.
func (r *run) perhapsUpdated(row *record.Resource, change plan.Change, observed value.Value) *record.Resource {
	recorded := row.Object.Properties
	fields := recorded.Fields()
	for _, name := range union(recorded.Keys(), change.Properties.Keys()) {
		forcesReplacement := slices.ContainsFunc(change.Differences, func(d plan.Difference) bool {
			return d.Forces && d.Property() == name
		})
		switch planned := change.Properties.Get(name); {
		case forcesReplacement:
		case planned.Known():
			fields[name] = planned
		case !observed.Get(name).Equal(recorded.Get(name)):
			fields[name] = observed.Get(name)
		default:
			fields[name] = otherThan(recorded.Get(name), planned.Kind())
		}
		if fields[name].IsNull() {
			delete(fields, name)
		}
	}
	return row.With(func(row *record.Resource) {
		row.Stage = record.UpdateBroke
		row.SetNote("It may have been updated since the backup.")
		row.Baseline = plan.BaselineOf(r.stack.Committed, recorded)
		row.Object.Earlier = []provider.Spec{{Properties: value.Map(fields), Tags: change.Tags, Mark: row.Object.Mark}}
	})
}

// otherThan stands in for a value that nothing can tell, so that a handler sets the recorded one again.
func otherThan(recorded value.Value, kind value.Kind) value.Value {
	switch {
	case !recorded.IsNull():
		return value.Null()
	case kind == value.KindList:
		return value.List()
	case kind == value.KindMap:
		return value.Map(nil)
	}
	return value.String("")
}
