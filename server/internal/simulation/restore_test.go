package simulation

import (
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/record"
)

func TestARollbackAfterARestoreUndoesWhatTheUpdateDidSinceTheBackup(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("First Thing {Size: 1}", "Second Thing {Size: 1}, DependsOn: First"))
		s.times(3, "update First", throttle)
		op, err := s.begin(resources("First Thing {Size: 2}", "Second Thing {Size: 2}, DependsOn: First"))
		must(t, err)
		time.Sleep(50 * time.Millisecond)
		restore := s.backUp()
		atBackup := s.size("Second#1")
		s.ends(record.UpdateComplete)(op, nil)
		if atBackup != "1" || s.size("Second#1") != "2" {
			t.Fatalf("Second had the size %s at the backup, and has %s", atBackup, s.size("Second#1"))
		}

		restore()
		s.ends(record.UpdateRollbackComplete)(s.Operations.Cancel(s.ctx, project, op.ID))
		if s.size("First#1") != "1" || s.size("Second#1") != "1" {
			t.Errorf("the sizes are %s and %s", s.size("First#1"), s.size("Second#1"))
		}
	})
}
