package hpc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

// installing is the properties of a job whose bootstrap and revert note that they ran.
func installing(name, more string) string {
	return "Script: 'true', Bootstrap: 'echo up" + name + " >>~/steps; " + more + "', Revert: 'echo down" + name + " >>~/steps'"
}

func TestADeploymentWithNoTargetOrInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.OK("app", "add", "flow", "-f", harness.Template(t, strings.Replace(harness.Workflow("A | Script: !Ref Word"), ", Default: plain", "",
		1)))
	create := []string{"deployment", "create", "flow", "--app", "flow", "--yes"}
	harness.WantText(t, s.Exits(2, create...).Stderr, "Word")
	create = append(create, "-p", "Word=true")
	harness.WantText(t, s.Exits(2, create...).Stderr, "Resources.Work", "needs a target of kind slurm or shell", "--target NAME")
	harness.WantText(t, s.Exits(2, append(create, "--target", "nowhere")...).Stderr, `no target "nowhere"`)
	s.Exits(2, "deployment", "show", "flow")

	s.OK(append(create, "--simulate")...)
	s.OK("deployment", "update", "flow", "-p", "Word=false", "--yes")
	s.OK("deployment", "run", "flow", "--yes")
	wantJobs(s, "flow", "A=SUCCEEDED")
	s.OK("deployment", "destroy", "flow", "--yes")
}

func TestAFailureAtEachStepOfInstallCanBeDestroyed(t *testing.T) {
	t.Parallel()
	chain := func(a, b string) string {
		return harness.Workflow("A | "+installing("A", a), "B A | "+installing("B", b), "C B | "+installing("C", ""))
	}
	for _, step := range []struct {
		name, template string
		sabotage       func(*harness.HPCSite)
		reason, steps  string
	}{
		{"the workspace", chain("", ""), func(c *harness.HPCSite) { harness.Must(c.T, os.WriteFile(c.Node.BaseDir(), nil, 0o644)) },
			"make the workspace", ""},
		{"a job's folder", chain("", ""), func(c *harness.HPCSite) {
			c.Node.Intercept(c.T, "mkdir",
				`case "$*" in -p*/.belay/*) echo x >>~/tries; echo "Disk quota exceeded" >&2; exit 1; esac; exec $real "$@"`)
		}, "Disk quota exceeded", ""},
		{"the first bootstrap", chain("echo no licence; exit 9", ""), nil, "no licence; The bootstrap failed with exit code 9.",
			"upA downA"},
		{"a later bootstrap", chain("", "exit 9"), nil, "exit code 9", "upA upB downB downA"},
		{"a bootstrap that is killed", chain("", "kill -9 0"), nil, "killed before it left an exit record", "upA upB downB downA"},
	} {
		for _, onFailure := range []string{"hold", "rollback"} {
			t.Run(step.name+" with "+onFailure, func(t *testing.T) {
				t.Parallel()
				c := harness.StartCluster(t)
				if step.sabotage != nil {
					step.sabotage(c)
				}
				c.OK("app", "add", "flow", "-f", harness.Template(t, step.template))
				harness.WantText(t, c.Exits(1, "deployment", "create", "flow", "--app", "flow", "--target", "hpc",
					"--on-failure", onFailure, "--yes").Stderr, step.reason)
				c.Exits(2, "deployment", "run", "flow", "--yes")
				c.WantRemovable("flow")
				wantNoted(c, "steps", step.steps)
				if tries := c.Noted("tries"); len(tries) > 1 {
					t.Errorf("a permanent error was tried as %q", tries)
				}
			})
		}
	}
}

func TestWhatNeverReachedTheClusterGoesWithNoConnection(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.OK("target", "update", "hpc", "--set", "user=nobody-at-all")
	c.OK("app", "add", "flow", "-f", harness.Template(t, harness.Workflow("A | "+installing("A", ""))))
	harness.WantText(t, c.Exits(1, "deployment", "create", "flow", "--app", "flow", "--target", "hpc", "--on-failure", "hold",
		"--yes").Stderr, "refused the login")
	c.Node.SetDown(true)
	c.WantRemovable("flow")
	if tries := c.Node.Connections(); tries != 1 {
		t.Errorf("%d connections were tried, and only the first was needed", tries)
	}
}

func TestABootstrapRunsOnceThoughTheServerIsKilled(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.OK("app", "add", "flow", "-f", harness.Template(t, harness.Workflow("A | "+installing("A", untilGo),
		"B A | "+installing("B", "sleep 600"))))
	c.Begin("deployment", "create", "flow", "--app", "flow", "--target", "hpc")
	harness.Eventually(t, "the first bootstrap", func() bool { return c.Noted("steps") == "upA" })
	c.Kill()
	c.Restart()
	release(c)
	harness.Eventually(t, "the second bootstrap", func() bool { return c.Noted("steps") == "upA upB" })
	c.WantRemovable("flow")
	wantNoted(c, "steps", "upA upB downB downA")
}

func TestAFailureAtEachStepOfARunCanBeDestroyed(t *testing.T) {
	t.Parallel()
	ends := func(state belayv1.Operation_State, reason string) func(*harness.HPCSite, string) {
		return func(c *harness.HPCSite, run string) { harness.WantText(c.T, c.Await(run, state).GetReason(), reason) }
	}
	whileRunning := func(act func(*harness.HPCSite, string)) func(*harness.HPCSite, string) {
		return func(c *harness.HPCSite, run string) {
			awaitJob(c.Server, "flow/A", belayv1.Job_RUNNING)
			awaitJob(c.Server, "flow/Queued", belayv1.Job_PENDING)
			act(c, run)
		}
	}
	const counted = `echo x >>~/tries; `
	for name, step := range map[string]struct {
		properties, sbatch string
		then               func(*harness.HPCSite, string)
	}{
		"the scheduler refuses": {"Script: 'true', Partition: nowhere", "", ends(belayv1.Operation_FAILED, "invalid partition")},
		"the job fails":         {"Script: 'exit 1'", "", ends(belayv1.Operation_FAILED, "exit code 1")},
		"the reply is lost": {"Script: sleep 600", `$real "$@" >/dev/null; echo "Socket timed out on send/recv operation" >&2; exit 1`,
			whileRunning(func(*harness.HPCSite, string) {})},
		"a banner names another job": {"Script: sleep 600", `echo 1; echo 2 >&2; echo "$($real "$@");test"; echo 3`,
			whileRunning(func(*harness.HPCSite, string) {})},
		"an admin cancels it": {"Script: sleep 600", "", whileRunning(func(c *harness.HPCSite, run string) {
			c.Slurm.Command(c.T, "scancel", showJob(c.Server, "flow/A").GetSchedulerId())
			ends(belayv1.Operation_FAILED, "A: The job was cancelled.")(c, run)
		})},
		"its user cancels it": {"Script: sleep 600", "", whileRunning(func(c *harness.HPCSite, run string) {
			c.OK("job", "cancel", "flow/A", "--yes")
			ends(belayv1.Operation_FAILED, "A: The job was cancelled.")(c, run)
		})},
		"the run is cancelled": {"Script: sleep 600", "", whileRunning(func(c *harness.HPCSite, run string) {
			c.Try("operation", "cancel", run, "--yes")
			ends(belayv1.Operation_CANCELLED, "Cancelled on request.")(c, run)
			wantJobs(c.Server, "flow", "A=CANCELLED Queued=CANCELLED B=SKIPPED")
		})},
		"the workspace is purged": {"Script: sleep 600", "", whileRunning(func(c *harness.HPCSite, _ string) {
			harness.Must(c.T, os.RemoveAll(c.Deployment("flow").GetWorkspaces()["Work"]))
		})},
		"the server is killed": {"Script: sleep 600", "", whileRunning(func(c *harness.HPCSite, _ string) { c.Kill(); c.Restart() })},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t)
			if step.sbatch == "" {
				step.sbatch = `exec $real "$@"`
			}
			c.Node.Intercept(t, "sbatch", counted+step.sbatch)
			// A refusal rightly keeps a sibling from being submitted, if it comes first. So there Queued waits for A.
			queued, tries := "Queued", "x x"
			if name == "the scheduler refuses" {
				queued, tries = "Queued A", "x"
			}
			c.Deploy("flow", harness.Workflow("A | "+step.properties, queued+" | Script: 'true', Partition: closed",
				"B A | "+logs("B", "")))
			step.then(c, c.Begin("deployment", "run", "flow"))
			c.WantRemovable("flow")
			wantNoted(c, "tries", tries)
			wantNoted(c, "ran", "")
			for _, job := range harness.Get(c.Server, &belayv1.ListJobsResponse{}, "job", "list").GetJobs() {
				if !job.GetDone() {
					t.Errorf("still listed as live: %v", job)
				}
			}
		})
	}
}

func TestForceRemovesADeploymentWhoseClusterIsGone(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	work := c.Deploy("flow", harness.Workflow("A | Script: sleep 600"))
	c.Begin("deployment", "run", "flow")
	awaitJob(c.Server, "flow/A", belayv1.Job_RUNNING)
	c.Node.SetDown(true)
	harness.WantText(t, c.Exits(0, "deployment", "destroy", "flow", "--force", "--yes").Stderr, work)
	c.Exits(2, "deployment", "show", "flow")

	// Should it come back after all, what was left can still be removed.
	c.Node.SetDown(false)
	retry := []string{"leftover", "retry", "--delete-results", "--yes"}
	for _, leftover := range harness.Get(c.Server, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers() {
		retry = append(retry, leftover.GetResource().GetId())
	}
	c.OK(retry...)
	c.WantClean()
}

func TestSweepGoesOnPastFailuresAndSparesWhatMatters(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	results := c.Deploy("done", harness.Workflow("A | Script: echo 42 >answer"))
	c.OK("deployment", "run", "done", "--yes")
	unused := c.Deploy("idle", harness.Workflow("A | Script: 'true'"))
	c.Deploy("stubborn", harness.Workflow("A | Script: 'true', Revert: exit 1"))
	c.Deploy("guarded", harness.Workflow("A | Script: 'true'"))
	c.OK("stack", "protect", "guarded")
	c.Deploy("busy", harness.Workflow("A | Script: 'true', Partition: closed"))
	c.Begin("deployment", "run", "busy")
	c.OK("app", "add", "broken", "-f", harness.Template(t, harness.Workflow("A | Script: 'true', Bootstrap: exit 1")))
	c.Exits(1, "deployment", "create", "broken", "--app", "broken", "--target", "hpc", "--on-failure", "hold", "--yes")
	c.Exits(1, "stack", "up", "plain", "-f", harness.Template(t,
		"Resources: {A: {Type: OS::Heat::TestResource, Properties: {fail: true}}}"), "--yes")
	names := func() (listed string) {
		for _, stack := range harness.Get(c.Server, &belayv1.ListStacksResponse{}, "stack", "list").GetStacks() {
			listed += stack.GetName() + " "
		}
		return listed
	}

	harness.WantText(t, c.Exits(2, "admin", "sweep", "--failed").Stderr, "broken", "plain", "--yes")
	harness.WantText(t, c.Exits(0, "admin", "sweep", "--older-than", "1d", "--yes").Stderr, "nothing to remove")
	c.OK("admin", "sweep", "--failed", "--yes")
	if got := names(); got != "busy done guarded idle stubborn " {
		t.Fatalf("after sweeping the failed: %s", got)
	}
	c.OK("admin", "sweep", "--older-than", "0s", "--unused-apps", "--yes")
	if got := names(); got != "busy done guarded idle stubborn " {
		t.Fatalf("after sweeping old apps: %s", got)
	}
	harness.WantText(t, c.Exits(1, "admin", "sweep", "--older-than", "0s", "--yes").Stderr,
		"it has live jobs", "it is protected", "The revert failed", "its results stay in "+results)
	if got := names(); got != "busy guarded stubborn " || harness.Read(t, filepath.Join(results, "answer")) != "42\n" ||
		harness.Exists(unused) {
		t.Errorf("after sweeping the old: %s", got)
	}
	c.Exits(2, "app", "show", "broken")
	c.OK("app", "show", "busy")
	awaitJob(c.Server, "busy/A", belayv1.Job_PENDING)
}

func TestATimeToLiveWaitsForLiveJobs(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	gone := func(name string) func() bool { return func() bool { return c.Try("stack", "show", name).Code == 2 } }
	kept := c.Deploy("keeps", harness.Workflow("A | Script: echo 42 >answer"))
	c.OK("deployment", "run", "keeps", "--yes")
	c.OK("deployment", "update", "keeps", "--ttl", "1ms", "--yes")

	c.Deploy("lifted", harness.Workflow("A | Script: 'true'"), "--ttl", "1h")
	if c.OK("deployment", "update", "lifted", "--ttl", "0", "--yes"); c.Deployment("lifted").GetExpireTime() != nil {
		t.Error("the time to live was not lifted")
	}
	// Protection holds it until its job is live.
	work := c.Deploy("busy", harness.Workflow("A | "+logs("A", untilGo)))
	c.OK("stack", "protect", "busy")
	c.OK("deployment", "update", "busy", "--ttl", "1ms", "--delete-results", "--yes")
	c.OK("stack", "up", "witness", "-f", harness.Template(t, "Resources: {}"), "--ttl", "1ms", "--yes")
	harness.Eventually(t, "a pass", gone("witness"))
	c.OK("deployment", "update", "busy", "--ttl", "4s", "--delete-results", "--yes")
	c.OK("stack", "unprotect", "busy")
	run := c.Begin("deployment", "run", "busy")
	c.OK("stack", "up", "witness", "-f", harness.Template(t, "Resources: {}"), "--ttl", "4s", "--yes")
	harness.Eventually(t, "a later pass", gone("witness"))

	release(c)
	c.Await(run, belayv1.Operation_SUCCEEDED)
	harness.Eventually(t, "busy to go", gone("busy"))
	harness.Eventually(t, "keeps to go", gone("keeps"))
	if harness.Exists(work) || harness.Read(t, filepath.Join(kept, "answer")) != "42\n" {
		t.Error("results were kept or deleted against the order")
	}
}

func TestKeptResultsAreSparedTheReverts(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*harness.HPCSite){
		"a sweep": func(c *harness.HPCSite) { c.OK("admin", "sweep", "--older-than", "0s", "--yes") },
		"a time to live": func(c *harness.HPCSite) {
			c.OK("deployment", "update", "flow", "--ttl", "1ms", "--yes")
			harness.Eventually(c.T, "it to go", func() bool { return c.Try("stack", "show", "flow").Code == 2 })
		},
		"a destroy amid a run that cannot cancel": func(c *harness.HPCSite) {
			harness.Must(c.T, os.Remove(filepath.Join(c.Node.Home, "go")))
			c.Begin("deployment", "run", "flow")
			awaitJob(c.Server, "flow/A", belayv1.Job_RUNNING)
			// So it is the destroy that has to, and not the run as it gives way.
			c.Node.Intercept(c.T, "scancel", `[ -e ~/may ] && exec $real "$@"`)
			run := c.Deployment("flow").GetLastRun().GetId()
			destroy := c.Begin("deployment", "destroy", "flow", "--keep-results")
			harness.Eventually(c.T, "the run to give way", func() bool {
				return harness.Get(c.Server, &belayv1.Operation{}, "operation",
					"show", run).GetDone()
			})
			harness.Must(c.T, os.WriteFile(filepath.Join(c.Node.Home, "may"), nil, 0o644))
			c.Await(destroy, belayv1.Operation_SUCCEEDED)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.StartCluster(t)
			work := c.Deploy("flow", harness.Workflow(
				"A | Script: 'echo 42 >answer; "+untilGo+"', Revert: 'rm answer; echo downA >>~/steps'",
				"B A | Script: 'true'",
				"C B | Script: 'true', Revert: 'sleep 1; echo downC >>~/steps'",
				"D C | Script: 'true'"))
			release(c)
			c.OK("deployment", "run", "flow", "--yes")
			remove(c)
			wantNoted(c, "steps", "")
			if live := c.Slurm.Command(t, "squeue", "--noheader"); live != "" || harness.Read(t, filepath.Join(work, "answer")) != "42\n" {
				t.Errorf("the answer changed, or jobs live on: %s", live)
			}

			retry, left := []string{"leftover", "retry", "--delete-results", "--yes"}, []string{}
			for _, leftover := range harness.Get(c.Server, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers() {
				retry, left = append(retry, leftover.GetResource().GetId()), append(left, leftover.GetResource().GetLogicalId())
			}
			if slices.Sort(left); strings.Join(left, " ") != "A B C Work" {
				t.Errorf("leftovers: %v", left)
			}
			c.OK(retry...)
			wantNoted(c, "steps", "downC downA")
			c.WantClean()
		})
	}
}
