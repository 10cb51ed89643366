package simulation

import (
	"testing"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
)

func TestAPanicWhileEvaluatingFailsOnlyItsStep(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		// The plan cannot know the note, so it is the engine that meets the panic.
		op := s.up(record.RollbackComplete, resources("Db Thing", "App Thing {Note: !Sub 'panic over ${Db}'}"))
		s.wantCauses(op, "App")
		wantText(t, op.Reason, "a fault in Belay")
		s.wantCloud()
	})
}

func TestAPanicInAHandlerLeavesItsDriftUnchecked(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("A Thing", "B Thing"))
		s.always("read A", panics)
		drifts, err := s.DetectDrift(s.ctx, project, "s")
		must(t, err)
		if drifts[0].State != stack.Unchecked || drifts[1].State != stack.InSync {
			t.Fatalf("the drift is %+v", drifts)
		}
		wantText(t, drifts[0].Problem, "a fault in Belay's handler")
	})
}
