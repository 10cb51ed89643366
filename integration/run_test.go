package integration

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/services"
)

func TestEachJobRunsOnceThoughTheServerIsKilled(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, flags ...string) {
		c := startCluster(t, flags...)
		// The server dies while sbatch has queued the job and not yet said so.
		c.node.Intercept(t, "sbatch", `id=$($real "$@"); echo x >>~/sent; sleep 0.5; echo "$id"`)
		work := c.deploy("diamond", workflow(
			"Top | "+logs("Top", "echo top >top"),
			"Left Top | "+logs("Left", untilGo+"; cat top >left"),
			"Right Top | Array: 1-3, "+logs("Right$BELAY_TASK", "cat top >right.$SLURM_ARRAY_TASK_ID"),
			"Bottom Left,Right | "+logs("Bottom", "cat left right.* >bottom")))
		run := c.begin("deployment", "run", "diamond")
		crash := func() { c.kill(); c.restart() }
		for _, sent := range []string{"x", "x x"} {
			eventually(t, "a submission", func() bool { return strings.HasPrefix(c.noted("sent"), sent) })
			crash()
		}
		c.awaitJob("diamond/Left", belayv1.Job_RUNNING)
		c.signal(syscall.SIGTERM)
		<-c.exited
		c.restart()
		c.kill()
		c.release() // it ends while nobody is watching
		eventually(t, "Left to end", func() bool { return exists(filepath.Join(work, "left")) })
		c.restart()
		op := c.await(run, belayv1.Operation_SUCCEEDED)

		ran := strings.Fields(c.noted("ran"))
		if slices.Sort(ran); strings.Join(ran, " ") != "Bottom Left Right1 Right2 Right3 Top" || c.submissions() != 4 {
			t.Errorf("%d submissions ran %v", c.submissions(), ran)
		}
		if got := read(t, filepath.Join(work, "bottom")); got != strings.Repeat("top\n", 4) || op.GetProgress().GetDone() != 4 {
			t.Errorf("bottom holds %q after %v", got, op.GetProgress())
		}
		if tasks := c.job("diamond/Right").GetTasks(); len(tasks) != 3 || tasks[2].GetIndex() != 3 || tasks[2].GetState() != belayv1.Job_SUCCEEDED {
			t.Errorf("tasks: %v", tasks)
		}
		c.wantRemovable("diamond")
	})
}

func TestAFailedJobStopsTheRunOrOnlyItsDescendants(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.deploy("flow", workflow(
		"First | "+logs("First", "echo run $BELAY_RUN"),
		"Slow First | Script: 'touch ~/slow; "+untilGo+"'",
		`Bad First | Environment: {WORD: !Ref Word}, Script: 'until [ -e ~/slow ]; do sleep 0.05; done; [ -e ~/mended ] || exit 3; echo "$WORD" >>~/ran'`,
		"After Bad | "+logs("After", "")))

	wantText(t, c.exits(1, "deployment", "run", "flow", "--yes").stderr, "Bad: The job failed: exit code 3.", "--resume")
	c.wantJobs("flow", "First=SUCCEEDED Slow=CANCELLED Bad=FAILED After=SKIPPED")
	if job := c.job("flow/Bad"); job.GetExitCode() != 3 || job.GetEndTime() == nil || len(c.deployment("flow").GetLastRun().GetFailures()) != 1 {
		t.Errorf("job: %v", job)
	}
	firstOfRun1 := c.job("flow/First").GetId()

	run := c.begin("deployment", "run", "flow", "--keep-going", "-p", "Word=once")
	c.awaitJob("flow/After", belayv1.Job_SKIPPED)
	c.exits(2, "deployment", "run", "flow", "--yes")
	c.release()
	c.await(run, belayv1.Operation_FAILED)
	c.wantJobs("flow", "First=SUCCEEDED Slow=SUCCEEDED Bad=FAILED After=SKIPPED")

	must(t, os.WriteFile(filepath.Join(c.node.Home, "mended"), nil, 0o644))
	c.ok("deployment", "run", "flow", "--resume", "--yes")
	c.wantNoted("ran", "First First once After")
	if old, carried := c.ok("job", "logs", firstOfRun1), c.ok("job", "logs", "flow/First"); old != "run 1\n" || carried != "run 2\n" {
		t.Errorf("logs: %q and %q", old, carried)
	}
	wantText(t, c.exits(2, "deployment", "run", "flow", "--resume", "--yes").stderr, "nothing to resume")
	c.ok("deployment", "run", "flow", "--yes")
	c.wantNoted("ran", "First First once After First plain After")
	c.wantRemovable("flow")
}

func TestOnlyAPreemptedJobIsRetried(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	// Slurm is made to report the first attempt's real end as a pre-emption, long ago.
	c.node.Intercept(t, "squeue", `$real "$@" | sed 's/|FAILED|19200|[0-9]*|[0-9]*|/|PREEMPTED|0|100|200|/'`)
	c.deploy("flow", workflow(
		"Unlucky | Retries: 1, "+logs("Unlucky", "[ -e once ] || { touch once; exit 75; }"),
		"Wrong Unlucky | Retries: 3, "+logs("Wrong", "exit 1")))
	wantText(t, c.exits(1, "deployment", "run", "flow", "--yes").stderr, "Attempt 1 failed: it was pre-empted.")
	c.wantNoted("ran", "Unlucky Unlucky Wrong")
	if job := c.job("flow/Unlucky"); job.GetState() != belayv1.Job_SUCCEEDED || job.GetAttempt() != 2 {
		t.Errorf("job: %v", job)
	}
}

func TestAJobWhoseNodeFailsIsRetried(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.deploy("flow", workflow("A | Retries: 1, Options: [--no-requeue], "+logs("A", "[ -e once ] || { touch once; sleep 600; }")))
	run := c.begin("deployment", "run", "flow")
	eventually(t, "the first attempt", func() bool { return exists(filepath.Join(c.job("flow/A").GetWorkspace(), "once")) })
	c.slurm.Command(t, "scontrol", "update", "NodeName=n1", "State=DOWN", "Reason=test")
	c.slurm.Command(t, "scontrol", "update", "NodeName=n1", "State=IDLE") // RESUME is an error if it has come back by itself
	c.await(run, belayv1.Operation_SUCCEEDED)
	wantText(t, c.ok("stack", "events", "flow"), "Attempt 1 failed: its node failed.")
	c.wantNoted("ran", "A A")
}

func TestARunOutlastsAnOutageAndAChangeOfKey(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.deploy("flow", workflow("A | "+logs("A", untilGo), "B A | "+logs("B", "")))
	run := c.begin("deployment", "run", "flow")
	c.awaitJob("flow/A", belayv1.Job_RUNNING)
	c.node.SetDown(true)
	wantText(t, c.awaitJob("flow/A", belayv1.Job_UNKNOWN).GetReason(), "127.0.0.1")

	wrong := strings.Replace(c.node.KnownHosts, c.node.Port, "1", 1)
	c.ok("target", "update", "hpc", "--set", "known-hosts="+wrong)
	c.kill()
	c.node.SetDown(false)
	c.restart()
	eventually(t, "the refusal", func() bool { return strings.Contains(c.job("flow/A").GetReason(), "known-hosts has no host key") })
	c.release()
	c.ok("target", "update", "hpc", "--set", "known-hosts="+c.node.KnownHosts)
	c.await(run, belayv1.Operation_SUCCEEDED)
	c.wantNoted("ran", "A B")
}

func TestUpdateChangesInputsAndTheVersion(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	job := `A | Bootstrap: !Sub 'echo up-${Word} >>~/steps', Revert: !Sub 'echo down-${Word} >>~/steps', `
	work := c.deploy("flow", workflow(job+logs("v1", "")))
	wantText(t, c.exits(2, "deployment", "run", "flow", "-p", "Word=x", "--yes").stderr, "would change how A is installed")
	wantText(t, c.exits(2, "stack", "up", "flow", "-p", "Word=x", "--yes").stderr, "belay deployment update flow")

	second := template(t, workflow(job+logs("v2", "")))
	for range 2 {
		if added := get(c.server, &belayv1.App{}, "app", "add", "flow", "-f", second); added.GetVersion() != 2 {
			t.Errorf("version %d", added.GetVersion())
		}
	}
	c.ok("deployment", "update", "flow", "-p", "Word=new", "--delete-results", "--yes")
	c.ok("deployment", "run", "flow", "--yes")
	c.ok("deployment", "update", "flow", "--app", "flow", "--yes")
	c.ok("deployment", "run", "flow", "--yes")
	c.wantNoted("ran", "v1 v2")
	if d := c.deployment("flow"); d.GetAppVersion() != 2 || d.GetWorkspaces()["Work"] != work {
		t.Errorf("deployment: %v", d)
	}
	wantText(t, c.exits(2, "app", "remove", "flow", "--yes").stderr, "deployed as flow")
	c.wantRemovable("flow")
	c.wantNoted("steps", "up-plain down-plain up-new down-new")
	c.ok("app", "remove", "flow", "--yes")
}

func TestASecretReachesTheJobAndNoReply(t *testing.T) {
	t.Parallel()
	const canary = "canary-8f3a1c"
	c := startCluster(t)
	text := workflow(`A | Environment: {KEY: !Ref Word}, Script: 'echo "$KEY" | tee ~/ran'`, `B A | Script: 'true', Environment: {SBATCH_PARTITION: !Ref Word}`)
	c.deploy("flow", strings.Replace(text, "Default: plain", "Default: plain, NoEcho: true", 1))
	said := c.exits(1, "deployment", "run", "flow", "-p", "Word="+canary, "--yes").String()
	wantText(t, said, "invalid partition specified: ****")
	c.wantNoted("ran", canary)
	said += c.ok("job", "logs", "flow/A") + c.ok("job", "list", "-o", "json") + c.ok("stack", "events", "flow") + c.log.String()
	c.kill()
	files, _ := filepath.Glob(filepath.Join(c.data, "belay.db*"))
	for _, file := range files {
		said += read(t, file)
	}
	if strings.Contains(said, canary) {
		t.Error("the secret was shown or stored in the clear")
	}
}

func TestASingleJobFromSubmissionToRemoval(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	check := get(c.server, &belayv1.CheckTargetResponse{}, "target", "check", "hpc")
	if len(check.GetPartitions()) != 3 || !check.GetPartitions()[1].GetIsDefault() {
		t.Errorf("check: %v", check)
	}
	big := strings.Repeat("0123456789\x00", 300_000)
	script := write(t, "my job.sh", `#!/bin/sh
#SBATCH --partition=spare
echo "$SLURM_JOB_PARTITION {{resolve:ssm:x}} $1"
`+untilGo+`
mkdir out; cat in/a in/deep/b >out/joined; echo last; exit 4
`, "in/a", big, "in/deep/b", "!")
	id := strings.TrimSpace(c.ok("job", "submit", script, "--target", "hpc", "--upload", filepath.Join(filepath.Dir(script), "in"), "--yes", "--no-wait", "--", "$(two) words"))

	followed, env := make(chan result, 1), []string{"BELAY_SERVER=" + c.url, "BELAY_TOKEN=" + c.token}
	go func() { followed <- execute(t, env, "job", "logs", "-f", id) }()
	const first = "spare {{resolve:ssm:x}} $(two) words\n"
	eventually(t, "output", func() bool { return c.ok("job", "logs", id) == first })
	c.kill()
	c.restart()
	c.release()
	if got := <-followed; got.stdout != first+"last\n" || got.code != 0 {
		t.Errorf("logs -f: %s", got)
	}
	wantText(t, c.ok("job", "show", id), "FAILED", "exit code 4", "Started")
	folder := t.TempDir()
	if c.ok("job", "download", id, "out", "--to", folder); read(t, filepath.Join(folder, "out", "joined")) != big+"!" {
		t.Error("the download differs")
	}
	c.exits(2, "job", "download", id, "../..", "--to", folder)

	queued := get(c.server, &belayv1.Job{}, "job", "submit", script, "--target", "hpc", "--partition", "closed", "--yes", "--no-wait").GetId()
	wantText(t, c.awaitJob(queued, belayv1.Job_PENDING).GetReason(), "Partition")
	c.ok("job", "cancel", queued, "--yes")
	c.awaitJob(queued, belayv1.Job_CANCELLED)

	array := get(c.server, &belayv1.Job{}, "job", "submit", write(t, "a.sh", "#SBATCH -a 1,2\necho $SLURM_ARRAY_TASK_ID"), "--target", "hpc", "--yes").GetId()
	if got := c.ok("job", "logs", array); got != "1\n2\n" {
		t.Errorf("the array's logs: %q", got)
	}
	if stacks := get(c.server, &belayv1.ListStacksResponse{}, "stack", "list").GetStacks(); len(stacks) > 0 {
		t.Errorf("stacks: %v", stacks)
	}
	for _, id := range []string{id, queued, array} {
		c.ok("job", "remove", id, "--delete-results", "--yes")
		c.exits(2, "job", "show", id)
	}
	c.wantClean()
}

func TestAUsersOwnLoginReplacesTheTargets(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.ok("target", "update", "hpc", "--unset", "user", "--unset", "private-key")
	wantText(t, c.exits(1, "target", "check", "hpc").stderr, "belay target login")
	c.exits(2, "target", "login", "hpc", "--set", "user=x", "--set", "agent=true")
	c.ok("target", "login", "hpc", "--set", "user="+c.node.User, "--set", "private-key="+c.node.PrivateKey)
	c.deploy("flow", workflow("A | "+logs("A", "")))

	c.ok("deployment", "run", "flow", "--yes")
	c.ok("target", "logout", "hpc", "--yes")
	wantText(t, c.exits(1, "deployment", "run", "flow", "--yes").stderr, "no longer has the login")
	c.ok("target", "login", "hpc", "--set", "user="+c.node.User, "--set", "private-key="+c.node.PrivateKey)
	c.wantNoted("ran", "A")
	c.wantRemovable("flow")
}

func TestTheExampleRunsOnTheLocalShell(t *testing.T) {
	t.Parallel()
	wantText(t, start(t).exits(2, "target", "add", "here", "--kind", "shell").stderr, "--allow-local-exec")
	s, base := start(t, "--allow-local-exec"), t.TempDir()
	s.addTarget("here", "shell", map[string]string{"base-dir": base, "poll-interval": "100ms"})
	s.ok("app", "add", "pi", "-f", "../examples/jobs/pi.yaml")
	s.ok("deployment", "create", "pi", "--app", "pi", "--target", "here", "--yes")
	s.ok("deployment", "run", "pi", "--yes")
	wantText(t, read(t, s.outputs("pi")["Result"].(string)), "pi is about 3.14159265")
	s.ok("deployment", "destroy", "pi", "--delete-results", "--yes")
	if left, _ := os.ReadDir(base); len(left) > 0 {
		t.Errorf("the base folder still holds %v", left)
	}
}

func TestOnTheLoginNodeJobsSitBesideOtherResources(t *testing.T) {
	t.Parallel()
	slurm, base := services.NewSlurm(t, services.SlurmOptions{}), t.TempDir()
	s := startIn(t, t.TempDir(), []string{"SLURM_CONF=" + slurm.Conf}, "--allow-local-exec")
	s.addTarget("here", "slurm", map[string]string{"base-dir": base, "poll-interval": "100ms"})
	s.ok("app", "add", "mixed", "-f", template(t, workflow(
		"A | Script: sleep 1; echo $SLURM_JOB_PARTITION >a",
		"B Note | Script: cat a input >b",
	)+"  Note: {Type: Belay::Local::File, Properties: {Path: note, Content: !GetAtt A.Workspace}}\n"))
	wantText(t, s.exits(2, "deployment", "create", "mixed", "--app", "mixed", "--simulate", "--yes").stderr, "Belay::Local::File cannot be simulated")
	s.ok("deployment", "create", "mixed", "--app", "mixed", "--target", "here", "--yes")
	s.ok("deployment", "upload", "mixed", write(t, "input", "data"))
	s.ok("deployment", "run", "mixed", "--yes")
	if got := read(t, filepath.Join(read(t, s.local("note")), "b")); got != "main\ndata" {
		t.Errorf("b holds %q", got)
	}
	s.ok("deployment", "destroy", "mixed", "--delete-results", "--yes")
	s.wantFiles()
}
