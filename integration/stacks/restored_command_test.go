package stacks

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestACommandIsDeletedThoughItWasUpdatedSinceTheBackup(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	log := filepath.Join(t.TempDir(), "log")
	version := func(n int) string {
		return harness.Template(t, fmt.Sprintf("Resources:\n  C: {Type: Belay::Local::Command, Properties: "+
			"{Create: 'true', Update: 'echo update$V >>%s', Delete: 'echo delete >>%[1]s', Environment: {V: '%d'}}}", log, n))
	}
	s.OK("stack", "up", "s", "-f", version(1), "--yes")
	restore := s.BackUp()
	s.OK("stack", "up", "s", "-f", version(2), "--yes")

	restore()
	s.OK("stack", "destroy", "s", "--yes", "--timeout", "30s")
	if ran := harness.Read(t, log); ran != "update2\ndelete\n" {
		t.Errorf("the scripts wrote %q", ran)
	}
}
