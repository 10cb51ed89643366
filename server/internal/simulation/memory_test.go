package simulation

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/platform/memory"
	"github.com/belay-run/belay/server/internal/record"
)

// heavy is a template that expands to some 40 MiB, of which nothing is stored.
func heavy(note string) string {
	use := `!Select [0, [` + note + strings.Repeat(", !Ref Text", 40) + `]]`
	return "Parameters: {Text: {Type: String, Default: " + strings.Repeat("x", 1<<20) + "}}\n" + resources("A Thing {Note: "+use+"}")
}

func TestAnUpdateThatFindsNoMemoryRollsBackAndTheStackCanBeDestroyed(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, heavy("old"))

		// Any heap is too full for this budget. The request keeps the context that has no claim.
		claim := memory.NewBudget(func() int64 { return 1 }).ForOperation()
		defer claim.Release()
		unclaimed := s.ctx
		s.ctx = memory.WithClaim(unclaimed, claim)
		op := s.ends(record.UpdateRollbackComplete)(s.Apply(unclaimed, request, applicationOf(heavy("new"))))
		wantText(t, op.Reason, "too little memory")
		s.wantCloud("A#1")
		s.destroyAll()
	})
}
