package integration

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func TestAServerTakesItsSettingsFromFlagsThenVariablesThenAFile(t *testing.T) {
	t.Parallel()
	config := write(t, "belay.yaml", "listen: nowhere\nlog-format: json\nlog-level: error\n")
	s := startIn(t, t.TempDir(), []string{"BELAY_CONFIG=" + config, "BELAY_LOG_LEVEL=debug"})
	s.ok("stack", "list")
	eventually(t, "the request to be logged", func() bool { return strings.Contains(s.log.String(), `"level":"DEBUG","msg":"request"`) })
	for line := range strings.Lines(s.log.String()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, s.token) {
			t.Errorf("the log has the line %s", line)
		}
	}

	data := filepath.Join(t.TempDir(), "data")
	config = write(t, "belay.yaml", "log-level: warn\nkeep_audit: 30d\n")
	if r := execute(t, nil, "serve", "--data", data, "--listen", "127.0.0.1:0", "--config", config); r.code != 2 || exists(data) {
		t.Errorf("an unknown setting gave %s", r)
	} else {
		wantText(t, r.stderr, config+":2:1: keep_audit", "keep-audit?")
	}
}

func TestOnlyTheOriginsThatAreNamedMayCallFromAPage(t *testing.T) {
	t.Parallel()
	const portal = "https://portal.example"
	allows := func(s *server, method, origin string) bool {
		request, err := http.NewRequestWithContext(t.Context(), method, s.url+"/belay.v1.StackService/ListStacks", nil)
		must(t, err)
		request.Header = http.Header{
			"Origin": {origin}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {"authorization,connect-protocol-version,content-type"},
		}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		if must(t, response.Body.Close()); method == http.MethodPost && response.StatusCode != http.StatusUnauthorized {
			t.Errorf("a call with no token gave %s", response.Status)
		}
		return response.Header.Get("Access-Control-Allow-Origin") != ""
	}
	closed, open := start(t), start(t, "--cors-origin", portal)
	for _, method := range []string{http.MethodOptions, http.MethodPost} {
		if allows(closed, method, portal) || !allows(open, method, portal) || allows(open, method, portal+".org") {
			t.Errorf("%s is allowed from the wrong origins", method)
		}
	}
	wantText(t, execute(t, nil, "serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0", "--cors-origin", portal+"/app").stderr, "is not an origin")
}

func TestOldHistoryGoesAndTheStackLivesOn(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.ok("stack", "up", "web", "-f", template(t, site), "--yes")
	update := s.await(s.begin("stack", "up", "web", "-p", "Title=Second"), belayv1.Operation_SUCCEEDED).GetId()
	operations := func() int { return len(get(s, &belayv1.ListOperationsResponse{}, "operation", "list").GetOperations()) }
	audited := func() int { return len(get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit").GetEntries()) }
	restartWith := func(flags ...string) {
		s.kill()
		s.flags = flags
		s.restart()
	}
	if operations() != 2 || audited() != 2 {
		t.Fatalf("there are %d operations and %d audit entries", operations(), audited())
	}

	restartWith("--keep-history", "1s")
	eventually(t, "the create to be forgotten", func() bool { return operations() == 1 })
	if events := get(s, &belayv1.ListStackEventsResponse{}, "stack", "events", "web").GetEvents(); len(events) != len(s.events(update)) || audited() != 2 {
		t.Errorf("%d audit entries are left, and the events %v", audited(), events)
	}
	s.ok("stack", "up", "web", "--revision", "1", "--yes")
	wantText(t, read(t, s.local("site/index.html")), "Hello")
	s.ok("stack", "destroy", "web", "--yes", "--no-wait")
	eventually(t, "all of its history to go", func() bool { return operations() == 0 })
	s.wantFiles()

	restartWith("--keep-audit", "1s")
	eventually(t, "the audit entries to go", func() bool { return audited() == 0 })
}

func TestAProjectThatFillsItsWorkersHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, flags ...string) {
		root := start(t, append(flags, "--max-operations", "2")...)
		busy, quiet := root.as("a", "--role", "operator", "--project", "Busy.one"), root.as("b", "--role", "operator", "--project", "quiet")
		slow, quick := template(t, forever), template(t, strings.Replace(forever, "-1", "0", 1))
		first := busy.begin("stack", "up", "first", "-f", slow)
		runner(t, []*server{root}, first)
		runner(t, []*server{root}, busy.begin("stack", "up", "second", "-f", slow))
		starved, unwanted := busy.begin("stack", "up", "third", "-f", quick), busy.begin("stack", "up", "fourth", "-f", quick)

		// The same work, asked for later, is done at once for another project.
		quiet.await(quiet.begin("stack", "up", "third", "-f", quick), belayv1.Operation_SUCCEEDED)
		busy.ok("operation", "cancel", unwanted, "--yes", "--no-wait")
		busy.await(unwanted, belayv1.Operation_CANCELLED)
		time.Sleep(time.Second)
		if state := get(busy, &belayv1.Operation{}, "operation", "show", starved).GetState(); state != belayv1.Operation_QUEUED {
			t.Fatalf("behind its own project's backlog, an operation is %s", state)
		}
		busy.ok("operation", "cancel", first, "--yes", "--no-wait")
		busy.await(starved, belayv1.Operation_SUCCEEDED)
	})
}
