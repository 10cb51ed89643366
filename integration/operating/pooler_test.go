package operating

import (
	"path/filepath"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

func TestReplicasWorkBackUpAndRestoreBehindPgBouncer(t *testing.T) {
	t.Parallel()
	key := []string{"BELAY_SECRET_KEY=" + strings.Repeat("5a", 32)}
	database := services.PgBouncer(t, services.Postgres(t))
	replicas := []*harness.Server{
		harness.StartIn(t, t.TempDir(), key, "--database-url", database),
		harness.StartIn(t, t.TempDir(), key, "--database-url", database),
	}
	home := replicas[0]
	away := replicas[1]
	// Only the first can run this, so the second's request reaches it through the queue.
	home.OK("stack", "up", "web", "-f", harness.Template(t, harness.Site), "--yes")
	away.OK("stack", "up", "web", "-p", "Styles=two.css", "--yes")
	home.WantFiles("site", "site/index.html", "site/two.css")
	for _, replica := range replicas {
		if log := replica.Log.String(); strings.Contains(log, "level=WARN") {
			t.Errorf("a replica had trouble:\n%s", log)
		}
	}

	id := home.Begin("stack", "up", "slow", "-f", harness.Template(t, harness.Forever))
	victim := runner(t, replicas, id)
	victim.Kill()
	survivor := other(replicas, victim)
	survivor.OK("stack", "cancel", "slow", "--yes", "--no-wait")
	survivor.Await(id, belayv1.Operation_CANCELLED)

	backup := filepath.Join(t.TempDir(), "backup.zip")
	survivor.OK("admin", "backup", backup)
	survivor.Kill()
	empty := services.PgBouncer(t, services.Postgres(t))
	if r := harness.Execute(t, key, "restore", backup, "--data", home.Data, "--database-url", empty); r.Code != 0 {
		t.Fatal(r)
	}
	restored := harness.StartIn(t, home.Data, key, "--database-url", empty)
	restored.WantStatus("web", belayv1.Stack_UPDATE_COMPLETE)
	restored.OK("stack", "destroy", "web", "--yes")
	restored.WantFiles()
}
