package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// Not parallel, since it measures time.
func TestRollbackIsCompleteWithinASecondOfTheFailure(t *testing.T) {
	const text = `
Parameters: {Wait: {Type: Number}, Fail: {Type: String}}
Resources:
  Fails: {Type: OS::Heat::TestResource, Properties: {fail: !Ref Fail, action_wait_secs: {create: 0.2, update: 0.2}}}
  Slow: {Type: OS::Heat::TestResource, Properties: {wait_secs: !Ref Wait}}
  Later: {Type: Belay::Local::File, DependsOn: Slow, Properties: {Path: later, Content: !Ref Wait}}
`
	s := startPlain(t, t.TempDir(), nil)
	fail := func(want belayv1.Stack_Status) {
		id := s.begin("stack", "up", "s", "-f", template(t, text), "-p", "Wait=30", "-p", "Fail=true")
		op := s.await(id, belayv1.Operation_FAILED)
		var failedAt time.Time
		for _, event := range s.events(id) {
			if event.GetResource().GetLogicalId() == "Later" {
				t.Errorf("a step started after the failure: %v", event)
			}
			if event.GetResource().GetLogicalId() == "Fails" && strings.HasSuffix(event.GetResource().GetStatus().String(), "FAILED") {
				failedAt = event.GetTime().AsTime()
			}
		}
		took := op.GetEndTime().AsTime().Sub(failedAt)
		if t.Log("rolled back in", took); took > time.Second || len(op.GetFailures()) != 1 || op.GetFailures()[0].GetLogicalId() != "Fails" {
			t.Errorf("the rollback took %s, and blames %v", took, op.GetFailures())
		}
		s.wantStatus("s", want)
	}
	fail(belayv1.Stack_ROLLBACK_COMPLETE)
	s.ok("stack", "up", "s", "-p", "Wait=0", "-p", "Fail=false", "--yes")
	fail(belayv1.Stack_UPDATE_ROLLBACK_COMPLETE)
}

func TestAHeldUpdateCanBeInspectedAndThenRolledBack(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.ok("stack", "up", "web", "-f", template(t, site), "--yes")
	broken := strings.Replace(site, "Outputs:", "  Check: {Type: OS::Heat::TestResource, DependsOn: Page, Properties: {fail: true}}\nOutputs:", 1)
	s.exits(1, "stack", "up", "web", "-f", template(t, broken), "-p", "Styles=two.css", "--on-failure", "hold", "--yes")
	held := s.wantStatus("web", belayv1.Stack_UPDATE_FAILED)
	s.wantFiles("site", "site/index.html", "site/one.css", "site/two.css")
	if held.GetParameters()["Styles"].GetStringValue() != "one.css" || s.ok("stack", "template", "web") != site {
		t.Errorf("a failed update changed the stack's inputs: %v", held)
	}
	s.ok("stack", "rollback", "web", "--yes")
	wantText(t, s.wantStatus("web", belayv1.Stack_UPDATE_ROLLBACK_COMPLETE).GetStatusReason(), "Check")
	s.wantFiles("site", "site/index.html", "site/one.css")
	wantText(t, read(t, s.local("site/index.html")), "one.css")
}

func TestATimeoutRollsBackAndADestroyPreempts(t *testing.T) {
	t.Parallel()
	s, slow := start(t), template(t, strings.Replace(site, "Outputs:", "  Slow: {Type: OS::Heat::TestResource, DependsOn: Page, Properties: {wait_secs: -1}}\nOutputs:", 1))
	wantText(t, s.exits(1, "stack", "up", "web", "-f", slow, "--timeout", "500ms", "--yes").stderr, "time-out of 500ms")
	s.wantStatus("web", belayv1.Stack_ROLLBACK_COMPLETE)
	s.wantFiles()

	id := s.begin("stack", "up", "web")
	eventually(t, "the page", func() bool { return exists(s.local("site/index.html")) })
	s.ok("stack", "destroy", "web", "--yes")
	wantText(t, s.await(id, belayv1.Operation_CANCELLED).GetReason(), "Pre-empted")
	s.wantFiles()
}

func TestALaterSweepNeverRunsTheDeleteOfACommandThatWasGivenUpOn(t *testing.T) {
	t.Parallel()
	s := start(t, "--allow-local-exec")
	version := func(conf, create string) string {
		return template(t, `Resources:
  Conf: {Type: Belay::Local::File, Properties: {Path: `+conf+`}}
  Db: {Type: Belay::Local::Command, DependsOn: Conf, Properties: {Create: `+create+`, Delete: rm db}}`)
	}
	s.exits(1, "stack", "up", "web", "-f", version("old.conf", "exit 1"), "--on-failure", "hold", "--yes")
	s.ok("stack", "up", "web", "-f", version("old.conf", "touch db"), "--yes")
	if leftovers := get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers(); len(leftovers) != 1 || leftovers[0].GetCause() != belayv1.Leftover_FORCED {
		t.Fatalf("the failed command should have been given up on, but the leftovers are %v", leftovers)
	}
	s.ok("stack", "up", "web", "-f", version("new.conf", "touch db"), "--yes")
	s.wantFiles("db", "new.conf")
	wantText(t, s.exits(0, "stack", "destroy", "web", "--yes").stderr, "1 forced leftover")
	s.wantFiles()
}

func TestWhatADestroyGivesUpOnStaysListed(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.ok("stack", "up", "web", "-f", template(t, site), "--yes")
	must(t, os.WriteFile(s.local("site/notes.txt"), []byte("not Belay's"), 0o644))
	s.exits(1, "stack", "destroy", "web", "--yes")
	wantText(t, s.wantStatus("web", belayv1.Stack_DELETE_FAILED).GetStatusReason(), "Folder")
	if left := s.resources("web"); len(left) != 1 || left["Folder"].GetStatus() != belayv1.Resource_DELETE_FAILED {
		t.Errorf("the record holds %v", left)
	}
	s.ok("stack", "destroy", "web", "--force", "--yes")
	leftovers := get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers()
	if len(leftovers) != 1 || leftovers[0].GetCause() != belayv1.Leftover_FORCED {
		t.Fatalf("the leftovers are %v", leftovers)
	}
	s.exits(1, "leftover", "retry", leftovers[0].GetResource().GetId(), "--yes")
	must(t, os.Remove(s.local("site/notes.txt")))
	s.ok("leftover", "retry", leftovers[0].GetResource().GetId(), "--yes")
	s.wantFiles()

	s.ok("stack", "up", "web", "-f", template(t, site), "--yes")
	s.ok("stack", "destroy", "web", "--retain", "Folder", "--yes")
	s.ok("leftover", "dismiss", get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers()[0].GetResource().GetId(), "--yes")
	s.wantFiles("site")
	if leftovers := get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers(); len(leftovers) > 0 {
		t.Errorf("after a dismissal, the leftovers are %v", leftovers)
	}
}

func TestOneCellThatCannotBeDeletedBlocksNoOther(t *testing.T) {
	t.Parallel()
	fleet := func(names ...string) string {
		var cells []string
		for _, name := range names {
			cells = append(cells, fmt.Sprintf("%s: {Name: %[1]s}", name))
		}
		return write(t, "fleet.yaml", `
Resources:
  Fleet: {Type: Belay::Cells, Properties: {Template: cell.yaml, Cells: {`+strings.Join(cells, ", ")+`}}}
Outputs:
  Registered: {Value: !GetAtt Fleet.Registered}
`, "cell.yaml", `
Parameters: {Name: {Type: String}}
Resources:
  Secret: {Type: OS::Heat::RandomString}
  Account: {Type: Belay::Local::File, Properties: {Path: !Sub "${Name}.account", Content: !GetAtt Secret.value}}
  DeleteJob:
    Type: Belay::Local::Command
    DependsOn: Account
    Properties: {Create: "true", Delete: !Sub "if [ -e ${Name}.stuck ]; then echo ${Name} still has hosts >&2; exit 1; fi"}
`)
	}
	s := start(t, "--allow-local-exec")
	wantRegistered := func(want ...any) {
		t.Helper()
		if diff := cmp.Diff(want, s.outputs("fleet")["Registered"]); diff != "" {
			t.Error(diff)
		}
	}
	s.ok("stack", "up", "fleet", "-f", fleet("cell1", "cell2", "cell3"), "--yes")
	wantRegistered("cell1", "cell2", "cell3")
	must(t, os.WriteFile(s.local("cell2.stuck"), nil, 0o644))

	s.exits(1, "stack", "up", "fleet", "-f", fleet("cell1"), "--yes")
	wantText(t, s.wantStatus("fleet", belayv1.Stack_UPDATE_CLEANUP_FAILED).GetStatusReason(), "Failed cells: Fleet/cell2.", "cell2 still has hosts")
	s.wantFiles("cell1.account", "cell2.account", "cell2.stuck")
	wantRegistered("cell1", "cell2")
	resources := s.resources("fleet")
	if resources["Fleet/cell2/DeleteJob"].GetStatus() != belayv1.Resource_DELETE_FAILED || resources["Fleet/cell3"] != nil || resources["Fleet/cell3/Secret"] != nil {
		t.Errorf("the record holds %v", resources)
	}

	must(t, os.Remove(s.local("cell2.stuck")))
	eventually(t, "the background retry", func() bool {
		time.Sleep(300 * time.Millisecond)
		return s.stack("fleet").GetStatus() == belayv1.Stack_UPDATE_COMPLETE
	})
	s.wantFiles("cell1.account")
	wantRegistered("cell1")
}

func TestAnEarlierAttemptAtACommandDoesNotUndoALaterOne(t *testing.T) {
	t.Parallel()
	s := start(t, "--allow-local-exec")
	file := template(t, `
Parameters: {Version: {Type: String, Default: "1"}}
Resources:
  C:
    Type: Belay::Local::Command
    Properties: {Create: "touch made; test -e may-create", Delete: "test -e may-delete && rm -f made", Triggers: !Ref Version}
  Kept: {Type: Belay::Local::File, DeletionPolicy: Retain, Properties: {Path: kept}}
`)
	allow := func(what string) { must(t, os.WriteFile(s.local("may-"+what), nil, 0o644)) }
	s.exits(1, "stack", "up", "s", "-f", file, "--on-failure", "hold", "--yes")
	allow("create")
	allow("delete")
	s.ok("stack", "up", "s", "--yes")
	s.wantFiles("kept", "made", "may-create", "may-delete")

	s.ok("stack", "up", "s", "-p", "Version=2", "--delete-first", "C", "--yes")
	s.wantFiles("kept", "made", "may-create", "may-delete")

	// Nor does a destroy that failed half way stand in the way, with what it has retained.
	must(t, os.Remove(s.local("may-delete")))
	s.exits(1, "stack", "destroy", "s", "--yes")
	allow("delete")
	s.ok("stack", "up", "s", "--yes")
	s.wantFiles("kept", "made", "may-create", "may-delete")
}
