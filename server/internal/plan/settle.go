package plan

import (
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// Selection is the rows that a pass over a revision chose, one for each path
// that it got to.
type Selection map[string]Selected

// Selected is the row chosen for a path.
type Selected struct {
	ID string
	// SpareReplaced is whether the object that it replaces is to be left in place.
	SpareReplaced bool
	// A live row takes these on only now, so a change that fails lifts no safeguard.
	Protected      bool
	DeletionPolicy template.Policy
	Outdated       bool
}

// Verdict is how a pass ended.
type Verdict uint8

// The verdicts.
const (
	Committed      Verdict = iota // a new revision is in place
	Restored                      // the committed revision is back in place
	PartlyRestored                // some of it is, and the rest must stay as it is
)

// Spared reports whether an object is to be left in place when the stack no
// longer wants it.
func Spared(row *record.Resource) bool {
	switch {
	case row.Spare:
		return row.Stage != record.Rejected
	case !row.MayHoldData(), row.Standing == record.Obsolete:
		return false
	case row.Standing == record.Provisional:
		return row.DeletionPolicy == template.Retain
	default:
		return row.DeletionPolicy != template.Delete
	}
}

// retainedImport reports whether a replacement must leave an object in place
// because the stack did not make it.
func retainedImport(row *record.Resource) bool {
	return row.Imported && row.DeletionPolicy != template.Delete
}

// Settlement is what the end of a pass makes of a row. It is no copy of the row,
// so that a commit does not hold a large stack twice.
type Settlement struct {
	ID                                   string
	Standing                             record.Standing
	Note                                 string
	DeletionPolicy                       template.Policy
	Spare, Protected, Outdated, Borrowed bool
}

func settlementOf(row *record.Resource) Settlement {
	return Settlement{row.ID, row.Standing, row.Note, row.DeletionPolicy, row.Spare, row.Protected, row.Outdated, row.Borrowed}
}

// Apply returns a changed copy of the row.
func (s Settlement) Apply(row *record.Resource) *record.Resource {
	settled := *row
	settled.Standing, settled.Note, settled.DeletionPolicy = s.Standing, s.Note, s.DeletionPolicy
	settled.Spare, settled.Protected, settled.Outdated, settled.Borrowed = s.Spare, s.Protected, s.Outdated, s.Borrowed
	return &settled
}

// OnlyPromotes reports whether the row becomes live, and changes in nothing else.
func (s Settlement) OnlyPromotes(row *record.Resource) bool {
	promoted := settlementOf(row)
	promoted.Standing = record.Live
	return s == promoted
}

// Settle says what becomes of the rows whose standing a pass has changed: the
// selected ones are live, and the rest are obsolete.
func Settle(rows []*record.Resource, selection Selection, verdict Verdict) (changed []Settlement) {
	kept := keptByRollback(rows, selection, verdict)
	for _, row := range rows {
		next := settlementOf(row)
		next.Standing, next.Spare = record.Obsolete, Spared(row)
		selected, reached := selection[row.Path]
		switch {
		case selected.ID == row.ID:
			next.Standing, next.Spare, next.Borrowed = record.Live, false, false
			next.Protected, next.DeletionPolicy, next.Outdated = selected.Protected, selected.DeletionPolicy, selected.Outdated
		case kept[row.ID] != "":
			next.Standing, next.Note = record.Provisional, kept[row.ID]
		case row.Standing == record.Live && reached:
			next.Spare = (selected.SpareReplaced || retainedImport(row) || row.Spare) && row.MayHoldData()
		case row.Standing == record.Live && verdict == PartlyRestored:
			continue
		case row.Standing == record.Live && verdict == Restored:
			next.Spare = row.Spare // a cell committed it, but the stack never did
		}
		if next != settlementOf(row) {
			changed = append(changed, next)
		}
	}
	return changed
}

// keptByRollback says why, by ID, for each new object that a rollback leaves on
// record for the next attempt: keeping data outranks tidiness.
func keptByRollback(rows []*record.Resource, selection Selection, verdict Verdict) map[string]string {
	if verdict == Committed {
		return nil
	}
	unwanted := map[string]*record.Resource{}
	for _, row := range rows {
		if selection[row.Path].ID != row.ID && (verdict == Restored || row.Standing != record.Live) {
			unwanted[row.ID] = row
		}
	}
	kept := map[string]string{}
	var queue []*record.Resource
	for _, row := range rows {
		retained := row.MayHoldData() && !row.Borrowed && (row.DeletionPolicy == template.Retain || row.Guarded())
		if retained && unwanted[row.ID] != nil && row.Standing != record.Obsolete {
			kept[row.ID] = "Kept by the rollback, because it is retained or protected. The next `stack up` can use it."
			queue = append(queue, row)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, id := range queue[0].DependsOn {
			if needed := unwanted[id]; needed != nil && kept[id] == "" {
				kept[id] = "Kept by the rollback, because " + queue[0].Path + " needs it."
				queue = append(queue, needed)
			}
		}
	}
	return kept
}

// Endangered returns the paths of the protected objects that committing the
// selection would remove or replace.
func Endangered(rows []*record.Resource, selection Selection) (paths []string) {
	for _, row := range rows {
		if row.Guarded() && row.Standing != record.Obsolete && selection[row.Path].ID != row.ID {
			paths = append(paths, row.Path)
		}
	}
	return paths
}
