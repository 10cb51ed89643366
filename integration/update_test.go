package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/services"
)

func TestResumeRepeatsWhatHasChangedAndItsDescendants(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.deploy("flow", workflow(
		"Fixed | "+logs("Fixed", ""),
		"Uses Fixed | Environment: {WORD: !Ref Word}, "+logs("Uses-$WORD", ""),
		"Child Uses | "+logs("Child", ""),
		"Last Child | Script: '[ -e ~/go ]'"))
	run := func(code int, want string, flags ...string) {
		t.Helper()
		must(t, os.RemoveAll(filepath.Join(c.node.Home, "ran")))
		c.exits(code, append([]string{"deployment", "run", "flow", "--yes"}, flags...)...)
		c.wantNoted("ran", want)
	}
	run(2, "", "--resume")
	run(1, "Fixed Uses-plain Child")
	run(1, "Uses-once Child", "--resume", "-p", "Word=once")
	run(1, "", "--resume")

	// The update is a later word than the last run's -p.
	c.ok("deployment", "update", "flow", "-p", "Word=new", "--yes")
	c.release()
	run(0, "Uses-new Child", "--resume")
	run(2, "", "--resume")
	run(0, "Uses-again Child", "--resume", "-p", "Word=again")
}

func TestResumeRepeatsAJobWhoseBootstrapOrInputFileHasChanged(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.deploy("flow", workflow(
		"Fixed | Revert: !Sub 'true ${Word}', "+logs("Fixed", ""),
		"Built Fixed | Bootstrap: !Sub 'true ${Word}', "+logs("Built", ""),
		"Reads Fixed,Note | Script: 'echo $BELAY_RUN >>~/read'",
	)+"  Note: {Type: Belay::Local::File, Properties: {Path: note, Content: !Ref Word}}\n")
	c.ok("deployment", "run", "flow", "--yes")
	c.ok("deployment", "update", "flow", "-p", "Word=new", "--yes")
	c.ok("deployment", "run", "flow", "--resume", "--yes")
	c.wantNoted("ran", "Fixed Built Built")
	c.wantNoted("read", "1 2")
}

func TestAnUpdateMovesToItsTargetOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	c, south := startCluster(t), services.NewLoginNode(t, nil)
	c.addTarget("south", "shell", south.Settings())
	c.addTarget("twin", "slurm", c.node.Settings())
	text := workflow("A | " + installing("A", ""))
	c.ok("app", "add", "flow", "-f", template(t, strings.ReplaceAll(text, "{Type: Belay::HPC::", "{Metadata: {Belay: {Target: site}}, Type: Belay::HPC::")))
	update := func(code int, flags ...string) string {
		t.Helper()
		return c.exits(code, append([]string{"deployment", "update", "flow", "--yes"}, flags...)...).stderr
	}
	wantText(t, c.exits(0, "deployment", "create", "flow", "--app", "flow", "--simulate", "--target", "south", "--yes").stderr, "nothing is deployed to south")

	update(0, "--target", "site=hpc")
	first := c.deployment("flow").GetWorkspaces()["Work"]
	if c.deployment("flow").GetSimulated() || !exists(first) {
		t.Fatalf("it is still a simulation: %v", c.deployment("flow"))
	}
	c.ok("deployment", "run", "flow", "--yes")
	for _, unused := range []string{"twin", "stie=south"} {
		wantText(t, update(2, "--target", unused), "nothing would move to", "site=hpc")
	}
	wantText(t, update(0, "--target", "site=twin"), "the workspaces stay where they are")

	wantText(t, update(0, "--target", "site=south", "--delete-results"), first, "their results will be deleted", "Its revert will run")
	if moved := c.deployment("flow").GetWorkspaces()["Work"]; filepath.Dir(moved) != south.BaseDir() || !exists(moved) {
		t.Errorf("the workspace is %s", moved)
	}
	c.wantNoted("steps", "upA downA")
	c.wantClean()
}
