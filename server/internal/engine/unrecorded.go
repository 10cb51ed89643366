package engine

import (
	"slices"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template/value"
)

// An update that was backed up midway went on afterwards, and changed objects in place
// that the restored record shows as untouched. A rollback would pass over those, and
// report success. So each is recorded as having had an update that broke off.

// plannedUpdates returns, by row ID, the changes that the pending revision may have made
// in place. It is empty if no update was under way, or that cannot be planned any more.
func (r *run) plannedUpdates() map[string]plan.Change {
	if op := r.journal.Operation(); op.Kind != record.KindUpdate || op.Phase != record.Applying {
		return nil
	}
	source, err := r.Sources.Stored(r.working, r.stack, r.change.Revision)
	if err != nil {
		return nil
	}
	planned, _ := plan.Make(source, r.rows, r.objects.Asker(r.working))
	if planned == nil {
		return nil
	}
	updates := map[string]plan.Change{}
	for _, change := range planned.Changes {
		row := change.Existing
		inPlace := change.Action == plan.Modify || change.Action == plan.Replace && change.Conditional
		if inPlace && row != nil && row.Standing == record.Live && row.Stage == record.Ready {
			updates[row.ID] = change
		}
	}
	return updates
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
