package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// installing is the properties of a job whose bootstrap and revert note that they ran.
func installing(name, more string) string {
	return "Script: 'true', Bootstrap: 'echo up" + name + " >>~/steps; " + more + "', Revert: 'echo down" + name + " >>~/steps'"
}

func TestADeploymentWithNoTargetOrInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.ok("app", "add", "flow", "-f", template(t, strings.Replace(workflow("A | Script: !Ref Word"), ", Default: plain", "", 1)))
	create := []string{"deployment", "create", "flow", "--app", "flow", "--yes"}
	wantText(t, s.exits(2, create...).stderr, "Word")
	create = append(create, "-p", "Word=true")
	wantText(t, s.exits(2, create...).stderr, "Resources.Work", "needs a target of kind slurm or shell", "--target NAME")
	wantText(t, s.exits(2, append(create, "--target", "nowhere")...).stderr, `no target "nowhere"`)
	s.exits(2, "deployment", "show", "flow")

	s.ok(append(create, "--simulate")...)
	s.ok("deployment", "update", "flow", "-p", "Word=false", "--yes")
	s.ok("deployment", "run", "flow", "--yes")
	s.wantJobs("flow", "A=SUCCEEDED")
	s.ok("deployment", "destroy", "flow", "--yes")
}

func TestAFailureAtEachStepOfInstallCanBeDestroyed(t *testing.T) {
	t.Parallel()
	chain := func(a, b string) string {
		return workflow("A | "+installing("A", a), "B A | "+installing("B", b), "C B | "+installing("C", ""))
	}
	for _, step := range []struct {
		name, template string
		sabotage       func(*hpcSite)
		reason, steps  string
	}{
		{"the workspace", chain("", ""), func(c *hpcSite) { must(c.t, os.WriteFile(c.node.BaseDir(), nil, 0o644)) }, "make the workspace", ""},
		{"a job's folder", chain("", ""), func(c *hpcSite) {
			c.node.Intercept(c.t, "mkdir", `case "$*" in -p*/.belay/*) echo x >>~/tries; echo "Disk quota exceeded" >&2; exit 1; esac; exec $real "$@"`)
		}, "Disk quota exceeded", ""},
		{"the first bootstrap", chain("echo no licence; exit 9", ""), nil, "no licence; The bootstrap failed with exit code 9.", "upA downA"},
		{"a later bootstrap", chain("", "exit 9"), nil, "exit code 9", "upA upB downB downA"},
		{"a bootstrap that is killed", chain("", "kill -9 0"), nil, "killed before it left an exit record", "upA upB downB downA"},
	} {
		for _, onFailure := range []string{"hold", "rollback"} {
			t.Run(step.name+" with "+onFailure, func(t *testing.T) {
				t.Parallel()
				c := startCluster(t)
				if step.sabotage != nil {
					step.sabotage(c)
				}
				c.ok("app", "add", "flow", "-f", template(t, step.template))
				wantText(t, c.exits(1, "deployment", "create", "flow", "--app", "flow", "--target", "hpc", "--on-failure", onFailure, "--yes").stderr, step.reason)
				c.exits(2, "deployment", "run", "flow", "--yes")
				c.wantRemovable("flow")
				c.wantNoted("steps", step.steps)
				if tries := c.noted("tries"); len(tries) > 1 {
					t.Errorf("a permanent error was tried as %q", tries)
				}
			})
		}
	}
}

func TestWhatNeverReachedTheClusterGoesWithNoConnection(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.ok("target", "update", "hpc", "--set", "user=nobody-at-all")
	c.ok("app", "add", "flow", "-f", template(t, workflow("A | "+installing("A", ""))))
	wantText(t, c.exits(1, "deployment", "create", "flow", "--app", "flow", "--target", "hpc", "--on-failure", "hold", "--yes").stderr, "refused the login")
	c.node.SetDown(true)
	c.wantRemovable("flow")
	if tries := c.node.Connections(); tries != 1 {
		t.Errorf("%d connections were tried, and only the first was needed", tries)
	}
}

func TestABootstrapRunsOnceThoughTheServerIsKilled(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.ok("app", "add", "flow", "-f", template(t, workflow("A | "+installing("A", untilGo), "B A | "+installing("B", "sleep 600"))))
	c.begin("deployment", "create", "flow", "--app", "flow", "--target", "hpc")
	eventually(t, "the first bootstrap", func() bool { return c.noted("steps") == "upA" })
	c.kill()
	c.restart()
	c.release()
	eventually(t, "the second bootstrap", func() bool { return c.noted("steps") == "upA upB" })
	c.wantRemovable("flow")
	c.wantNoted("steps", "upA upB downB downA")
}

func TestAFailureAtEachStepOfARunCanBeDestroyed(t *testing.T) {
	t.Parallel()
	ends := func(state belayv1.Operation_State, reason string) func(*hpcSite, string) {
		return func(c *hpcSite, run string) { wantText(c.t, c.await(run, state).GetReason(), reason) }
	}
	whileRunning := func(act func(*hpcSite, string)) func(*hpcSite, string) {
		return func(c *hpcSite, run string) {
			c.awaitJob("flow/A", belayv1.Job_RUNNING)
			c.awaitJob("flow/Queued", belayv1.Job_PENDING)
			act(c, run)
		}
	}
	const counted = `echo x >>~/tries; `
	for name, step := range map[string]struct {
		properties, sbatch string
		then               func(*hpcSite, string)
	}{
		"the scheduler refuses": {"Script: 'true', Partition: nowhere", "", ends(belayv1.Operation_FAILED, "invalid partition")},
		"the job fails":         {"Script: 'exit 1'", "", ends(belayv1.Operation_FAILED, "exit code 1")},
		"the reply is lost": {"Script: sleep 600", `$real "$@" >/dev/null; echo "Socket timed out on send/recv operation" >&2; exit 1`,
			whileRunning(func(*hpcSite, string) {})},
		"a banner names another job": {"Script: sleep 600", `echo 1; echo 2 >&2; echo "$($real "$@");test"; echo 3`, whileRunning(func(*hpcSite, string) {})},
		"an admin cancels it": {"Script: sleep 600", "", whileRunning(func(c *hpcSite, run string) {
			c.slurm.Command(c.t, "scancel", c.job("flow/A").GetSchedulerId())
			ends(belayv1.Operation_FAILED, "A: The job was cancelled.")(c, run)
		})},
		"its user cancels it": {"Script: sleep 600", "", whileRunning(func(c *hpcSite, run string) {
			c.ok("job", "cancel", "flow/A", "--yes")
			ends(belayv1.Operation_FAILED, "A: The job was cancelled.")(c, run)
		})},
		"the run is cancelled": {"Script: sleep 600", "", whileRunning(func(c *hpcSite, run string) {
			c.try("operation", "cancel", run, "--yes")
			ends(belayv1.Operation_CANCELLED, "Cancelled on request.")(c, run)
			c.wantJobs("flow", "A=CANCELLED Queued=CANCELLED B=SKIPPED")
		})},
		"the workspace is purged": {"Script: sleep 600", "", whileRunning(func(c *hpcSite, _ string) {
			must(c.t, os.RemoveAll(c.deployment("flow").GetWorkspaces()["Work"]))
		})},
		"the server is killed": {"Script: sleep 600", "", whileRunning(func(c *hpcSite, _ string) { c.kill(); c.restart() })},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t)
			if step.sbatch == "" {
				step.sbatch = `exec $real "$@"`
			}
			c.node.Intercept(t, "sbatch", counted+step.sbatch)
			// A refusal rightly keeps a sibling from being submitted, if it comes first. So there Queued waits for A.
			queued, tries := "Queued", "x x"
			if name == "the scheduler refuses" {
				queued, tries = "Queued A", "x"
			}
			c.deploy("flow", workflow("A | "+step.properties, queued+" | Script: 'true', Partition: closed", "B A | "+logs("B", "")))
			step.then(c, c.begin("deployment", "run", "flow"))
			c.wantRemovable("flow")
			c.wantNoted("tries", tries)
			c.wantNoted("ran", "")
			for _, job := range get(c.server, &belayv1.ListJobsResponse{}, "job", "list").GetJobs() {
				if !job.GetDone() {
					t.Errorf("still listed as live: %v", job)
				}
			}
		})
	}
}

func TestForceRemovesADeploymentWhoseClusterIsGone(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	work := c.deploy("flow", workflow("A | Script: sleep 600"))
	c.begin("deployment", "run", "flow")
	c.awaitJob("flow/A", belayv1.Job_RUNNING)
	c.node.SetDown(true)
	wantText(t, c.exits(0, "deployment", "destroy", "flow", "--force", "--yes").stderr, work)
	c.exits(2, "deployment", "show", "flow")

	// Should it come back after all, what was left can still be removed.
	c.node.SetDown(false)
	retry := []string{"leftover", "retry", "--delete-results", "--yes"}
	for _, leftover := range get(c.server, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers() {
		retry = append(retry, leftover.GetResource().GetId())
	}
	c.ok(retry...)
	c.wantClean()
}

func TestSweepGoesOnPastFailuresAndSparesWhatMatters(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	results := c.deploy("done", workflow("A | Script: echo 42 >answer"))
	c.ok("deployment", "run", "done", "--yes")
	unused := c.deploy("idle", workflow("A | Script: 'true'"))
	c.deploy("stubborn", workflow("A | Script: 'true', Revert: exit 1"))
	c.deploy("guarded", workflow("A | Script: 'true'"))
	c.ok("stack", "protect", "guarded")
	c.deploy("busy", workflow("A | Script: 'true', Partition: closed"))
	c.begin("deployment", "run", "busy")
	c.ok("app", "add", "broken", "-f", template(t, workflow("A | Script: 'true', Bootstrap: exit 1")))
	c.exits(1, "deployment", "create", "broken", "--app", "broken", "--target", "hpc", "--on-failure", "hold", "--yes")
	c.exits(1, "stack", "up", "plain", "-f", template(t, "Resources: {A: {Type: OS::Heat::TestResource, Properties: {fail: true}}}"), "--yes")
	names := func() (listed string) {
		for _, stack := range get(c.server, &belayv1.ListStacksResponse{}, "stack", "list").GetStacks() {
			listed += stack.GetName() + " "
		}
		return listed
	}

	wantText(t, c.exits(2, "admin", "sweep", "--failed").stderr, "broken", "plain", "--yes")
	wantText(t, c.exits(0, "admin", "sweep", "--older-than", "1d", "--yes").stderr, "nothing to remove")
	c.ok("admin", "sweep", "--failed", "--yes")
	if got := names(); got != "busy done guarded idle stubborn " {
		t.Fatalf("after sweeping the failed: %s", got)
	}
	c.ok("admin", "sweep", "--older-than", "0s", "--unused-apps", "--yes")
	if got := names(); got != "busy done guarded idle stubborn " {
		t.Fatalf("after sweeping old apps: %s", got)
	}
	wantText(t, c.exits(1, "admin", "sweep", "--older-than", "0s", "--yes").stderr,
		"it has live jobs", "it is protected", "The revert failed", "its results stay in "+results)
	if got := names(); got != "busy guarded stubborn " || read(t, filepath.Join(results, "answer")) != "42\n" || exists(unused) {
		t.Errorf("after sweeping the old: %s", got)
	}
	c.exits(2, "app", "show", "broken")
	c.ok("app", "show", "busy")
	c.awaitJob("busy/A", belayv1.Job_PENDING)
}

func TestATimeToLiveWaitsForLiveJobs(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	gone := func(name string) func() bool { return func() bool { return c.try("stack", "show", name).code == 2 } }
	kept := c.deploy("keeps", workflow("A | Script: echo 42 >answer"))
	c.ok("deployment", "run", "keeps", "--yes")
	c.ok("deployment", "update", "keeps", "--ttl", "1ms", "--yes")

	c.deploy("lifted", workflow("A | Script: 'true'"), "--ttl", "1h")
	if c.ok("deployment", "update", "lifted", "--ttl", "0", "--yes"); c.deployment("lifted").GetExpireTime() != nil {
		t.Error("the time to live was not lifted")
	}
	// Protection holds it until its job is live.
	work := c.deploy("busy", workflow("A | "+logs("A", untilGo)))
	c.ok("stack", "protect", "busy")
	c.ok("deployment", "update", "busy", "--ttl", "1ms", "--delete-results", "--yes")
	c.ok("stack", "up", "witness", "-f", template(t, "Resources: {}"), "--ttl", "1ms", "--yes")
	eventually(t, "a pass", gone("witness"))
	c.ok("deployment", "update", "busy", "--ttl", "4s", "--delete-results", "--yes")
	c.ok("stack", "unprotect", "busy")
	run := c.begin("deployment", "run", "busy")
	c.ok("stack", "up", "witness", "-f", template(t, "Resources: {}"), "--ttl", "4s", "--yes")
	eventually(t, "a later pass", gone("witness"))

	c.release()
	c.await(run, belayv1.Operation_SUCCEEDED)
	eventually(t, "busy to go", gone("busy"))
	eventually(t, "keeps to go", gone("keeps"))
	if exists(work) || read(t, filepath.Join(kept, "answer")) != "42\n" {
		t.Error("results were kept or deleted against the order")
	}
}

func TestKeptResultsAreSparedTheReverts(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*hpcSite){
		"a sweep": func(c *hpcSite) { c.ok("admin", "sweep", "--older-than", "0s", "--yes") },
		"a time to live": func(c *hpcSite) {
			c.ok("deployment", "update", "flow", "--ttl", "1ms", "--yes")
			eventually(c.t, "it to go", func() bool { return c.try("stack", "show", "flow").code == 2 })
		},
		"a destroy amid a run that cannot cancel": func(c *hpcSite) {
			must(c.t, os.Remove(filepath.Join(c.node.Home, "go")))
			c.begin("deployment", "run", "flow")
			c.awaitJob("flow/A", belayv1.Job_RUNNING)
			// So it is the destroy that has to, and not the run as it gives way.
			c.node.Intercept(c.t, "scancel", `[ -e ~/may ] && exec $real "$@"`)
			run := c.deployment("flow").GetLastRun().GetId()
			destroy := c.begin("deployment", "destroy", "flow", "--keep-results")
			eventually(c.t, "the run to give way", func() bool { return get(c.server, &belayv1.Operation{}, "operation", "show", run).GetDone() })
			must(c.t, os.WriteFile(filepath.Join(c.node.Home, "may"), nil, 0o644))
			c.await(destroy, belayv1.Operation_SUCCEEDED)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t)
			work := c.deploy("flow", workflow(
				"A | Script: 'echo 42 >answer; "+untilGo+"', Revert: 'rm answer; echo downA >>~/steps'",
				"B A | Script: 'true'",
				"C B | Script: 'true', Revert: 'sleep 1; echo downC >>~/steps'",
				"D C | Script: 'true'"))
			c.release()
			c.ok("deployment", "run", "flow", "--yes")
			remove(c)
			c.wantNoted("steps", "")
			if live := c.slurm.Command(t, "squeue", "--noheader"); live != "" || read(t, filepath.Join(work, "answer")) != "42\n" {
				t.Errorf("the answer changed, or jobs live on: %s", live)
			}

			retry, left := []string{"leftover", "retry", "--delete-results", "--yes"}, []string{}
			for _, leftover := range get(c.server, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers() {
				retry, left = append(retry, leftover.GetResource().GetId()), append(left, leftover.GetResource().GetLogicalId())
			}
			if slices.Sort(left); strings.Join(left, " ") != "A B C Work" {
				t.Errorf("leftovers: %v", left)
			}
			c.ok(retry...)
			c.wantNoted("steps", "downC downA")
			c.wantClean()
		})
	}
}
