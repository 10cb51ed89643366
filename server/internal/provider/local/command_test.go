package local_test

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/local"
	"github.com/belay-run/belay/server/internal/provider/providertest"
	"github.com/belay-run/belay/server/internal/template/value"
)

// pidIn waits for a script to write a process ID to a file.
func (d disk) pidIn(t *testing.T, name string) (pid int) {
	t.Helper()
	providertest.Eventually(t, name, func() bool {
		content, _ := os.ReadFile(d.path(name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(content)))
		return pid > 0
	})
	return pid
}

// alive does not count zombies, which a container's first process may not reap.
func alive(t *testing.T, pid int) bool {
	state, err := exec.CommandContext(t.Context(), "ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	if errors.Is(err, exec.ErrNotFound) {
		t.Fatal(err)
	}
	return err == nil && !strings.Contains(string(state), "Z")
}

func wantPhase(t *testing.T, r *providertest.Resource, phase provider.Phase, reason string) provider.State {
	t.Helper()
	state, err := r.Await(t)
	if err != nil || state.Phase != phase || !strings.Contains(state.Reason, reason) {
		t.Fatalf("got phase %d, %q, error %v; want phase %d with %q", state.Phase, state.Reason, err, phase, reason)
	}
	return state
}

func TestCommandsNeedTheFlag(t *testing.T) {
	d := newDisk(t)
	r := d.Create(t, command, props{"Create": ":", "Delete": "touch deleted"})
	strict := providertest.NewStack(t, local.New(d.root, false), nil)
	if _, problems := strict.Type(t, command).Prepare(r.Properties); len(problems) != 1 || !strings.Contains(problems[0].Message, "--allow-local-exec") {
		t.Errorf("got %v, want a refusal that names the flag", problems)
	}
	r.Handler = strict.Connection.Handler(command)
	r.Intend(provider.Delete)
	wantError(t, r.Call(t), provider.Permanent, "--allow-local-exec")
	d.want(t, map[string]string{})
}

func TestAScriptGetsOnlyItsOwnEnvironment(t *testing.T) {
	t.Setenv("BELAY_DATABASE_URL", "of the server")
	d := openDisk(t, t.TempDir())
	printed := d.Create(t, command, props{"Create": "env", "Environment": props{"GIVEN": "a 'b' $(c)"}}).Complete(t).Attributes["Stdout"]
	if text := printed.Text(); !strings.Contains(text, "GIVEN=a 'b' $(c)") || strings.Contains(strings.ToLower(text), "belay_") || printed.IsSensitive() {
		t.Errorf("the environment is %s", printed)
	}
}

func TestAFailureGivesTheExitCodeAndTheEndOfStderr(t *testing.T) {
	d := newDisk(t)
	r := d.Declare(t, command, props{"Create": "echo first >&2; seq 2000 >&2; echo disk full >&2; exit 7", "Delete": "touch deleted"})
	r.Start(t)
	reason := wantPhase(t, r, provider.Failed, "the Create script failed with exit code 7").Reason
	if !strings.HasSuffix(reason, "2000\ndisk full") || strings.Contains(reason, "first") {
		t.Errorf("the reason is %q", reason)
	}

	r.IntendUpdate(t, nil)
	r.Start(t)
	wantPhase(t, r, provider.Failed, "exit code 7")
	r.Delete(t)
	d.want(t, map[string]string{"deleted": ""})
}

func TestAFailedDeleteRunsAgainOnlyAsANewStep(t *testing.T) {
	d := newDisk(t)
	r := d.Create(t, command, props{"Create": ":", "Delete": "echo try >>log; test -e allowed"})
	r.Intend(provider.Delete)
	for range 2 {
		r.Start(t)
		wantPhase(t, r, provider.DeleteFailed, "the Delete script failed with exit code 1")
	}
	must(t, os.WriteFile(d.path("allowed"), nil, 0o644))
	r.Delete(t)
	d.want(t, map[string]string{"allowed": "", "log": "try\ntry\n"})
}

func TestUpdateRunsOnlyForChangedProperties(t *testing.T) {
	d := newDisk(t)
	version := func(n int) props {
		return props{"Create": "echo made", "Update": "echo $N | tee -a log", "Environment": props{"N": n}}
	}
	r := d.Create(t, command, version(1))
	if got := r.Update(t, version(1)).Attributes["Stdout"].Text(); got != "made" {
		t.Errorf("Stdout = %q, want the create's", got)
	}
	if got := r.Update(t, version(2)).Attributes["Stdout"].Text(); got != "2" {
		t.Errorf("Stdout = %q, want the update's", got)
	}
	d.want(t, map[string]string{"log": "2\n"})
}

func TestAFailedUpdateRollsBackToNoUpdateScript(t *testing.T) {
	r := newDisk(t).Create(t, command, props{"Create": "echo made"})
	r.IntendUpdate(t, props{"Create": "echo made", "Update": "echo broken; exit 3"})
	r.Start(t)
	wantPhase(t, r, provider.Failed, "the Update script failed with exit code 3")
	if got := r.Update(t, props{"Create": "echo made"}).Attributes["Stdout"].Text(); got != "made" {
		t.Errorf("Stdout = %q, want the create's", got)
	}
}

func TestRacingServersRunAScriptOnce(t *testing.T) {
	d := newDisk(t)
	r := d.Declare(t, command, props{"Create": "echo create >>log", "Delete": "echo delete >>log"})
	race := func() {
		var servers sync.WaitGroup
		for range 8 {
			rival := *r
			rival.Handler = openDisk(t, d.root).Connection.Handler(command)
			servers.Go(func() {
				// A delete that comes after the script has ended finds nothing, which is success.
				if err := rival.Call(t); err != nil && (rival.Action != provider.Delete || !provider.NotFound.Is(err)) {
					t.Error(err)
				}
			})
		}
		servers.Wait()
		r.Start(t)
		r.Complete(t)
	}
	race()
	r.Intend(provider.Delete)
	race()
	d.want(t, map[string]string{"log": "create\ndelete\n"})
}

func TestAScriptThatDiedWithNoExitRecordIsNotRunAgain(t *testing.T) {
	d := newDisk(t)
	r := d.Declare(t, command, props{"Create": "echo ran >>log; echo $PPID >group; sleep 60"})
	r.Start(t)
	must(t, syscall.Kill(-d.pidIn(t, "group"), syscall.SIGKILL))
	wantPhase(t, r, provider.Failed, "before it left an exit record")
	r.Start(t)
	wantPhase(t, r, provider.Failed, "before it left an exit record")
	if log := d.walk(t, false)["log"]; log != "ran\n" {
		t.Errorf("the log is %q, want one run", log)
	}
}

func TestTheNextActionEndsARunningScript(t *testing.T) {
	for rule, script := range map[string]string{
		"with its children":         "sleep 60 & echo $! >child; wait",
		"though it ignores SIGTERM": "trap '' TERM; sleep 60 & echo $! >child; wait",
		"though a child ignores it": `sh -c 'trap "" TERM; echo $$ >child; exec sleep 60' & wait`,
	} {
		for _, action := range []provider.Action{provider.Update, provider.Delete} {
			t.Run(string(action)+" "+rule, func(t *testing.T) {
				d := newDisk(t)
				r := d.Declare(t, command, props{"Create": script})
				r.Start(t)
				child := d.pidIn(t, "child")
				if state, _ := r.Read(t); state.Phase != provider.Pending || !alive(t, child) {
					t.Fatal("the script is not running")
				}
				if action == provider.Update {
					r.Update(t, props{"Create": script, "Update": ":"})
				} else {
					r.Delete(t)
				}
				providertest.Eventually(t, "the child to end", func() bool { return !alive(t, child) })
			})
		}
	}
}

func TestWhatAFinishedScriptStartedIsLeftRunning(t *testing.T) {
	d := newDisk(t)
	r := d.Create(t, command, props{"Create": "sleep 60 & echo $! >daemon"})
	daemon := d.pidIn(t, "daemon")
	r.Delete(t)
	if !alive(t, daemon) {
		t.Fatal("a process group that we could not prove ours was signalled")
	}
	must(t, syscall.Kill(daemon, syscall.SIGKILL))
}

func TestSecretsStayOffDiskAndCommandLines(t *testing.T) {
	d := newDisk(t)
	const canary = "canary-5f2c"
	secret := value.String(canary).Sensitive()
	script := `ps -ww -o args= -p $$ -p $PPID >commands; echo "$KEY"`
	r := d.Create(t, command, props{"Create": script, "Environment": props{"KEY": secret}})
	if got := r.Complete(t).Attributes["Stdout"]; !got.Identical(secret) {
		t.Errorf("Stdout = %q, sensitive %t; want the secret", got.Text(), got.IsSensitive())
	}

	r.IntendUpdate(t, props{"Create": script, "Update": value.String("echo no '" + canary + "' >&2; false").Sensitive()})
	r.Start(t)
	wantPhase(t, r, provider.Failed, "exit code 1: no ****")
	files := d.walk(t, true)
	if !strings.Contains(files["commands"], "belay-command") {
		t.Fatalf("the command lines were not captured: %q", files["commands"])
	}
	for name, content := range files {
		if strings.Contains(content, canary) {
			t.Errorf("%s holds the secret", name)
		}
	}
}
