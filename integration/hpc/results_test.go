package hpc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

// answering is a job that makes a result, with a revert that would delete it.
const answering = "A | Script: 'mkdir -p out; echo 42 >out/answer', Environment: {WORD: !Ref Word}, " +
	"Bootstrap: 'echo up-$WORD >>~/steps', Revert: 'rm -rf out; echo down-$WORD >>~/steps'"

// deployAndRun installs a template as "flow" on a cluster of its own, and runs it once.
func deployAndRun(t *testing.T, text string) (c *harness.HPCSite, work string) {
	t.Helper()
	c = harness.StartCluster(t)
	work = c.Deploy("flow", text)
	c.OK("deployment", "run", "flow", "--yes")
	return c, work
}

func wantAnswer(t *testing.T, folder string) {
	t.Helper()
	if got := harness.Read(t, filepath.Join(folder, "out", "answer")); got != "42\n" {
		t.Errorf("the answer is %q", got)
	}
}

func TestEveryDestroyKeepsResultsUnlessTold(t *testing.T) {
	t.Parallel()
	handedOver := strings.Replace(harness.Workflow(answering), "{Type: Belay::HPC::Workspace}",
		"{Type: Belay::HPC::Workspace, Properties: {Keep: true}}", 1)
	for name, way := range map[string]struct {
		text    string
		command []string
	}{
		"deployment destroy":     {harness.Workflow(answering), []string{"deployment", "destroy", "flow", "--yes"}},
		"a forced one":           {harness.Workflow(answering), []string{"deployment", "destroy", "flow", "--force", "--yes"}},
		"a destroy of its stack": {harness.Workflow(answering), []string{"stack", "destroy", "flow", "--yes"}},
		"with Keep":              {handedOver, []string{"deployment", "destroy", "flow", "--yes"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, work := deployAndRun(t, way.text)
			c.OK(way.command...)
			wantAnswer(t, work)
			wantNoted(c, "steps", "up-plain")
			left := c.WantLeftovers("A", "Work")
			downloads := t.TempDir()
			c.OK("deployment", "download", "flow", "--to", downloads)
			wantAnswer(t, downloads)

			for _, id := range left {
				harness.WantText(t, c.Exits(2, "leftover", "retry", id, "--yes").Stderr, "--delete-results", work)
			}
			// The revert that was put off runs before its workspace goes.
			c.OK("leftover", "retry", left["Work"], "--delete-results", "--yes")
			wantNoted(c, "steps", "up-plain down-plain")
			c.WantLeftovers()
			c.WantClean()
		})
	}
}

func TestResultsTakeAnAnswerOfTheirOwn(t *testing.T) {
	t.Parallel()
	for answers, deleted := range map[string]bool{"y\ny\n": true, "\ny\n": false} {
		c, work := deployAndRun(t, harness.Workflow(answering))
		shown := c.OnTerminal(answers, "deployment", "destroy", "flow")
		fate := map[bool]string{true: "These reverts will run", false: "These reverts are put off"}[deleted]
		harness.WantText(t, shown.Stdout, "Delete their results too?", fate)
		if shown.Code != 0 || harness.Exists(work) == deleted {
			t.Errorf("after the answers %q, the workspace exists: %t\n%s", answers, harness.Exists(work), shown)
		}
	}
}

func TestAnUpdateRunsNoRevertAmongResultsUnlessTold(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	work := c.Deploy("flow", harness.Workflow(answering))
	update := func(code int, flags ...string) string {
		return c.Exits(code, append([]string{"deployment", "update", "flow", "--yes"}, flags...)...).Stderr
	}
	harness.WantText(t, update(0, "-p", "Word=early"), "Its revert will run")
	c.OK("deployment", "run", "flow", "--yes")
	const before = "up-plain down-plain up-early"

	harness.WantText(t, update(2, "-p", "Word=late"), "the revert of A", "--delete-results")
	harness.WantText(t, c.Exits(2, "deployment", "run", "flow", "-p", "Word=once", "--yes").Stderr, "would change how A is installed")

	// Nor does the rollback of a job that could not be added, or the removal of one.
	c.OK("app", "add", "flow", "-f", harness.Template(t, harness.Workflow(answering,
		"B | Script: 'true', Bootstrap: exit 1, Revert: rm -rf out")))
	update(1, "--app", "flow")
	c.OK("app", "add", "flow", "-f", harness.Template(t, harness.Workflow("C | Script: 'true'")))
	harness.WantText(t, update(0, "--app", "flow"), "Its revert is put off")
	wantAnswer(t, work)
	wantNoted(c, "steps", before)
	c.WantLeftovers("A", "B")

	c.OK("deployment", "destroy", "flow", "--delete-results", "--yes")
	wantNoted(c, "steps", before+" down-early")
	c.WantLeftovers()
	c.WantClean()
}

func TestAnUpdateThatIsToldDeletesResults(t *testing.T) {
	t.Parallel()
	c, work := deployAndRun(t, harness.Workflow(answering))
	harness.WantText(t, c.Exits(0, "deployment", "update", "flow", "-p", "Word=new", "--delete-results", "--yes").Stderr,
		"Its revert will run")
	wantNoted(c, "steps", "up-plain down-plain up-new")
	if harness.Exists(filepath.Join(work, "out")) {
		t.Error("the revert did not run in the workspace")
	}
}

func TestAMoveToAnotherClusterKeepsResults(t *testing.T) {
	t.Parallel()
	c, work := deployAndRun(t, harness.Workflow(answering))
	next := c.AddCluster("next")
	harness.WantText(t, c.Exits(0, "deployment", "update", "flow", "--target", "next", "--yes").Stderr,
		"Jobs have run in it, so it is kept", "Its revert is put off")
	wantAnswer(t, work)
	wantNoted(c, "steps", "up-plain")
	wantNoted(next, "steps", "up-plain")
	c.WantLeftovers("A", "Work")

	downloads := t.TempDir()
	c.OK("deployment", "download", "flow", "--workspace", work, "--to", downloads)
	wantAnswer(t, downloads)
}

func TestRemovingAJobKeepsItsResults(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	script := harness.Write(t, "job.sh", "mkdir out; echo 42 >out/answer")
	job := harness.Get(c.Server, &belayv1.Job{}, "job", "submit", script, "--target", "hpc", "--yes")
	c.OK("job", "remove", job.GetId(), "--yes")
	c.Exits(2, "job", "show", job.GetId())
	wantAnswer(t, job.GetWorkspace())

	downloads := t.TempDir()
	c.OK("job", "download", job.GetId(), "--to", downloads)
	wantAnswer(t, downloads)
	workspace := c.WantLeftovers("Workspace")["Workspace"]
	c.Exits(2, "leftover", "retry", workspace, "--yes")
	c.OK("leftover", "retry", workspace, "--delete-results", "--yes")
	c.WantClean()
}

func TestARetryRunsTheRevertThatAForcedDestroyGaveUpOn(t *testing.T) {
	t.Parallel()
	const stubborn = "A | Script: 'true', Bootstrap: 'true', Revert: '[ -e ~/go ] && echo down >>~/steps'"
	force := func(t *testing.T) (*harness.HPCSite, string, map[string]string) {
		c := harness.StartCluster(t)
		work := c.Deploy("flow", harness.Workflow(stubborn))
		harness.WantText(t, c.Exits(1, "deployment", "destroy", "flow", "--yes").Stderr, "The revert failed")
		c.OK("deployment", "destroy", "flow", "--force", "--yes")
		return c, work, c.Leftovers()
	}
	t.Run("once the cause is gone", func(t *testing.T) {
		t.Parallel()
		c, _, left := force(t)
		harness.WantText(t, c.Exits(1, "leftover", "retry", left["A"], "--yes").Stderr, "The revert failed")
		c.Exits(1, "leftover", "retry", left["Work"], "--yes")
		c.WantLeftovers("A", "Work")
		release(c)
		c.OK("leftover", "retry", left["Work"], "--yes")
		wantNoted(c, "steps", "down")
		c.WantLeftovers()
		c.WantClean()
	})
	t.Run("or says that it cannot", func(t *testing.T) {
		t.Parallel()
		c, work, left := force(t)
		harness.Must(t, os.RemoveAll(work))
		harness.WantText(t, c.Exits(1, "leftover", "retry", left["A"], "--yes").Stderr, "its revert was not run")
		c.WantLeftovers("A", "Work")
	})
}

func TestARetryOfAWorkspaceEndsItsJobFirst(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.Deploy("flow", harness.Workflow("A | Script: sleep 600"))
	c.Begin("deployment", "run", "flow")
	awaitJob(c.Server, "flow/A", belayv1.Job_RUNNING)
	c.Node.SetDown(true)
	c.OK("deployment", "destroy", "flow", "--force", "--yes")
	if c.Slurm.Command(t, "squeue", "--noheader") == "" {
		t.Fatal("the job ended, though the cluster was out of reach")
	}

	c.Node.SetDown(false)
	c.OK("leftover", "retry", c.WantLeftovers("A", "Work")["Work"], "--delete-results", "--yes")
	c.WantClean()
	c.WantLeftovers()
}

func TestOneRunOfABlueprintCanHaveOtherInputs(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.OK("app", "add", "flow", "-f", harness.Write(t, "blueprint.yaml", `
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
	c.OK("deployment", "create", "flow", "--app", "flow", "--target", "hpc", "--yes")
	c.OK("deployment", "run", "flow", "-p", "word=other", "--yes")
	c.OK("deployment", "run", "flow", "--yes")
	wantNoted(c, "ran", "other plain")
}

func TestNobodyElseActsWithAPersonalLogin(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.OK("target", "update", "hpc", "--unset", "user", "--unset", "private-key")
	ada, bob := c.As("ada", "--role", "operator"), c.As("bob", "--role", "operator")
	ada.OK("target", "login", "hpc", "--set", "user="+c.Node.User, "--set", "private-key="+c.Node.PrivateKey)
	c.OK("app", "add", "flow", "-f", harness.Template(t, harness.Workflow(
		"A | Script: 'true', Environment: {WORD: !Ref Word}, Bootstrap: 'echo up-$WORD >>~/steps; [ $WORD = plain ]'")))
	ada.OK("deployment", "create", "flow", "--app", "flow", "--target", "hpc", "--yes")
	ada.OK("stack", "protect", "flow")
	refused := func(args ...string) {
		t.Helper()
		harness.WantText(t, bob.Exits(2, args...).Stderr, "personal login")
	}
	refused("stack", "unprotect", "flow")
	refused("stack", "protect", "flow", "--resource", "Work")
	bob.Exits(2, "stack", "move", "flow", "A", "B", "--yes")
	harness.WantText(t, ada.Exits(2, "stack", "move", "flow", "A", "B", "--yes").Stderr, "is a deployment")

	ada.Exits(1, "deployment", "update", "flow", "-p", "Word=bad", "--on-failure", "hold", "--yes")
	refused("stack", "rollback", "flow", "--yes")
	wantNoted(c, "steps", "up-plain up-bad")
	ada.OK("stack", "rollback", "flow", "--yes")
	ada.OK("deployment", "run", "flow", "--yes")
	ada.OK("stack", "unprotect", "flow")

	refused("deployment", "destroy", "flow", "--delete-results", "--yes")
	bob.OK("deployment", "destroy", "flow", "--yes")
	c.WantLeftovers("Work")
}

func TestARestoreForgetsNoResults(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	work := c.Deploy("flow", harness.Workflow(answering))
	restore := c.BackUp()
	c.OK("deployment", "run", "flow", "--yes")
	restore()
	if run := harness.Get(c.Server, &belayv1.Deployment{}, "deployment", "show", "flow").GetLastRun(); run != nil {
		t.Fatalf("the restored record knows of a run: %v", run)
	}
	harness.WantText(t, c.Exits(2, "deployment", "update", "flow", "-p", "Word=late", "--yes").Stderr, "--delete-results")
	harness.WantText(t, c.Exits(0, "stack", "destroy", "flow", "--yes").Stderr, "These reverts are put off",
		"deployment destroy flow --delete-results")
	wantAnswer(t, work)
	harness.WantText(t, c.Exits(2, "target", "remove", "hpc", "--yes").Stderr, "has leftovers", work)
}

func TestABackgroundRetryHasNoLeaveToDeleteLaterResults(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	const writer = "A | Script: 'mkdir -p out; echo 42 >out/answer'"
	work := c.Deploy("flow", harness.Workflow(writer, "Old | Script: 'true', Bootstrap: 'true', Revert: '[ -e ~/may ] && rm -rf out'"))
	c.OK("app", "add", "flow", "-f", harness.Template(t, harness.Workflow(writer)))
	c.Exits(1, "deployment", "update", "flow", "--app", "flow", "--delete-results", "--yes")
	c.WantStatus("flow", belayv1.Stack_UPDATE_CLEANUP_FAILED)
	harness.Eventually(t, "a run between two retries", func() bool { return c.Try("deployment", "run", "flow", "--yes").Code == 0 })
	harness.Must(t, os.WriteFile(filepath.Join(c.Node.Home, "may"), nil, 0o644))
	harness.Eventually(t, "the retry", func() bool { return c.Stack("flow").GetStatus() == belayv1.Stack_UPDATE_COMPLETE })
	wantAnswer(t, work)
	c.WantLeftovers("Old")
}

func TestOnlyItsHolderSetsOffARestartUnderAPersonalLogin(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.OK("target", "update", "hpc", "--unset", "user", "--unset", "private-key")
	ada, bob := c.As("ada", "--role", "operator"), c.As("bob", "--role", "operator")
	ada.OK("target", "login", "hpc", "--set", "user="+c.Node.User, "--set", "private-key="+c.Node.PrivateKey)
	ada.OK("stack", "up", "s", "--target", "hpc", "--yes", "-f", harness.Template(t,
		harness.Workflow("A | Script: 'true', Bootstrap: 'echo up >>~/steps'")+
			"\n  Restarter: {Type: OS::Heat::HARestarter, Properties: {InstanceId: !Ref A}}"))
	harness.WantText(t, bob.Try("stack", "signal", "s", "Restarter", "--yes").String(), "personal login")
	wantNoted(c, "steps", "up")
	ada.OK("stack", "signal", "s", "Restarter", "--yes")
	wantNoted(c, "steps", "up up")
}

func TestResultsLeftOnAnotherClusterStillTakeTheirHolder(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.OK("target", "update", "hpc", "--unset", "user", "--unset", "private-key")
	c.AddCluster("shared")
	ada, bob := c.As("ada", "--role", "operator"), c.As("bob", "--role", "operator")
	ada.OK("target", "login", "hpc", "--set", "user="+c.Node.User, "--set", "private-key="+c.Node.PrivateKey)
	c.OK("app", "add", "flow", "-f", harness.Template(t, harness.Workflow("A | Script: 'true'")))
	ada.OK("deployment", "create", "flow", "--app", "flow", "--target", "hpc", "--yes")
	ada.OK("deployment", "run", "flow", "--yes")
	ada.OK("deployment", "update", "flow", "--target", "shared", "--yes")

	retry := []string{"leftover", "retry", c.WantLeftovers("Work")["Work"], "--delete-results", "--yes"}
	harness.WantText(t, bob.Exits(2, retry...).Stderr, "personal login")
	ada.OK(retry...)
}
