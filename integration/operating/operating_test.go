package operating

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

func TestAServerTakesItsSettingsFromFlagsThenVariablesThenAFile(t *testing.T) {
	t.Parallel()
	config := harness.Write(t, "belay.yaml", "listen: nowhere\nlog-format: json\nlog-level: error\n")
	s := harness.StartIn(t, t.TempDir(), []string{"BELAY_CONFIG=" + config, "BELAY_LOG_LEVEL=debug"})
	s.OK("stack", "list")
	harness.Eventually(t, "the request to be logged", func() bool {
		return strings.Contains(s.Log.String(),
			`"level":"DEBUG","msg":"request"`)
	})
	for line := range strings.Lines(s.Log.String()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, s.Token) {
			t.Errorf("the log has the line %s", line)
		}
	}

	data := filepath.Join(t.TempDir(), "data")
	config = harness.Write(t, "belay.yaml", "log-level: warn\nkeep_audit: 30d\n")
	if r := harness.Execute(t, nil, "serve", "--data", data, "--listen", "127.0.0.1:0", "--config", config); r.Code != 2 ||
		harness.Exists(data) {
		t.Errorf("an unknown setting gave %s", r)
	} else {
		harness.WantText(t, r.Stderr, config+":2:1: keep_audit", "keep-audit?")
	}
}

func TestOnlyTheOriginsThatAreNamedMayCallFromAPage(t *testing.T) {
	t.Parallel()
	const portal = "https://portal.example"
	allows := func(s *harness.Server, method, origin string) bool {
		request, err := http.NewRequestWithContext(t.Context(), method, s.URL+"/belay.v1.StackService/ListStacks", nil)
		harness.Must(t, err)
		request.Header = http.Header{
			"Origin": {origin}, "Access-Control-Request-Method": {"POST"},
			"Access-Control-Request-Headers": {"authorization,connect-protocol-version,content-type"},
		}
		response, err := http.DefaultClient.Do(request)
		harness.Must(t, err)
		if harness.Must(t, response.Body.Close()); method == http.MethodPost && response.StatusCode != http.StatusUnauthorized {
			t.Errorf("a call with no token gave %s", response.Status)
		}
		return response.Header.Get("Access-Control-Allow-Origin") != ""
	}
	closed, open := harness.Start(t), harness.Start(t, "--cors-origin", portal)
	for _, method := range []string{http.MethodOptions, http.MethodPost} {
		if allows(closed, method, portal) || !allows(open, method, portal) || allows(open, method, portal+".org") {
			t.Errorf("%s is allowed from the wrong origins", method)
		}
	}
	harness.WantText(t, harness.Execute(t, nil, "serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0",
		"--cors-origin", portal+"/app").Stderr, "is not an origin")
}

func TestOldHistoryGoesAndTheStackLivesOn(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.OK("stack", "up", "web", "-f", harness.Template(t, harness.Site), "--yes")
	update := s.Await(s.Begin("stack", "up", "web", "-p", "Title=Second"), belayv1.Operation_SUCCEEDED).GetId()
	operations := func() int {
		return len(harness.Get(s, &belayv1.ListOperationsResponse{}, "operation", "list").GetOperations())
	}
	audited := func() int {
		return len(harness.Get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit").GetEntries())
	}
	restartWith := func(flags ...string) {
		s.Kill()
		s.Flags = flags
		s.Restart()
	}
	if operations() != 2 || audited() != 2 {
		t.Fatalf("there are %d operations and %d audit entries", operations(), audited())
	}

	restartWith("--keep-history", "1s")
	harness.Eventually(t, "the create to be forgotten", func() bool { return operations() == 1 })
	if events := harness.Get(s, &belayv1.ListStackEventsResponse{}, "stack", "events",
		"web").GetEvents(); len(events) != len(s.Events(update)) || audited() != 2 {
		t.Errorf("%d audit entries are left, and the events %v", audited(), events)
	}
	s.OK("stack", "up", "web", "--revision", "1", "--yes")
	harness.WantText(t, harness.Read(t, s.Local("site/index.html")), "Hello")
	s.OK("stack", "destroy", "web", "--yes", "--no-wait")
	harness.Eventually(t, "all of its history to go", func() bool { return operations() == 0 })
	s.WantFiles()

	restartWith("--keep-audit", "1s")
	harness.Eventually(t, "the audit entries to go", func() bool { return audited() == 0 })
}

func TestAProjectThatFillsItsWorkersHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, func(t *testing.T, flags ...string) {
		root := harness.Start(t, append(flags, "--max-operations", "2")...)
		busy, quiet := root.As("a", "--role", "operator", "--project", "Busy.one"), root.As("b", "--role", "operator", "--project", "quiet")
		slow, quick := harness.Template(t, harness.Forever), harness.Template(t, strings.Replace(harness.Forever, "-1", "0", 1))
		first := busy.Begin("stack", "up", "first", "-f", slow)
		runner(t, []*harness.Server{root}, first)
		runner(t, []*harness.Server{root}, busy.Begin("stack", "up", "second", "-f", slow))
		starved, unwanted := busy.Begin("stack", "up", "third", "-f", quick), busy.Begin("stack", "up", "fourth", "-f", quick)

		// The same work, asked for later, is done at once for another project.
		quiet.Await(quiet.Begin("stack", "up", "third", "-f", quick), belayv1.Operation_SUCCEEDED)
		busy.OK("operation", "cancel", unwanted, "--yes", "--no-wait")
		busy.Await(unwanted, belayv1.Operation_CANCELLED)
		time.Sleep(time.Second)
		if state := harness.Get(busy, &belayv1.Operation{}, "operation", "show", starved).GetState(); state != belayv1.Operation_QUEUED {
			t.Fatalf("behind its own project's backlog, an operation is %s", state)
		}
		busy.OK("operation", "cancel", first, "--yes", "--no-wait")
		busy.Await(starved, belayv1.Operation_SUCCEEDED)
	})
}
