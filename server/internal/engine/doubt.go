package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/value"
)

// doubt notes that the step's create is taken for never made, though its reply was
// lost. A slow cloud may yet make the object, so the stack's destroy looks again.
func (s *step) doubt() {
	if _, scans := s.session.Connection.(provider.Surveyor); !scans || s.kind.Unmarked || s.kind.Lag == 0 {
		return
	}
	if s.journal.operation().Phase == record.Destroying {
		s.warn(s.row.Path, "Its create was never answered, and nothing has its mark. Should it turn up, `belay admin orphans` finds it.")
		return
	}
	s.journal.record(entry{doubts: []record.Doubt{{Token: s.row.ID, Binding: s.row.Binding, DependsOn: s.row.DependsOn}}})
}

// recordLatecomers scans for the objects of doubtful creates, and gives each a row.
func (r *run) recordLatecomers() {
	byTarget := map[record.Binding]map[string]record.Doubt{}
	for _, doubt := range r.stack.Doubts {
		if byTarget[doubt.Binding] == nil {
			byTarget[doubt.Binding] = map[string]record.Doubt{}
		}
		byTarget[doubt.Binding][doubt.Token] = doubt
	}
	for binding, doubts := range byTarget {
		survey := r.survey(binding)
		if len(survey.Failures) > 0 && r.wanted.Err() == nil {
			r.warn("", "A create whose reply was lost may have left an object, and the scan for it was incomplete. "+
				"Run `belay admin orphans --target "+binding.Target+"`.")
		}
		for _, found := range survey.Found {
			if doubt, sought := doubts[found.Mark.Token]; sought && found.Mark.StackID == r.stack.ID {
				r.recordLatecomer(found, doubt)
			}
		}
	}
}

func (r *run) survey(binding record.Binding) provider.Survey {
	session, err := r.connect(r.wanted, binding)
	if err != nil {
		return provider.Survey{Failures: []string{err.Error()}}
	}
	return session.Connection.(provider.Surveyor).Survey(r.wanted) // only such a target is doubted
}

func (r *run) recordLatecomer(found provider.Found, doubt record.Doubt) {
	row := &record.Resource{
		ID: record.NewID(), StackID: r.stack.ID, Path: cmp.Or(found.Mark.Path, found.ID), Type: found.Type, Binding: doubt.Binding,
		Standing: record.Provisional, Stage: record.Found, DependsOn: doubt.DependsOn, UpdatedAt: time.Now(),
		Object: provider.Object{
			Identity: found.Identity, Spec: provider.Spec{Properties: value.Map(nil), Mark: found.Mark}, Action: provider.Create, Step: 1,
		},
	}
	same := func(other *record.Resource) bool { return other.Type == row.Type && other.Object.ID == row.Object.ID }
	if r.rows.Twin(row) != nil || slices.ContainsFunc(r.rows.Leftovers(), same) {
		return
	}
	r.journal.record(entry{put: []*record.Resource{row}})
	r.warn(row.Path, found.ID+" was made late, by a create whose reply was lost, and was not on record until now.")
}
