package simulation

import (
	"maps"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/record"
)

// These histories are too rare for a short run of random ones to meet.

func TestAFailedRollbackSparesTheOriginalsInACellThatItDidNotReach(t *testing.T) {
	scenario(t, func(_ *testing.T, s *script) {
		cell := file("cell.yaml", "Parameters: {Kind: {Type: String}}\n"+resources("Db Thing {Kind: !Ref Kind}"))
		cells := func(kind string) string {
			return "F Belay::Cells {Template: cell.yaml, Cells: {a: {Kind: " + kind + "}}}, DependsOn: Net"
		}
		s.up(record.CreateComplete, resources("Net Thing {Size: 1}", cells("old")), cell)
		s.always("create Fails", refuse)
		s.up(record.UpdateFailed, resources("Net Thing {Size: 2}", cells("new"), "Fails Thing {}, DependsOn: F"), cell, hold)
		s.wantCloud("F/a/Db#1", "F/a/Db#2", "Net#1")

		s.always("update Net", refuse)
		s.rollBack(record.UpdateRollbackFailed)
		s.wantCalls("delete F/a/Db", 0)
		s.mend()
		s.rollBack(record.UpdateRollbackComplete)
		s.wantCloud("F/a/Db#1", "Net#1")
	})
}

// cancelAForcedDestroy leaves Db, which uses Net, as a forced leftover of a stack that lives on.
func (s *script) cancelAForcedDestroy() {
	s.t.Helper()
	s.up(record.CreateComplete, resources("Net Thing", "Db Thing {Uses: [!Ref Net]}", "Slow Thing {}, DependsOn: Net"))
	s.always("delete Db", refuse)
	s.always("delete Slow", throttle)
	op, err := s.Destroy(s.ctx, request, "s", record.DestroyOptions{Force: true})
	must(s.t, err)
	time.Sleep(time.Second)
	s.ends(record.DeleteFailed)(s.Operations.Cancel(s.ctx, project, op.ID))
	s.wantCloud("Db#1 → Net#1", "Net#1", "Slow#1")
	s.mend()
}

func TestADestroyRetriesWhatACancelledForcedDestroyGaveUpOn(t *testing.T) {
	scenario(t, func(_ *testing.T, s *script) {
		s.cancelAForcedDestroy()
		s.destroyAll()
	})
}

func TestAnUpdateRetriesAForcedLeftoverOnlyIfItIsInTheWay(t *testing.T) {
	for name, c := range map[string]struct {
		template       string
		planned, cloud []string
	}{
		"of a removal":     {resources(), []string{"REMOVE Db", "REMOVE Net", "REMOVE Slow"}, nil},
		"of a replacement": {resources("Net Thing {Kind: new}"), []string{"REMOVE Db", "REPLACE Net", "REMOVE Slow"}, []string{"Net#2"}},
		"of nothing":       {resources("Net Thing"), []string{"REMOVE Slow"}, []string{"Db#1 → Net#1", "Net#1"}},
		"of what is retained": {
			resources("Net Thing {Kind: new}, UpdateReplacePolicy: Retain"), []string{"REPLACE Net", "REMOVE Slow"}, []string{"Db#1 → Net#1", "Net#1", "Net#2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(_ *testing.T, s *script) {
				s.cancelAForcedDestroy()
				s.wantPlan(c.template, c.planned...)
				s.up(record.UpdateComplete, c.template)
				s.wantCloud(c.cloud...)
			})
		})
	}
}

func TestACellsRollbackRetriesAForcedLeftoverInItsWay(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		fleet := resources("F Belay::Cells {Template: cell.yaml, Cells: {a: {}}}")
		cell := resources("Net Thing", "Db Thing {Uses: [!Ref Net]}", "Slow Thing {}, DependsOn: Net", "Fails Thing {}, DependsOn: [Db, Slow]")
		s.always("create F/a/Fails", refuse)
		s.up(record.CreateFailed, fleet, hold, file("cell.yaml", cell))
		s.wantCloud("F/a/Db#1 → F/a/Net#1", "F/a/Net#1", "F/a/Slow#1")
		s.mend()
		s.always("delete F/a/Db", refuse)
		s.always("delete F/a/Slow", throttle)
		op, err := s.Destroy(s.ctx, request, "s", record.DestroyOptions{Force: true})
		must(t, err)
		time.Sleep(time.Second)
		s.ends(record.DeleteFailed)(s.Operations.Cancel(s.ctx, project, op.ID))
		s.mend()

		s.always("create F/a/Fails", refuse)
		s.wantCauses(s.up(record.CreateFailed, fleet, file("cell.yaml", resources("Fails Thing"))), "F/a/Fails")
		s.wantCloud()
	})
}

func TestALeftoverThatStillWillNotGoFailsOnlyWhatItHolds(t *testing.T) {
	scenario(t, func(_ *testing.T, s *script) {
		s.cancelAForcedDestroy()
		s.always("delete Db", refuse)
		s.wantCauses(s.up(record.UpdateCleanupFailed, resources()), "Net")
		s.wantRecord("Db DELETE_SKIPPED", "Net DELETE_FAILED")
		s.destroyAll()
	})
}

func TestAForcedDestroyThatRunsOutOfTimeListsWhatWasToStayAsRetained(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("Db Thing {}, DeletionPolicy: Retain", "Named Thing", "Net Thing", "Slow Thing {}, DependsOn: [Db, Named, Net]"))
		s.always("delete Slow", throttle)
		s.destroy(record.DeleteComplete, record.DestroyOptions{Force: true, Timeout: time.Second, Retain: []string{"Named"}})
		causes := map[string]record.Cause{}
		for _, row := range s.rows(s.stackID) {
			causes[row.Path] = row.Cause
		}
		want := map[string]record.Cause{"Db": record.Retained, "Named": record.Retained, "Net": record.Forced, "Slow": record.Forced}
		if !maps.Equal(causes, want) {
			t.Errorf("the leftovers are %v", causes)
		}
	})
}
