package hpc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

func TestResumeRepeatsWhatHasChangedAndItsDescendants(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.Deploy("flow", harness.Workflow(
		"Fixed | "+logs("Fixed", ""),
		"Uses Fixed | Environment: {WORD: !Ref Word}, "+logs("Uses-$WORD", ""),
		"Child Uses | "+logs("Child", ""),
		"Last Child | Script: '[ -e ~/go ]'"))
	run := func(code int, want string, flags ...string) {
		t.Helper()
		harness.Must(t, os.RemoveAll(filepath.Join(c.Node.Home, "ran")))
		c.Exits(code, append([]string{"deployment", "run", "flow", "--yes"}, flags...)...)
		wantNoted(c, "ran", want)
	}
	run(2, "", "--resume")
	run(1, "Fixed Uses-plain Child")
	run(1, "Uses-once Child", "--resume", "-p", "Word=once")
	run(1, "", "--resume")

	// The update is a later word than the last run's -p.
	c.OK("deployment", "update", "flow", "-p", "Word=new", "--yes")
	release(c)
	run(0, "Uses-new Child", "--resume")
	run(2, "", "--resume")
	run(0, "Uses-again Child", "--resume", "-p", "Word=again")
}

func TestResumeRepeatsAJobWhoseBootstrapOrInputFileHasChanged(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.Deploy("flow", harness.Workflow(
		"Fixed | Revert: !Sub 'true ${Word}', "+logs("Fixed", ""),
		"Built Fixed | Bootstrap: !Sub 'true ${Word}', "+logs("Built", ""),
		"Reads Fixed,Note | Script: 'echo $BELAY_RUN >>~/read'",
	)+"  Note: {Type: Belay::Local::File, Properties: {Path: note, Content: !Ref Word}}\n")
	c.OK("deployment", "run", "flow", "--yes")
	c.OK("deployment", "update", "flow", "-p", "Word=new", "--yes")
	c.OK("deployment", "run", "flow", "--resume", "--yes")
	wantNoted(c, "ran", "Fixed Built Built")
	wantNoted(c, "read", "1 2")
}

func TestAnUpdateMovesToItsTargetOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	c, south := harness.StartCluster(t), services.NewLoginNode(t, nil)
	c.AddTarget("south", "shell", south.Settings())
	c.AddTarget("twin", "slurm", c.Node.Settings())
	text := harness.Workflow("A | " + installing("A", ""))
	c.OK("app", "add", "flow", "-f", harness.Template(t, strings.ReplaceAll(text, "{Type: Belay::HPC::",
		"{Metadata: {Belay: {Target: site}}, Type: Belay::HPC::")))
	update := func(code int, flags ...string) string {
		t.Helper()
		return c.Exits(code, append([]string{"deployment", "update", "flow", "--yes"}, flags...)...).Stderr
	}
	harness.WantText(t, c.Exits(0, "deployment", "create", "flow", "--app", "flow", "--simulate", "--target", "south", "--yes").Stderr,
		"nothing is deployed to south")

	update(0, "--target", "site=hpc")
	first := c.Deployment("flow").GetWorkspaces()["Work"]
	if c.Deployment("flow").GetSimulated() || !harness.Exists(first) {
		t.Fatalf("it is still a simulation: %v", c.Deployment("flow"))
	}
	c.OK("deployment", "run", "flow", "--yes")
	for _, unused := range []string{"twin", "stie=south"} {
		harness.WantText(t, update(2, "--target", unused), "nothing would move to", "site=hpc")
	}
	harness.WantText(t, update(0, "--target", "site=twin"), "the workspaces stay where they are")

	harness.WantText(t, update(0, "--target", "site=south", "--delete-results"), first, "their results will be deleted",
		"Its revert will run")
	if moved := c.Deployment("flow").GetWorkspaces()["Work"]; filepath.Dir(moved) != south.BaseDir() || !harness.Exists(moved) {
		t.Errorf("the workspace is %s", moved)
	}
	wantNoted(c, "steps", "upA downA")
	c.WantClean()
}
