package operating

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

func TestABackupTakenMidwayThroughAnOperationIsRestoredAndFinishesIt(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, func(t *testing.T, flags ...string) {
		s := harness.Start(t, append(flags, "--allow-local-exec")...)
		pause := harness.Write(t, "pause", "")
		id := s.Begin("stack", "up", "s", "--parallel", "4", "-f", commandsThen(t, 12, `while [ -e "`+pause+`" ]; do sleep 0.05; done`))
		harness.Eventually(t, "some commands to run", func() bool { return holding(s, "made\n") == 4 })
		backup := filepath.Join(t.TempDir(), "backup.zip")
		harness.WantText(t, s.As("ada", "--role", "admin").Exits(2, "admin", "backup", backup).Stderr, "every project")
		if left, _ := os.ReadDir(filepath.Dir(backup)); len(left) > 0 {
			t.Errorf("a refused backup left %v", left)
		}
		s.OK("admin", "backup", backup)
		harness.WantText(t, s.Exits(2, "admin", "backup", backup).Stderr, "exists")
		trail := harness.Get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "2").GetEntries()
		if trail[0].GetMethod() != "AdminService/Backup" || trail[0].GetOutcome() != "ok" || trail[1].GetOutcome() != "permission_denied" {
			t.Errorf("the trail is %v", trail)
		}
		restore := func(env []string, data string, flags ...string) harness.Result {
			return harness.Execute(t, env, append([]string{"restore", backup, "--data", data}, flags...)...)
		}

		s.Kill()
		harness.WantText(t, restore(nil, s.Data, flags...).Stderr, "not empty")
		harness.WantText(t, restore(nil, t.TempDir()).Stderr, "needs the key")
		// The database is lost.
		files, _ := filepath.Glob(filepath.Join(s.Data, "belay.db*"))
		for _, file := range files {
			harness.Must(t, os.Remove(file))
		}
		if len(flags) > 0 {
			flags = []string{"--database-url", services.Postgres(t)}
		}
		harness.WantText(t, restore([]string{"BELAY_SECRET_KEY=" + strings.Repeat("00", 32)}, s.Data, flags...).Stderr,
			"nothing was restored")
		if r := restore(nil, s.Data, flags...); r.Code != 0 {
			t.Fatal(r)
		}
		s.Flags = append([]string{"--allow-local-exec"}, flags...)
		s.Restart()
		harness.Must(t, os.Remove(pause))
		s.OK("stack", "resume", "s", "--yes")
		s.Await(id, belayv1.Operation_SUCCEEDED)
		wantEachRanOnce(s, 12, "made\n")
		s.OK("stack", "destroy", "s", "--yes")
		wantEachRanOnce(s, 12, "made\ndeleted\n")
	})
}
