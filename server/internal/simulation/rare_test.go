package simulation

import (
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

func TestADestroyRetriesWhatACancelledForcedDestroyGaveUpOn(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("Net Thing", "Db Thing {Uses: [!Ref Net]}", "Slow Thing {}, DependsOn: Net"))
		s.always("delete Db", refuse)
		s.always("delete Slow", throttle)
		op, err := s.Destroy(s.ctx, request, "s", record.Options{Force: true})
		must(t, err)
		time.Sleep(time.Second)
		s.ends(record.DeleteFailed)(s.Operations.Cancel(s.ctx, project, op.ID))
		s.wantCloud("Db#1 → Net#1", "Net#1", "Slow#1")
		s.destroyAll()
	})
}
