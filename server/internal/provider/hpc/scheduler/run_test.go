package scheduler_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/provider/providertest"
)

func TestAJobReportsHowItEnded(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		const hostile = "a'b\"; $(touch injected) `touch injected` \\ %s\nline"
		good, bad := s.job(`printf %s "$TEXT" >text; printf '[%s]' "$@" "$FROM_SETUP"; echo err >&2`), s.job("#!/bin/sh\nexit 7")
		good.Name, good.Environment = "x; touch injected $(touch injected)", map[string]string{"TEXT": hostile}
		good.Arguments, good.Setup = `one "two words"`, "export FROM_SETUP=set"
		first, second := s.start(t, good), s.start(t, bad)

		if status := first.reach(t, scheduler.Succeeded); status.ID == "" || *status.ExitCode != 0 || status.StartedAt.IsZero() || status.EndedAt.IsZero() {
			t.Errorf("status = %+v", status)
		}
		if status := second.reach(t, scheduler.Failed); *status.ExitCode != 7 || status.Reason != "exit code 7" || status.Blameless {
			t.Errorf("status = %+v", status)
		}
		s.want(t, "text", hostile)
		if _, err := os.Stat(filepath.Join(s.workspace, "injected")); err == nil {
			t.Error("text reached a shell")
		}
		if got := s.log(t, good, scheduler.Output{}); got != "[one][two words][set]err\n" {
			t.Errorf("log = %q", got)
		}
	})
}

func TestAHeterogeneousScriptFileIsNotSubmitted(t *testing.T) {
	s := onSlurm(t)
	submit := func(name, directives string) *running {
		if err := os.WriteFile(filepath.Join(s.workspace, name), []byte("#!/bin/sh\n"+directives+"\ntrue\n#SBATCH hetjob\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		job := s.job("")
		job.ScriptFile = name
		return s.start(t, job)
	}
	for _, word := range []string{"hetjob", "PackJob"} {
		if status := submit(word, "#SBATCH -n 1\n#SBATCH "+word+"\n#SBATCH -n 1").reach(t, scheduler.Failed); !strings.Contains(status.Reason, "heterogeneous") {
			t.Errorf("reason = %q", status.Reason)
		}
	}
	if queued := s.queue(t, "%i"); len(queued) > 0 {
		t.Errorf("Slurm has the jobs %v", queued)
	}
	submit("plain", `#SBATCH --comment="no hetjob here" # hetjob`).reach(t, scheduler.Succeeded)
}

func TestAnArrayReportsEachTask(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		job := s.job(`echo "$BELAY_TASK of $BELAY_TASK_COUNT"; [ "$SLURM_ARRAY_TASK_ID" != 3 ]`)
		job.Array = "1-7:2%2"
		status := s.start(t, job).reach(t, scheduler.Failed)
		got := map[int]scheduler.State{}
		for _, task := range status.Tasks {
			got[task.Index] = task.State
		}
		if diff := cmp.Diff(map[int]scheduler.State{1: "SUCCEEDED", 3: "FAILED", 5: "SUCCEEDED", 7: "SUCCEEDED"}, got); diff != "" {
			t.Error(diff)
		}
		if status.Reason != "1 of 4 tasks failed; task 3: exit code 1" {
			t.Errorf("reason = %q", status.Reason)
		}
		if got := s.log(t, job, scheduler.Output{Task: new(5)}); got != "5 of 4\n" {
			t.Errorf("log = %q", got)
		}
	})
}

func TestCancelEndsEvenAJobThatExitsWell(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		polite := s.start(t, s.job("trap 'exit 0' TERM; echo $$ >polite; while :; do sleep 0.1; done"))
		stubborn := s.start(t, s.job("trap '' TERM; echo $$ >stubborn; while :; do sleep 0.1; done"))
		bystander := s.start(t, s.job(untilReleased))
		for name, job := range map[string]*running{"polite": polite, "stubborn": stubborn} {
			s.await(t, name)
			close(job.cancel)
			job.reach(t, scheduler.Cancelled)
			providertest.Eventually(t, "the process to be gone", func() bool {
				line, _ := os.ReadFile("/proc/" + strings.TrimSpace(s.read(name)) + "/cmdline")
				return len(line) == 0
			})
		}
		s.touch(t, "release")
		bystander.reach(t, scheduler.Succeeded)
	})
}

func TestAJobOutlivesItsFollowerAndAnOutage(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		job := s.job(untilReleased)
		first := s.start(t, job)
		first.reach(t, scheduler.Running)
		first.leave()
		<-first.ended

		// As after a crash before anything but the intent was recorded.
		s.restart(t)
		second := s.follow(t, job, scheduler.Status{Progress: scheduler.Progress{State: scheduler.Submitting}})
		second.reach(t, scheduler.Running)
		s.node.SetDown(true)
		second.reach(t, scheduler.Unknown)
		s.touch(t, "release")
		s.node.SetDown(false)
		second.reach(t, scheduler.Succeeded)
		s.want(t, "ran", "ran\n")
	})
}

func TestStopFindsJobsWhoseWorkspaceIsGone(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		job := s.start(t, s.job(untilReleased))
		s.await(t, "ran")
		job.leave()
		if err := os.RemoveAll(s.workspace); err != nil {
			t.Fatal(err)
		}
		selection := scheduler.Selection{Workspace: s.workspace, Group: s.group, Prefix: "job-"}
		if live, err := s.Stop(t.Context(), selection); live != 1 || err != nil {
			t.Fatalf("Stop = %d, %v; want the one job", live, err)
		}
		providertest.Eventually(t, "the job to end", func() bool {
			live, err := s.Stop(t.Context(), selection)
			return live == 0 && err == nil
		})
		if status := s.start(t, s.job("true")).reach(t, scheduler.Failed); !strings.Contains(status.Reason, "its workspace cannot be used") {
			t.Errorf("reason = %q", status.Reason)
		}
	})
}

func TestTheShellKeepsATimeLimit(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	slow, quick := s.job("sleep 60"), s.job("true")
	slow.Time, quick.Time = "0:01", "10"
	if status := s.start(t, slow).reach(t, scheduler.Failed); status.Reason != "it reached its time limit" {
		t.Errorf("reason = %q", status.Reason)
	}
	s.start(t, quick).reach(t, scheduler.Succeeded)
}

func TestDirectivesAreHonouredAndPropertiesWin(t *testing.T) {
	s := onSlurm(t)
	job := s.job(`#!/bin/bash
# a comment
#SBATCH --job-name=mine --comment="two words" -p closed
#SBATCH -o %x.out -e %x.err --signal=B:USR1@1

trap 'echo warned; exit' USR1
#SBATCH --ntasks=5
echo "$SLURM_JOB_NAME $SLURM_JOB_PARTITION ${SLURM_NTASKS:-1}"; echo oops >&2; echo ran >ran
while :; do sleep 0.05; done`)
	job.Partition = "spare"
	// Slurm takes a % in the folder's own name for a pattern too.
	s.workspace = filepath.Join(s.node.Home, "plain")
	job.Workspace = s.workspace
	if err := os.MkdirAll(job.GroupFolder(), 0o700); err != nil {
		t.Fatal(err)
	}
	followed := s.start(t, job)
	s.await(t, "ran")
	s.slurm.Command(t, "scancel", "--batch", "--signal=USR1", followed.reach(t, scheduler.Running).ID)
	followed.reach(t, scheduler.Succeeded)
	s.want(t, "mine.out", "mine spare 1\nwarned\n")
	if out, err := s.log(t, job, scheduler.Output{}), s.log(t, job, scheduler.Output{Stderr: true}); out != s.read("mine.out") || err != "oops\n" {
		t.Errorf("logs = %q, %q", out, err)
	}
}

func TestAFileOnTheClusterIsSubmittedBetweenItsCommands(t *testing.T) {
	s := onSlurm(t)
	job := s.job("")
	job.BeforeSubmit = `printf '#!/bin/sh\n#SBATCH -p spare\necho "$1 $LOADED $SLURM_JOB_PARTITION" >result\n' >made.script; export LOADED=yes`
	job.ScriptFile, job.AfterSubmit = "made.script $LOADED", "echo done >after"
	s.start(t, job).reach(t, scheduler.Succeeded)
	s.want(t, "result", "yes yes spare\n")
	s.await(t, "after")

	missing := s.job("")
	missing.ScriptFile = "absent.script"
	if status := s.start(t, missing).reach(t, scheduler.Failed); !strings.Contains(status.Reason, "absent.script: No such file") {
		t.Errorf("reason = %q", status.Reason)
	}
}

func TestCheckListsPartitionsOrSaysWhatIsWrong(t *testing.T) {
	s := onSlurm(t)
	report, err := s.Check(t.Context(), "~/a/b")
	want := []scheduler.Partition{{"closed", false, "down", "infinite", 1}, {"main", true, "up", "infinite", 1}, {"spare", false, "up", "1:00:00", 1}}
	if diff := cmp.Diff(want, report.Partitions); err != nil || diff != "" || report.BaseDir != s.node.Home+"/a/b" || report.Accounting {
		t.Errorf("Check = %+v, %v\n%s", report, err, diff)
	}
	s.touch(t, "file")
	for baseDir, want := range map[string]string{"$NOT_SET/x": "NOT_SET", filepath.Join(s.workspace, "file", "x"): "is not a folder that"} {
		if _, err := s.Check(t.Context(), baseDir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Check(%q) = %v, want %q", baseDir, err, want)
		}
	}
}

func TestFilesStayInsideTheWorkspace(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil, "MaxSessions 1")
	big := strings.Repeat("\x00\xff data", 200_000)
	if err := s.Upload(t.Context(), s.workspace, scheduler.File{Path: "in/big file", Mode: 0o750}, strings.NewReader(big)); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(s.node.Home, filepath.Join(s.workspace, "link")); err != nil {
		t.Fatal(err)
	}
	var got []string
	err := s.Download(t.Context(), s.workspace, []string{"."}, func(file scheduler.File, content io.Reader) error {
		all, err := io.ReadAll(content)
		if got = append(got, file.Path+" "+file.Mode.String()); string(all) != big {
			t.Error("the content changed")
		}
		return err
	}, func(path string) error { got = append(got, "skipped "+path); return nil })
	if diff := cmp.Diff([]string{"in/big file -rwxr-x---", "skipped link"}, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for _, name := range []string{"../out", "/out", ".belay/mark", "link/out"} {
		if err := s.Upload(t.Context(), s.workspace, scheduler.File{Path: name, Mode: 0o644}, strings.NewReader("x")); err == nil {
			t.Errorf("%s was written", name)
		}
	}
}
