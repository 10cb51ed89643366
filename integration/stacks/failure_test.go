package stacks

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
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
	s := harness.StartPlain(t, t.TempDir(), nil)
	fail := func(want belayv1.Stack_Status) {
		id := s.Begin("stack", "up", "s", "-f", harness.Template(t, text), "-p", "Wait=30", "-p", "Fail=true")
		op := s.Await(id, belayv1.Operation_FAILED)
		var failedAt time.Time
		for _, event := range s.Events(id) {
			if event.GetResource().GetLogicalId() == "Later" {
				t.Errorf("a step started after the failure: %v", event)
			}
			if event.GetResource().GetLogicalId() == "Fails" && strings.HasSuffix(event.GetResource().GetStatus().String(), "FAILED") {
				failedAt = event.GetTime().AsTime()
			}
		}
		took := op.GetEndTime().AsTime().Sub(failedAt)
		if t.Log("rolled back in", took); took > time.Second || len(op.GetFailures()) != 1 ||
			op.GetFailures()[0].GetLogicalId() != "Fails" {
			t.Errorf("the rollback took %s, and blames %v", took, op.GetFailures())
		}
		s.WantStatus("s", want)
	}
	fail(belayv1.Stack_ROLLBACK_COMPLETE)
	s.OK("stack", "up", "s", "-p", "Wait=0", "-p", "Fail=false", "--yes")
	fail(belayv1.Stack_UPDATE_ROLLBACK_COMPLETE)
}

func TestAHeldUpdateCanBeInspectedAndThenRolledBack(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.OK("stack", "up", "web", "-f", harness.Template(t, harness.Site), "--yes")
	broken := strings.Replace(harness.Site, "Outputs:",
		"  Check: {Type: OS::Heat::TestResource, DependsOn: Page, Properties: {fail: true}}\nOutputs:", 1)
	s.Exits(1, "stack", "up", "web", "-f", harness.Template(t, broken), "-p", "Styles=two.css", "--on-failure", "hold", "--yes")
	held := s.WantStatus("web", belayv1.Stack_UPDATE_FAILED)
	s.WantFiles("site", "site/index.html", "site/one.css", "site/two.css")
	if held.GetParameters()["Styles"].GetStringValue() != "one.css" || s.OK("stack", "template", "web") != harness.Site {
		t.Errorf("a failed update changed the stack's inputs: %v", held)
	}
	s.OK("stack", "rollback", "web", "--yes")
	harness.WantText(t, s.WantStatus("web", belayv1.Stack_UPDATE_ROLLBACK_COMPLETE).GetStatusReason(), "Check")
	s.WantFiles("site", "site/index.html", "site/one.css")
	harness.WantText(t, harness.Read(t, s.Local("site/index.html")), "one.css")
}

func TestATimeoutRollsBackAndADestroyPreempts(t *testing.T) {
	t.Parallel()
	s, slow := harness.Start(t), harness.Template(t, strings.Replace(harness.Site, "Outputs:",
		"  Slow: {Type: OS::Heat::TestResource, DependsOn: Page, Properties: {wait_secs: -1}}\nOutputs:", 1))
	harness.WantText(t, s.Exits(1, "stack", "up", "web", "-f", slow, "--timeout", "500ms", "--yes").Stderr, "time-out of 500ms")
	s.WantStatus("web", belayv1.Stack_ROLLBACK_COMPLETE)
	s.WantFiles()

	id := s.Begin("stack", "up", "web")
	harness.Eventually(t, "the page", func() bool { return harness.Exists(s.Local("site/index.html")) })
	s.OK("stack", "destroy", "web", "--yes")
	harness.WantText(t, s.Await(id, belayv1.Operation_CANCELLED).GetReason(), "Pre-empted")
	s.WantFiles()
}

func TestALaterSweepNeverRunsTheDeleteOfACommandThatWasGivenUpOn(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	version := func(conf, create string) string {
		return harness.Template(t, `Resources:
  Conf: {Type: Belay::Local::File, Properties: {Path: `+conf+`}}
  Db: {Type: Belay::Local::Command, DependsOn: Conf, Properties: {Create: `+create+`, Delete: rm db}}`)
	}
	s.Exits(1, "stack", "up", "web", "-f", version("old.conf", "exit 1"), "--on-failure", "hold", "--yes")
	s.OK("stack", "up", "web", "-f", version("old.conf", "touch db"), "--yes")
	if leftovers := harness.Get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers(); len(leftovers) != 1 ||
		leftovers[0].GetCause() != belayv1.Leftover_FORCED {
		t.Fatalf("the failed command should have been given up on, but the leftovers are %v", leftovers)
	}
	s.OK("stack", "up", "web", "-f", version("new.conf", "touch db"), "--yes")
	s.WantFiles("db", "new.conf")
	harness.WantText(t, s.Exits(0, "stack", "destroy", "web", "--yes").Stderr, "1 forced leftover")
	s.WantFiles()
}

func TestWhatADestroyGivesUpOnStaysListed(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.OK("stack", "up", "web", "-f", harness.Template(t, harness.Site), "--yes")
	harness.Must(t, os.WriteFile(s.Local("site/notes.txt"), []byte("not Belay's"), 0o644))
	s.Exits(1, "stack", "destroy", "web", "--yes")
	harness.WantText(t, s.WantStatus("web", belayv1.Stack_DELETE_FAILED).GetStatusReason(), "Folder")
	if left := s.Resources("web"); len(left) != 1 || left["Folder"].GetStatus() != belayv1.Resource_DELETE_FAILED {
		t.Errorf("the record holds %v", left)
	}
	s.OK("stack", "destroy", "web", "--force", "--yes")
	leftovers := harness.Get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers()
	if len(leftovers) != 1 || leftovers[0].GetCause() != belayv1.Leftover_FORCED {
		t.Fatalf("the leftovers are %v", leftovers)
	}
	s.Exits(1, "leftover", "retry", leftovers[0].GetResource().GetId(), "--yes")
	harness.Must(t, os.Remove(s.Local("site/notes.txt")))
	s.OK("leftover", "retry", leftovers[0].GetResource().GetId(), "--yes")
	s.WantFiles()

	s.OK("stack", "up", "web", "-f", harness.Template(t, harness.Site), "--yes")
	s.OK("stack", "destroy", "web", "--retain", "Folder", "--yes")
	s.OK("leftover", "dismiss",
		harness.Get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers()[0].GetResource().GetId(), "--yes")
	s.WantFiles("site")
	if leftovers := harness.Get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers(); len(leftovers) > 0 {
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
		return harness.Write(t, "fleet.yaml", `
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
	s := harness.Start(t, "--allow-local-exec")
	wantRegistered := func(want ...any) {
		t.Helper()
		if diff := cmp.Diff(want, s.Outputs("fleet")["Registered"]); diff != "" {
			t.Error(diff)
		}
	}
	s.OK("stack", "up", "fleet", "-f", fleet("cell1", "cell2", "cell3"), "--yes")
	wantRegistered("cell1", "cell2", "cell3")
	harness.Must(t, os.WriteFile(s.Local("cell2.stuck"), nil, 0o644))

	s.Exits(1, "stack", "up", "fleet", "-f", fleet("cell1"), "--yes")
	harness.WantText(t, s.WantStatus("fleet", belayv1.Stack_UPDATE_CLEANUP_FAILED).GetStatusReason(), "Failed cells: Fleet/cell2.",
		"cell2 still has hosts")
	s.WantFiles("cell1.account", "cell2.account", "cell2.stuck")
	wantRegistered("cell1", "cell2")
	resources := s.Resources("fleet")
	if resources["Fleet/cell2/DeleteJob"].GetStatus() != belayv1.Resource_DELETE_FAILED || resources["Fleet/cell3"] != nil ||
		resources["Fleet/cell3/Secret"] != nil {
		t.Errorf("the record holds %v", resources)
	}

	harness.Must(t, os.Remove(s.Local("cell2.stuck")))
	harness.Eventually(t, "the background retry", func() bool {
		time.Sleep(300 * time.Millisecond)
		return s.Stack("fleet").GetStatus() == belayv1.Stack_UPDATE_COMPLETE
	})
	s.WantFiles("cell1.account")
	wantRegistered("cell1")
}

func TestAnEarlierAttemptAtACommandDoesNotUndoALaterOne(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	file := harness.Template(t, `
Parameters: {Version: {Type: String, Default: "1"}}
Resources:
  C:
    Type: Belay::Local::Command
    Properties: {Create: "touch made; test -e may-create", Delete: "test -e may-delete && rm -f made", Triggers: !Ref Version}
  Kept: {Type: Belay::Local::File, DeletionPolicy: Retain, Properties: {Path: kept}}
`)
	allow := func(what string) { harness.Must(t, os.WriteFile(s.Local("may-"+what), nil, 0o644)) }
	s.Exits(1, "stack", "up", "s", "-f", file, "--on-failure", "hold", "--yes")
	allow("create")
	allow("delete")
	s.OK("stack", "up", "s", "--yes")
	s.WantFiles("kept", "made", "may-create", "may-delete")

	s.OK("stack", "up", "s", "-p", "Version=2", "--delete-first", "C", "--yes")
	s.WantFiles("kept", "made", "may-create", "may-delete")

	// Nor does a destroy that failed half way stand in the way, with what it has retained.
	harness.Must(t, os.Remove(s.Local("may-delete")))
	s.Exits(1, "stack", "destroy", "s", "--yes")
	allow("delete")
	s.OK("stack", "up", "s", "--yes")
	s.WantFiles("kept", "made", "may-create", "may-delete")
}
