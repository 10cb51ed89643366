package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/services"
)

func TestABackupTakenMidwayThroughAnOperationIsRestoredAndFinishesIt(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, flags ...string) {
		s := start(t, append(flags, "--allow-local-exec")...)
		pause := write(t, "pause", "")
		id := s.begin("stack", "up", "s", "--parallel", "4", "-f", commandsThen(t, 12, `while [ -e "`+pause+`" ]; do sleep 0.05; done`))
		eventually(t, "some commands to run", func() bool { return s.holding("made\n") == 4 })
		backup := filepath.Join(t.TempDir(), "backup.zip")
		wantText(t, s.as("ada", "--role", "admin").exits(2, "admin", "backup", backup).stderr, "every project")
		if left, _ := os.ReadDir(filepath.Dir(backup)); len(left) > 0 {
			t.Errorf("a refused backup left %v", left)
		}
		s.ok("admin", "backup", backup)
		wantText(t, s.exits(2, "admin", "backup", backup).stderr, "exists")
		trail := get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "2").GetEntries()
		if trail[0].GetMethod() != "AdminService/Backup" || trail[0].GetOutcome() != "ok" || trail[1].GetOutcome() != "permission_denied" {
			t.Errorf("the trail is %v", trail)
		}
		restore := func(env []string, data string, flags ...string) result {
			return execute(t, env, append([]string{"restore", backup, "--data", data}, flags...)...)
		}

		s.kill()
		wantText(t, restore(nil, s.data, flags...).stderr, "not empty")
		wantText(t, restore(nil, t.TempDir()).stderr, "needs the key")
		// The database is lost.
		files, _ := filepath.Glob(filepath.Join(s.data, "belay.db*"))
		for _, file := range files {
			must(t, os.Remove(file))
		}
		if len(flags) > 0 {
			flags = []string{"--database-url", services.Postgres(t)}
		}
		wantText(t, restore([]string{"BELAY_SECRET_KEY=" + strings.Repeat("00", 32)}, s.data, flags...).stderr, "nothing was restored")
		if r := restore(nil, s.data, flags...); r.code != 0 {
			t.Fatal(r)
		}
		s.flags = append([]string{"--allow-local-exec"}, flags...)
		s.restart()
		must(t, os.Remove(pause))
		s.ok("stack", "resume", "s", "--yes")
		s.await(id, belayv1.Operation_SUCCEEDED)
		s.wantEachRanOnce(12, "made\n")
		s.ok("stack", "destroy", "s", "--yes")
		s.wantEachRanOnce(12, "made\ndeleted\n")
	})
}
