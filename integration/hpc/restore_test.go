package hpc

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestAScriptRunsThoughAnotherRanSinceTheBackup(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.Deploy("flow", harness.Workflow(answering))
	restore := c.BackUp()
	c.OK("deployment", "update", "flow", "--yes", "-p", "Word=second")
	harness.WantText(t, c.Noted("steps"), "up-second")

	restore()
	c.OK("deployment", "update", "flow", "--yes", "--delete-results", "-p", "Word=third")
	harness.WantText(t, c.Noted("steps"), "up-third")
}

func TestNothingFromBeforeARestoreRunsARevertAmongResults(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"resume", "cancel"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t)
			gate := filepath.Join(t.TempDir(), "gate")
			const bootstrap = "echo up-$WORD >>~/steps"
			gated := bootstrap + "; while [ $WORD = second -a ! -e " + gate + " ]; do sleep 0.1; done"
			work := c.Deploy("flow", harness.Workflow(strings.Replace(answering, bootstrap, gated, 1)))
			c.Begin("deployment", "update", "flow", "--delete-results", "-p", "Word=second")
			harness.Eventually(t, "the bootstrap to start", func() bool { return strings.Contains(c.Noted("steps"), "up-second") })
			restore := c.BackUp()
			harness.Must(t, os.WriteFile(gate, nil, 0o600))
			harness.Eventually(t, "the update to end", func() bool { return c.Stack("flow").GetStatus().String() == "UPDATE_COMPLETE" })
			c.OK("deployment", "run", "flow", "--yes")
			wantAnswer(t, work)

			restore()
			harness.WantText(t, c.Try("stack", way, "flow", "--yes").Stderr, "--delete-results")
			wantAnswer(t, work)
			c.OK("deployment", "update", "flow", "--yes", "--delete-results", "-p", "Word=third")
			harness.WantText(t, c.Noted("steps"), "up-third")
		})
	}
}

func TestARollbackUndoesAnUpdateThatAnEarlierAttemptHadTheConsentFor(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.Deploy("flow", harness.Workflow(answering, "B A | Script: 'true', Environment: {WORD: !Ref Word}, Bootstrap: 'test $WORD != second'"))
	c.OK("deployment", "run", "flow", "--yes")
	update := []string{"deployment", "update", "flow", "--yes", "-p", "Word=second"}
	c.Exits(1, append(update, "--delete-results", "--on-failure", "hold")...)
	c.Exits(1, update...)
	if status := c.Stack("flow").GetStatus().String(); status != "UPDATE_ROLLBACK_COMPLETE" {
		t.Errorf("the deployment is %s", status)
	}
}
