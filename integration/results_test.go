package integration

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// answering is a job that makes a result, with a revert that would delete it.
const answering = "A | Script: 'mkdir -p out; echo 42 >out/answer', Environment: {WORD: !Ref Word}, " +
	"Bootstrap: 'echo up-$WORD >>~/steps', Revert: 'rm -rf out; echo down-$WORD >>~/steps'"

// deployAndRun installs a template as "flow" on a cluster of its own, and runs it once.
func deployAndRun(t *testing.T, text string) (c *hpcSite, work string) {
	t.Helper()
	c = startCluster(t)
	work = c.deploy("flow", text)
	c.ok("deployment", "run", "flow", "--yes")
	return c, work
}

func wantAnswer(t *testing.T, folder string) {
	t.Helper()
	if got := read(t, filepath.Join(folder, "out", "answer")); got != "42\n" {
		t.Errorf("the answer is %q", got)
	}
}

// leftovers returns the ID of the leftover at each logical ID.
func (s *server) leftovers() map[string]string {
	s.t.Helper()
	ids := map[string]string{}
	for _, leftover := range get(s, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers() {
		ids[leftover.GetResource().GetLogicalId()] = leftover.GetResource().GetId()
	}
	return ids
}

func (s *server) wantLeftovers(want ...string) map[string]string {
	s.t.Helper()
	ids := s.leftovers()
	if got := slices.Sorted(maps.Keys(ids)); !slices.Equal(got, want) {
		s.t.Fatalf("the leftovers are %q, and should be %q", got, want)
	}
	return ids
}

func TestEveryDestroyKeepsResultsUnlessTold(t *testing.T) {
	t.Parallel()
	handedOver := strings.Replace(workflow(answering), "{Type: Belay::HPC::Workspace}", "{Type: Belay::HPC::Workspace, Properties: {Keep: true}}", 1)
	for name, way := range map[string]struct {
		text    string
		command []string
	}{
		"deployment destroy":     {workflow(answering), []string{"deployment", "destroy", "flow", "--yes"}},
		"a forced one":           {workflow(answering), []string{"deployment", "destroy", "flow", "--force", "--yes"}},
		"a destroy of its stack": {workflow(answering), []string{"stack", "destroy", "flow", "--yes"}},
		"with Keep":              {handedOver, []string{"deployment", "destroy", "flow", "--yes"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, work := deployAndRun(t, way.text)
			c.ok(way.command...)
			wantAnswer(t, work)
			c.wantNoted("steps", "up-plain")
			left := c.wantLeftovers("A", "Work")
			downloads := t.TempDir()
			c.ok("deployment", "download", "flow", "--to", downloads)
			wantAnswer(t, downloads)

			for _, id := range left {
				wantText(t, c.exits(2, "leftover", "retry", id, "--yes").stderr, "--delete-results", work)
			}
			// The revert that was put off runs before its workspace goes.
			c.ok("leftover", "retry", left["Work"], "--delete-results", "--yes")
			c.wantNoted("steps", "up-plain down-plain")
			c.wantLeftovers()
			c.wantClean()
		})
	}
}

func TestResultsTakeAnAnswerOfTheirOwn(t *testing.T) {
	t.Parallel()
	for answers, deleted := range map[string]bool{"y\ny\n": true, "\ny\n": false} {
		c, work := deployAndRun(t, workflow(answering))
		shown := c.onTerminal(answers, "deployment", "destroy", "flow")
		fate := map[bool]string{true: "These reverts will run", false: "These reverts are put off"}[deleted]
		wantText(t, shown.stdout, "Delete their results too?", fate)
		if shown.code != 0 || exists(work) == deleted {
			t.Errorf("after the answers %q, the workspace exists: %t\n%s", answers, exists(work), shown)
		}
	}
}

func TestAnUpdateRunsNoRevertAmongResultsUnlessTold(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	work := c.deploy("flow", workflow(answering))
	update := func(code int, flags ...string) string {
		return c.exits(code, append([]string{"deployment", "update", "flow", "--yes"}, flags...)...).stderr
	}
	wantText(t, update(0, "-p", "Word=early"), "Its revert will run")
	c.ok("deployment", "run", "flow", "--yes")
	const before = "up-plain down-plain up-early"

	wantText(t, update(2, "-p", "Word=late"), "the revert of A", "--delete-results")
	wantText(t, c.exits(2, "deployment", "run", "flow", "-p", "Word=once", "--yes").stderr, "would change how A is installed")

	// Nor does the rollback of a job that could not be added, or the removal of one.
	c.ok("app", "add", "flow", "-f", template(t, workflow(answering, "B | Script: 'true', Bootstrap: exit 1, Revert: rm -rf out")))
	update(1, "--app", "flow")
	c.ok("app", "add", "flow", "-f", template(t, workflow("C | Script: 'true'")))
	wantText(t, update(0, "--app", "flow"), "Its revert is put off")
	wantAnswer(t, work)
	c.wantNoted("steps", before)
	c.wantLeftovers("A", "B")

	c.ok("deployment", "destroy", "flow", "--delete-results", "--yes")
	c.wantNoted("steps", before+" down-early")
	c.wantLeftovers()
	c.wantClean()
}

func TestAnUpdateThatIsToldDeletesResults(t *testing.T) {
	t.Parallel()
	c, work := deployAndRun(t, workflow(answering))
	wantText(t, c.exits(0, "deployment", "update", "flow", "-p", "Word=new", "--delete-results", "--yes").stderr, "Its revert will run")
	c.wantNoted("steps", "up-plain down-plain up-new")
	if exists(filepath.Join(work, "out")) {
		t.Error("the revert did not run in the workspace")
	}
}

func TestAMoveToAnotherClusterKeepsResults(t *testing.T) {
	t.Parallel()
	c, work := deployAndRun(t, workflow(answering))
	next := c.addCluster("next")
	wantText(t, c.exits(0, "deployment", "update", "flow", "--target", "next", "--yes").stderr, "Jobs have run in it, so it is kept", "Its revert is put off")
	wantAnswer(t, work)
	c.wantNoted("steps", "up-plain")
	next.wantNoted("steps", "up-plain")
	c.wantLeftovers("A", "Work")

	downloads := t.TempDir()
	c.ok("deployment", "download", "flow", "--workspace", work, "--to", downloads)
	wantAnswer(t, downloads)
}

func TestRemovingAJobKeepsItsResults(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	script := write(t, "job.sh", "mkdir out; echo 42 >out/answer")
	job := get(c.server, &belayv1.Job{}, "job", "submit", script, "--target", "hpc", "--yes")
	c.ok("job", "remove", job.GetId(), "--yes")
	c.exits(2, "job", "show", job.GetId())
	wantAnswer(t, job.GetWorkspace())

	downloads := t.TempDir()
	c.ok("job", "download", job.GetId(), "--to", downloads)
	wantAnswer(t, downloads)
	workspace := c.wantLeftovers("Workspace")["Workspace"]
	c.exits(2, "leftover", "retry", workspace, "--yes")
	c.ok("leftover", "retry", workspace, "--delete-results", "--yes")
	c.wantClean()
}

func TestARetryRunsTheRevertThatAForcedDestroyGaveUpOn(t *testing.T) {
	t.Parallel()
	const stubborn = "A | Script: 'true', Bootstrap: 'true', Revert: '[ -e ~/go ] && echo down >>~/steps'"
	force := func(t *testing.T) (*hpcSite, string, map[string]string) {
		c := startCluster(t)
		work := c.deploy("flow", workflow(stubborn))
		wantText(t, c.exits(1, "deployment", "destroy", "flow", "--yes").stderr, "The revert failed")
		c.ok("deployment", "destroy", "flow", "--force", "--yes")
		return c, work, c.leftovers()
	}
	t.Run("once the cause is gone", func(t *testing.T) {
		t.Parallel()
		c, _, left := force(t)
		wantText(t, c.exits(1, "leftover", "retry", left["A"], "--yes").stderr, "The revert failed")
		c.exits(1, "leftover", "retry", left["Work"], "--yes")
		c.wantLeftovers("A", "Work")
		c.release()
		c.ok("leftover", "retry", left["Work"], "--yes")
		c.wantNoted("steps", "down")
		c.wantLeftovers()
		c.wantClean()
	})
	t.Run("or says that it cannot", func(t *testing.T) {
		t.Parallel()
		c, work, left := force(t)
		must(t, os.RemoveAll(work))
		wantText(t, c.exits(1, "leftover", "retry", left["A"], "--yes").stderr, "its revert was not run")
		c.wantLeftovers("A", "Work")
	})
}

func TestARetryOfAWorkspaceEndsItsJobFirst(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.deploy("flow", workflow("A | Script: sleep 600"))
	c.begin("deployment", "run", "flow")
	c.awaitJob("flow/A", belayv1.Job_RUNNING)
	c.node.SetDown(true)
	c.ok("deployment", "destroy", "flow", "--force", "--yes")
	if c.slurm.Command(t, "squeue", "--noheader") == "" {
		t.Fatal("the job ended, though the cluster was out of reach")
	}

	c.node.SetDown(false)
	c.ok("leftover", "retry", c.wantLeftovers("A", "Work")["Work"], "--delete-results", "--yes")
	c.wantClean()
	c.wantLeftovers()
}

func TestOneRunOfABlueprintCanHaveOtherInputs(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.ok("app", "add", "flow", "-f", write(t, "blueprint.yaml", `
tosca_definitions_version: cloudify_dsl_1_3
inputs: {word: {type: string, default: plain}}
node_templates:
  cluster:
    type: croupier.nodes.InfrastructureInterface
    properties: {config: {infrastructure_interface: SLURM}}
  say:
    type: croupier.nodes.Job
    properties:
      job_options: {commands: [{concat: ["echo ", {get_input: word}, " >>~/ran"]}], max_time: "00:01:00"}
    relationships: [{type: task_managed_by_interface, target: cluster}]
`))
	c.ok("deployment", "create", "flow", "--app", "flow", "--target", "hpc", "--yes")
	c.ok("deployment", "run", "flow", "-p", "word=other", "--yes")
	c.ok("deployment", "run", "flow", "--yes")
	c.wantNoted("ran", "other plain")
}

func TestNobodyElseActsWithAPersonalLogin(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.ok("target", "update", "hpc", "--unset", "user", "--unset", "private-key")
	ada, bob := c.as("ada", "--role", "operator"), c.as("bob", "--role", "operator")
	ada.ok("target", "login", "hpc", "--set", "user="+c.node.User, "--set", "private-key="+c.node.PrivateKey)
	c.ok("app", "add", "flow", "-f", template(t, workflow(
		"A | Script: 'true', Environment: {WORD: !Ref Word}, Bootstrap: 'echo up-$WORD >>~/steps; [ $WORD = plain ]'")))
	ada.ok("deployment", "create", "flow", "--app", "flow", "--target", "hpc", "--yes")
	ada.ok("stack", "protect", "flow")
	refused := func(args ...string) {
		t.Helper()
		wantText(t, bob.exits(2, args...).stderr, "personal login")
	}
	refused("stack", "unprotect", "flow")
	refused("stack", "protect", "flow", "--resource", "Work")
	bob.exits(2, "stack", "move", "flow", "A", "B", "--yes")
	wantText(t, ada.exits(2, "stack", "move", "flow", "A", "B", "--yes").stderr, "is a deployment")

	ada.exits(1, "deployment", "update", "flow", "-p", "Word=bad", "--on-failure", "hold", "--yes")
	refused("stack", "rollback", "flow", "--yes")
	c.wantNoted("steps", "up-plain up-bad")
	ada.ok("stack", "rollback", "flow", "--yes")
	ada.ok("deployment", "run", "flow", "--yes")
	ada.ok("stack", "unprotect", "flow")

	refused("deployment", "destroy", "flow", "--delete-results", "--yes")
	bob.ok("deployment", "destroy", "flow", "--yes")
	c.wantLeftovers("Work")
}

func TestARestoreForgetsNoResults(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	work := c.deploy("flow", workflow(answering))
	restore := c.backUp()
	c.ok("deployment", "run", "flow", "--yes")
	restore()
	if run := get(c.server, &belayv1.Deployment{}, "deployment", "show", "flow").GetLastRun(); run != nil {
		t.Fatalf("the restored record knows of a run: %v", run)
	}
	wantText(t, c.exits(2, "deployment", "update", "flow", "-p", "Word=late", "--yes").stderr, "--delete-results")
	wantText(t, c.exits(0, "stack", "destroy", "flow", "--yes").stderr, "These reverts are put off", "deployment destroy flow --delete-results")
	wantAnswer(t, work)
	wantText(t, c.exits(2, "target", "remove", "hpc", "--yes").stderr, "has leftovers", work)
}

func TestABackgroundRetryHasNoLeaveToDeleteLaterResults(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	const writer = "A | Script: 'mkdir -p out; echo 42 >out/answer'"
	work := c.deploy("flow", workflow(writer, "Old | Script: 'true', Bootstrap: 'true', Revert: '[ -e ~/may ] && rm -rf out'"))
	c.ok("app", "add", "flow", "-f", template(t, workflow(writer)))
	c.exits(1, "deployment", "update", "flow", "--app", "flow", "--delete-results", "--yes")
	c.wantStatus("flow", belayv1.Stack_UPDATE_CLEANUP_FAILED)
	eventually(t, "a run between two retries", func() bool { return c.try("deployment", "run", "flow", "--yes").code == 0 })
	must(t, os.WriteFile(filepath.Join(c.node.Home, "may"), nil, 0o644))
	eventually(t, "the retry", func() bool { return c.stack("flow").GetStatus() == belayv1.Stack_UPDATE_COMPLETE })
	wantAnswer(t, work)
	c.wantLeftovers("Old")
}

func TestOnlyItsHolderSetsOffARestartUnderAPersonalLogin(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.ok("target", "update", "hpc", "--unset", "user", "--unset", "private-key")
	ada, bob := c.as("ada", "--role", "operator"), c.as("bob", "--role", "operator")
	ada.ok("target", "login", "hpc", "--set", "user="+c.node.User, "--set", "private-key="+c.node.PrivateKey)
	ada.ok("stack", "up", "s", "--target", "hpc", "--yes", "-f", template(t, workflow("A | Script: 'true', Bootstrap: 'echo up >>~/steps'")+
		"\n  Restarter: {Type: OS::Heat::HARestarter, Properties: {InstanceId: !Ref A}}"))
	wantText(t, bob.try("stack", "signal", "s", "Restarter", "--yes").String(), "personal login")
	c.wantNoted("steps", "up")
	ada.ok("stack", "signal", "s", "Restarter", "--yes")
	c.wantNoted("steps", "up up")
}

func TestResultsLeftOnAnotherClusterStillTakeTheirHolder(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.ok("target", "update", "hpc", "--unset", "user", "--unset", "private-key")
	c.addCluster("shared")
	ada, bob := c.as("ada", "--role", "operator"), c.as("bob", "--role", "operator")
	ada.ok("target", "login", "hpc", "--set", "user="+c.node.User, "--set", "private-key="+c.node.PrivateKey)
	c.ok("app", "add", "flow", "-f", template(t, workflow("A | Script: 'true'")))
	ada.ok("deployment", "create", "flow", "--app", "flow", "--target", "hpc", "--yes")
	ada.ok("deployment", "run", "flow", "--yes")
	ada.ok("deployment", "update", "flow", "--target", "shared", "--yes")

	retry := []string{"leftover", "retry", c.wantLeftovers("Work")["Work"], "--delete-results", "--yes"}
	wantText(t, bob.exits(2, retry...).stderr, "personal login")
	ada.ok(retry...)
}
