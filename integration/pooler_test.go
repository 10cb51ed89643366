package integration

import (
	"path/filepath"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/services"
)

func TestReplicasWorkBackUpAndRestoreBehindPgBouncer(t *testing.T) {
	t.Parallel()
	key := []string{"BELAY_SECRET_KEY=" + strings.Repeat("5a", 32)}
	database := services.PgBouncer(t, services.Postgres(t))
	replicas := []*server{
		startIn(t, t.TempDir(), key, "--database-url", database),
		startIn(t, t.TempDir(), key, "--database-url", database),
	}
	home := replicas[0]
	away := replicas[1]
	// Only the first can run this, so the second's request reaches it through the queue.
	home.ok("stack", "up", "web", "-f", template(t, site), "--yes")
	away.ok("stack", "up", "web", "-p", "Styles=two.css", "--yes")
	home.wantFiles("site", "site/index.html", "site/two.css")
	for _, replica := range replicas {
		if log := replica.log.String(); strings.Contains(log, "level=WARN") {
			t.Errorf("a replica had trouble:\n%s", log)
		}
	}

	id := home.begin("stack", "up", "slow", "-f", template(t, forever))
	victim := runner(t, replicas, id)
	victim.kill()
	survivor := other(replicas, victim)
	survivor.ok("stack", "cancel", "slow", "--yes", "--no-wait")
	survivor.await(id, belayv1.Operation_CANCELLED)

	backup := filepath.Join(t.TempDir(), "backup.zip")
	survivor.ok("admin", "backup", backup)
	survivor.kill()
	empty := services.PgBouncer(t, services.Postgres(t))
	if r := execute(t, key, "restore", backup, "--data", home.data, "--database-url", empty); r.code != 0 {
		t.Fatal(r)
	}
	restored := startIn(t, home.data, key, "--database-url", empty)
	restored.wantStatus("web", belayv1.Stack_UPDATE_COMPLETE)
	restored.ok("stack", "destroy", "web", "--yes")
	restored.wantFiles()
}
