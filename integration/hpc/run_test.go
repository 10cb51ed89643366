package hpc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

func TestEachJobRunsOnceThoughTheServerIsKilled(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, func(t *testing.T, flags ...string) {
		c := harness.StartCluster(t, flags...)
		// The server dies while sbatch has queued the job and not yet said so.
		c.Node.Intercept(t, "sbatch", `id=$($real "$@"); echo x >>~/sent; sleep 0.5; echo "$id"`)
		work := c.Deploy("diamond", harness.Workflow(
			"Top | "+logs("Top", "echo top >top"),
			"Left Top | "+logs("Left", untilGo+"; cat top >left"),
			"Right Top | Array: 1-3, "+logs("Right$BELAY_TASK", "cat top >right.$SLURM_ARRAY_TASK_ID"),
			"Bottom Left,Right | "+logs("Bottom", "cat left right.* >bottom")))
		run := c.Begin("deployment", "run", "diamond")
		crash := func() { c.Kill(); c.Restart() }
		for _, sent := range []string{"x", "x x"} {
			harness.Eventually(t, "a submission", func() bool { return strings.HasPrefix(c.Noted("sent"), sent) })
			crash()
		}
		awaitJob(c.Server, "diamond/Left", belayv1.Job_RUNNING)
		c.Signal(syscall.SIGTERM)
		<-c.Exited
		c.Restart()
		c.Kill()
		release(c) // it ends while nobody is watching
		harness.Eventually(t, "Left to end", func() bool { return harness.Exists(filepath.Join(work, "left")) })
		c.Restart()
		op := c.Await(run, belayv1.Operation_SUCCEEDED)

		ran := strings.Fields(c.Noted("ran"))
		if slices.Sort(ran); strings.Join(ran, " ") != "Bottom Left Right1 Right2 Right3 Top" || submissions(c) != 4 {
			t.Errorf("%d submissions ran %v", submissions(c), ran)
		}
		if got := harness.Read(t, filepath.Join(work, "bottom")); got != strings.Repeat("top\n", 4) || op.GetProgress().GetDone() != 4 {
			t.Errorf("bottom holds %q after %v", got, op.GetProgress())
		}
		if tasks := showJob(c.Server, "diamond/Right").GetTasks(); len(tasks) != 3 || tasks[2].GetIndex() != 3 ||
			tasks[2].GetState() != belayv1.Job_SUCCEEDED {
			t.Errorf("tasks: %v", tasks)
		}
		c.WantRemovable("diamond")
	})
}

func TestAFailedJobStopsTheRunOrOnlyItsDescendants(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.Deploy("flow", harness.Workflow(
		"First | "+logs("First", "echo run $BELAY_RUN"),
		"Slow First | Script: 'touch ~/slow; "+untilGo+"'",
		`Bad First | Environment: {WORD: !Ref Word}, Script: 'until [ -e ~/slow ]; do sleep 0.05; done; [ -e ~/mended ] || exit 3; echo "$WORD" >>~/ran'`,
		"After Bad | "+logs("After", "")))

	harness.WantText(t, c.Exits(1, "deployment", "run", "flow", "--yes").Stderr, "Bad: The job failed: exit code 3.", "--resume")
	wantJobs(c.Server, "flow", "First=SUCCEEDED Slow=CANCELLED Bad=FAILED After=SKIPPED")
	if job := showJob(c.Server, "flow/Bad"); job.GetExitCode() != 3 || job.GetEndTime() == nil ||
		len(c.Deployment("flow").GetLastRun().GetFailures()) != 1 {
		t.Errorf("job: %v", job)
	}
	firstOfRun1 := showJob(c.Server, "flow/First").GetId()

	run := c.Begin("deployment", "run", "flow", "--keep-going", "-p", "Word=once")
	awaitJob(c.Server, "flow/After", belayv1.Job_SKIPPED)
	c.Exits(2, "deployment", "run", "flow", "--yes")
	release(c)
	c.Await(run, belayv1.Operation_FAILED)
	wantJobs(c.Server, "flow", "First=SUCCEEDED Slow=SUCCEEDED Bad=FAILED After=SKIPPED")

	harness.Must(t, os.WriteFile(filepath.Join(c.Node.Home, "mended"), nil, 0o644))
	c.OK("deployment", "run", "flow", "--resume", "--yes")
	wantNoted(c, "ran", "First First once After")
	if old, carried := c.OK("job", "logs", firstOfRun1), c.OK("job", "logs", "flow/First"); old != "run 1\n" || carried != "run 2\n" {
		t.Errorf("logs: %q and %q", old, carried)
	}
	harness.WantText(t, c.Exits(2, "deployment", "run", "flow", "--resume", "--yes").Stderr, "nothing to resume")
	c.OK("deployment", "run", "flow", "--yes")
	wantNoted(c, "ran", "First First once After First plain After")
	c.WantRemovable("flow")
}

func TestOnlyAPreemptedJobIsRetried(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	// Slurm is made to report the first attempt's real end as a pre-emption, long ago.
	c.Node.Intercept(t, "squeue", `$real "$@" | sed 's/|FAILED|19200|[0-9]*|[0-9]*|/|PREEMPTED|0|100|200|/'`)
	c.Deploy("flow", harness.Workflow(
		"Unlucky | Retries: 1, "+logs("Unlucky", "[ -e once ] || { touch once; exit 75; }"),
		"Wrong Unlucky | Retries: 3, "+logs("Wrong", "exit 1")))
	harness.WantText(t, c.Exits(1, "deployment", "run", "flow", "--yes").Stderr, "Attempt 1 failed: it was pre-empted.")
	wantNoted(c, "ran", "Unlucky Unlucky Wrong")
	if job := showJob(c.Server, "flow/Unlucky"); job.GetState() != belayv1.Job_SUCCEEDED || job.GetAttempt() != 2 {
		t.Errorf("job: %v", job)
	}
}

func TestAJobWhoseNodeFailsIsRetried(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.Deploy("flow", harness.Workflow("A | Retries: 1, Options: [--no-requeue], "+logs("A", "[ -e once ] || { touch once; sleep 600; }")))
	run := c.Begin("deployment", "run", "flow")
	harness.Eventually(t, "the first attempt", func() bool {
		return harness.Exists(filepath.Join(showJob(c.Server, "flow/A").GetWorkspace(),
			"once"))
	})
	c.Slurm.Command(t, "scontrol", "update", "NodeName=n1", "State=DOWN", "Reason=test")
	c.Slurm.Command(t, "scontrol", "update", "NodeName=n1", "State=IDLE") // RESUME is an error if it has come back by itself
	c.Await(run, belayv1.Operation_SUCCEEDED)
	harness.WantText(t, c.OK("stack", "events", "flow"), "Attempt 1 failed: its node failed.")
	wantNoted(c, "ran", "A A")
}

func TestARunOutlastsAnOutageAndAChangeOfKey(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.Deploy("flow", harness.Workflow("A | "+logs("A", untilGo), "B A | "+logs("B", "")))
	run := c.Begin("deployment", "run", "flow")
	awaitJob(c.Server, "flow/A", belayv1.Job_RUNNING)
	c.Node.SetDown(true)
	harness.WantText(t, awaitJob(c.Server, "flow/A", belayv1.Job_UNKNOWN).GetReason(), "127.0.0.1")

	wrong := strings.Replace(c.Node.KnownHosts, c.Node.Port, "1", 1)
	c.OK("target", "update", "hpc", "--set", "known-hosts="+wrong)
	c.Kill()
	c.Node.SetDown(false)
	c.Restart()
	harness.Eventually(t, "the refusal", func() bool {
		return strings.Contains(showJob(c.Server, "flow/A").GetReason(), "known-hosts has no host key")
	})
	release(c)
	c.OK("target", "update", "hpc", "--set", "known-hosts="+c.Node.KnownHosts)
	c.Await(run, belayv1.Operation_SUCCEEDED)
	wantNoted(c, "ran", "A B")
}

func TestUpdateChangesInputsAndTheVersion(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	job := `A | Bootstrap: !Sub 'echo up-${Word} >>~/steps', Revert: !Sub 'echo down-${Word} >>~/steps', `
	work := c.Deploy("flow", harness.Workflow(job+logs("v1", "")))
	harness.WantText(t, c.Exits(2, "deployment", "run", "flow", "-p", "Word=x", "--yes").Stderr, "would change how A is installed")
	harness.WantText(t, c.Exits(2, "stack", "up", "flow", "-p", "Word=x", "--yes").Stderr, "belay deployment update flow")

	second := harness.Template(t, harness.Workflow(job+logs("v2", "")))
	for range 2 {
		if added := harness.Get(c.Server, &belayv1.App{}, "app", "add", "flow", "-f", second); added.GetVersion() != 2 {
			t.Errorf("version %d", added.GetVersion())
		}
	}
	c.OK("deployment", "update", "flow", "-p", "Word=new", "--delete-results", "--yes")
	c.OK("deployment", "run", "flow", "--yes")
	c.OK("deployment", "update", "flow", "--app", "flow", "--yes")
	c.OK("deployment", "run", "flow", "--yes")
	wantNoted(c, "ran", "v1 v2")
	if d := c.Deployment("flow"); d.GetAppVersion() != 2 || d.GetWorkspaces()["Work"] != work {
		t.Errorf("deployment: %v", d)
	}
	harness.WantText(t, c.Exits(2, "app", "remove", "flow", "--yes").Stderr, "deployed as flow")
	c.WantRemovable("flow")
	wantNoted(c, "steps", "up-plain down-plain up-new down-new")
	c.OK("app", "remove", "flow", "--yes")
}

func TestASecretReachesTheJobAndNoReply(t *testing.T) {
	t.Parallel()
	const canary = "canary-8f3a1c"
	c := harness.StartCluster(t)
	text := harness.Workflow(`A | Environment: {KEY: !Ref Word}, Script: 'echo "$KEY" | tee ~/ran'`,
		`B A | Script: 'true', Environment: {SBATCH_PARTITION: !Ref Word}`)
	c.Deploy("flow", strings.Replace(text, "Default: plain", "Default: plain, NoEcho: true", 1))
	said := c.Exits(1, "deployment", "run", "flow", "-p", "Word="+canary, "--yes").String()
	harness.WantText(t, said, "invalid partition specified: ****")
	wantNoted(c, "ran", canary)
	said += c.OK("job", "logs", "flow/A") + c.OK("job", "list", "-o", "json") + c.OK("stack", "events", "flow") + c.Log.String()
	c.Kill()
	files, _ := filepath.Glob(filepath.Join(c.Data, "belay.db*"))
	for _, file := range files {
		said += harness.Read(t, file)
	}
	if strings.Contains(said, canary) {
		t.Error("the secret was shown or stored in the clear")
	}
}

func TestASingleJobFromSubmissionToRemoval(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	check := harness.Get(c.Server, &belayv1.CheckTargetResponse{}, "target", "check", "hpc")
	if len(check.GetPartitions()) != 3 || !check.GetPartitions()[1].GetIsDefault() {
		t.Errorf("check: %v", check)
	}
	big := strings.Repeat("0123456789\x00", 300_000)
	script := harness.Write(t, "my job.sh", `#!/bin/sh
#SBATCH --partition=spare
echo "$SLURM_JOB_PARTITION {{resolve:ssm:x}} $1"
`+untilGo+`
mkdir out; cat in/a in/deep/b >out/joined; echo last; exit 4
`, "in/a", big, "in/deep/b", "!")
	id := strings.TrimSpace(c.OK("job", "submit", script, "--target", "hpc", "--upload", filepath.Join(filepath.Dir(script), "in"), "--yes",
		"--no-wait", "--", "$(two) words"))

	followed, env := make(chan harness.Result, 1), []string{"BELAY_SERVER=" + c.URL, "BELAY_TOKEN=" + c.Token}
	go func() { followed <- harness.Execute(t, env, "job", "logs", "-f", id) }()
	const first = "spare {{resolve:ssm:x}} $(two) words\n"
	harness.Eventually(t, "output", func() bool { return c.OK("job", "logs", id) == first })
	c.Kill()
	c.Restart()
	release(c)
	if got := <-followed; got.Stdout != first+"last\n" || got.Code != 0 {
		t.Errorf("logs -f: %s", got)
	}
	harness.WantText(t, c.OK("job", "show", id), "FAILED", "exit code 4", "Started")
	folder := t.TempDir()
	if c.OK("job", "download", id, "out", "--to", folder); harness.Read(t, filepath.Join(folder, "out", "joined")) != big+"!" {
		t.Error("the download differs")
	}
	c.Exits(2, "job", "download", id, "../..", "--to", folder)

	queued := harness.Get(c.Server, &belayv1.Job{}, "job", "submit", script, "--target", "hpc", "--partition", "closed", "--yes",
		"--no-wait").GetId()
	harness.WantText(t, awaitJob(c.Server, queued, belayv1.Job_PENDING).GetReason(), "Partition")
	c.OK("job", "cancel", queued, "--yes")
	awaitJob(c.Server, queued, belayv1.Job_CANCELLED)

	array := harness.Get(c.Server, &belayv1.Job{}, "job", "submit", harness.Write(t, "a.sh", "#SBATCH -a 1,2\necho $SLURM_ARRAY_TASK_ID"),
		"--target", "hpc", "--yes").GetId()
	if got := c.OK("job", "logs", array); got != "1\n2\n" {
		t.Errorf("the array's logs: %q", got)
	}
	if stacks := harness.Get(c.Server, &belayv1.ListStacksResponse{}, "stack", "list").GetStacks(); len(stacks) > 0 {
		t.Errorf("stacks: %v", stacks)
	}
	for _, id := range []string{id, queued, array} {
		c.OK("job", "remove", id, "--delete-results", "--yes")
		c.Exits(2, "job", "show", id)
	}
	c.WantClean()
}

func TestAUsersOwnLoginReplacesTheTargets(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	c.OK("target", "update", "hpc", "--unset", "user", "--unset", "private-key")
	harness.WantText(t, c.Exits(1, "target", "check", "hpc").Stderr, "belay target login")
	c.Exits(2, "target", "login", "hpc", "--set", "user=x", "--set", "agent=true")
	c.OK("target", "login", "hpc", "--set", "user="+c.Node.User, "--set", "private-key="+c.Node.PrivateKey)
	c.Deploy("flow", harness.Workflow("A | "+logs("A", "")))

	c.OK("deployment", "run", "flow", "--yes")
	c.OK("target", "logout", "hpc", "--yes")
	harness.WantText(t, c.Exits(1, "deployment", "run", "flow", "--yes").Stderr, "no longer has the login")
	c.OK("target", "login", "hpc", "--set", "user="+c.Node.User, "--set", "private-key="+c.Node.PrivateKey)
	wantNoted(c, "ran", "A")
	c.WantRemovable("flow")
}

func TestTheExampleRunsOnTheLocalShell(t *testing.T) {
	t.Parallel()
	harness.WantText(t, harness.Start(t).Exits(2, "target", "add", "here", "--kind", "shell").Stderr, "--allow-local-exec")
	s, base := harness.Start(t, "--allow-local-exec"), t.TempDir()
	s.AddTarget("here", "shell", map[string]string{"base-dir": base, "poll-interval": "100ms"})
	s.OK("app", "add", "pi", "-f", "../../examples/jobs/pi.yaml")
	s.OK("deployment", "create", "pi", "--app", "pi", "--target", "here", "--yes")
	s.OK("deployment", "run", "pi", "--yes")
	harness.WantText(t, harness.Read(t, s.Outputs("pi")["Result"].(string)), "pi is about 3.14159265")
	s.OK("deployment", "destroy", "pi", "--delete-results", "--yes")
	if left, _ := os.ReadDir(base); len(left) > 0 {
		t.Errorf("the base folder still holds %v", left)
	}
}

func TestOnTheLoginNodeJobsSitBesideOtherResources(t *testing.T) {
	t.Parallel()
	slurm, base := services.NewSlurm(t, services.SlurmOptions{}), t.TempDir()
	s := harness.StartIn(t, t.TempDir(), []string{"SLURM_CONF=" + slurm.Conf}, "--allow-local-exec")
	s.AddTarget("here", "slurm", map[string]string{"base-dir": base, "poll-interval": "100ms"})
	s.OK("app", "add", "mixed", "-f", harness.Template(t, harness.Workflow(
		"A | Script: sleep 1; echo $SLURM_JOB_PARTITION >a",
		"B Note | Script: cat a input >b",
	)+"  Note: {Type: Belay::Local::File, Properties: {Path: note, Content: !GetAtt A.Workspace}}\n"))
	harness.WantText(t, s.Exits(2, "deployment", "create", "mixed", "--app", "mixed", "--simulate", "--yes").Stderr,
		"Belay::Local::File cannot be simulated")
	s.OK("deployment", "create", "mixed", "--app", "mixed", "--target", "here", "--yes")
	s.OK("deployment", "upload", "mixed", harness.Write(t, "input", "data"))
	s.OK("deployment", "run", "mixed", "--yes")
	if got := harness.Read(t, filepath.Join(harness.Read(t, s.Local("note")), "b")); got != "main\ndata" {
		t.Errorf("b holds %q", got)
	}
	s.OK("deployment", "destroy", "mixed", "--delete-results", "--yes")
	s.WantFiles()
}
