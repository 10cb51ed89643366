package scheduler_test

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/platform/shell"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/provider/providertest"
)

// These tests run one script under plain sbatch and under Belay, and compare.

// onPlainPath is onSlurm with a workspace whose path a script need not quote.
func onPlainPath(t *testing.T) *site {
	s := onSlurm(t)
	s.workspace = filepath.Join(s.node.Home, "plain")
	if err := os.MkdirAll(s.job("").GroupFolder(), 0o700); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *site) write(t *testing.T, name, content string) {
	t.Helper()
	file := filepath.Join(s.workspace, name)
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// sbatch submits from the workspace as the user would, and returns the job's ID.
func (s *site) sbatch(t *testing.T, words string) string {
	t.Helper()
	printed, err := s.Exec(t.Context(), "cd "+shell.Quote(s.workspace)+" && sbatch --parsable "+words)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(printed)
}

// ending waits for a job to end, and returns how Slurm says that it did.
func (s *site) ending(t *testing.T, id string) (said string) {
	t.Helper()
	providertest.Eventually(t, "job "+id+" to end", func() bool {
		said = s.slurm.Command(t, "squeue", "--noheader", "--states=all", "--jobs="+id, "--Format=State:|,exit_code:")
		return !strings.Contains(said, "ING|")
	})
	return said
}

// inquisitive writes all that it can learn of itself to the file "seen.ID". What
// differs between any two jobs is left out.
const inquisitive = `
#SBATCH --job-name=mine --output=%x.out --error=%x.err
#PBS -q spare
job=$(scontrol show job "$SLURM_JOB_ID")
field() { printf '%s\n' "$job" | sed -n "s/^ *$1=\([^ ]*\).*/\1/p"; }
{
  echo "name $0" | sed 's/job[0-9]*/jobN/'
  printf 'argument [%s]\n' "$@"
  echo "text $(cksum <"$0") on line $LINENO with options $-"
  echo "process $(cat /proc/$$/comm), child of $(cat /proc/$PPID/comm), with $(tr '\0' ' ' </proc/$$/cmdline | sed 's/job[0-9]*/jobN/')"
  echo "is the task: $(($$ == SLURM_TASK_PID)), leads its group: $(($$ == $(cut -d' ' -f5 /proc/$$/stat)))"
  grep '^SigIgn' /proc/$$/status; grep '^Sig[BI]' /proc/self/status
  echo "umask $(umask), folder $PWD, input $(readlink /proc/$$/fd/0), descriptors" $(ls /proc/self/fd)
  echo "traps $(trap)"; ulimit -a
  echo "command $(realpath "$(field Command)") is $(cksum <"$(field Command)")"
  echo "beside it $(cat "$(dirname "$(field Command)")/neighbour") in $(cd "$(dirname "$(field Command)")/.." && pwd)"
  for name in StdIn StdOut StdErr WorkDir Partition Requeue Comment; do echo "$name $(field $name)"; done
  env | grep -Ev '^(BELAY_(JOB|TASK|TASK_COUNT)|SLURM_(JOB_?ID|TASK_PID|JOB_(START|END)_TIME)|OLDPWD|_)=' | sort
} >"seen.$SLURM_JOB_ID" 2>&1
scontrol write batch_script "$SLURM_JOB_ID" "stored.$SLURM_JOB_ID"
`

func TestAScriptLearnsOfItselfWhatItWouldUnderSbatch(t *testing.T) {
	s := onPlainPath(t)
	const arguments = `one "two  words" '' "it's" '$x\' "a
b
"`
	s.write(t, "project/bin/neighbour", "found")
	for _, first := range []string{"#!/bin/bash", "#!/bin/sh -e", "#!/usr/bin/env bash"} {
		s.write(t, "project/bin/solve.sh", first+inquisitive)
		plain := s.sbatch(t, "project/bin/solve.sh "+arguments)
		s.ending(t, plain)
		job := s.job("")
		job.ScriptFile = "project/bin/solve.sh"
		job.Arguments = arguments
		ours := s.start(t, job).reach(t, scheduler.Succeeded).ID

		want := s.read("seen." + plain)
		if !strings.Contains(want, "beside it found") || !strings.Contains(want, "is the task: 1") || !strings.Contains(want, "Partition spare") {
			t.Fatalf("under plain sbatch it saw:\n%s", want)
		}
		if diff := cmp.Diff(want, s.read("seen."+ours)); diff != "" {
			t.Errorf("%s (-sbatch +Belay):\n%s", first, diff)
		}
		head, commands, _ := strings.Cut(s.read("stored."+plain), "job=")
		if stored := s.read("stored." + ours); !strings.Contains(stored, head) || !strings.HasSuffix(stored, commands) {
			t.Errorf("Slurm holds another script:\n%s", stored)
		}
	}
}

func TestAScriptWithNoFileFindsItselfInItsWorkspace(t *testing.T) {
	s := onPlainPath(t)
	s.write(t, "neighbour", "found")
	s.start(t, s.job(`#!/bin/sh
command=$(scontrol show job "$SLURM_JOB_ID" | awk -F= '/Command=/ { print $2 }')
cmp "$command" "$0" && cd "$(dirname "$command")" && cp neighbour result`)).reach(t, scheduler.Succeeded)
	s.want(t, "result", "found")

	var files []string
	receive := func(file scheduler.File, _ io.Reader) error { files = append(files, file.Path); return nil }
	err := s.Download(t.Context(), s.workspace, []string{"."}, receive, func(string) error { return nil })
	if diff := cmp.Diff([]string{"neighbour", "result"}, files); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestAScriptGetsEachSignalOnce(t *testing.T) {
	s := onPlainPath(t)
	// The script waits in a builtin, so that a signal to its group finds no child to end.
	const counting = `#!/bin/bash
mkfifo "idle.$1"; exec 3<>"idle.$1"
for signal in "${@:2}"; do trap "echo $signal >>got.$1" "$signal"; done
echo $$ >"ready.$1"
until [ -e release ]; do read -t 0.05 -u 3; done; exit 0`
	var signals []string
	for number := 1; number <= 31; number++ {
		// KILL and STOP cannot be caught, and bash uses CHLD and ALRM for itself.
		if !slices.Contains([]syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGCHLD, syscall.SIGALRM}, syscall.Signal(number)) {
			signals = append(signals, strconv.Itoa(number))
		}
	}
	signals = append(signals, "34", "50")
	s.write(t, "count.sh", counting)
	job := s.job(counting)
	job.Arguments = "ours " + strings.Join(signals, " ")
	followed := s.start(t, job)
	ids := map[string]string{"plain": s.sbatch(t, "count.sh plain "+strings.Join(signals, " ")), "ours": followed.reach(t, scheduler.Running).ID}

	for _, name := range []string{"plain", "ours"} {
		s.await(t, "ready."+name)
		want := ""
		for _, scope := range []string{"--batch", "--full"} {
			for _, signal := range signals {
				s.slurm.Command(t, "scancel", scope, "--signal="+signal, ids[name])
				want += signal + "\n"
				providertest.Eventually(t, name+" to get signal "+signal, func() bool { return len(s.read("got."+name)) >= len(want) })
			}
		}
		s.want(t, "got."+name, want)

		stat := "/proc/" + strings.TrimSpace(s.read("ready."+name)) + "/stat"
		s.slurm.Command(t, "scancel", "--batch", "--signal=STOP", ids[name])
		providertest.Eventually(t, name+" to stop", func() bool { line, _ := os.ReadFile(stat); return strings.Contains(string(line), ") T ") })
		s.slurm.Command(t, "scancel", "--batch", "--signal=CONT", ids[name])
	}
	s.touch(t, "release")
	followed.reach(t, scheduler.Succeeded)
}

func TestAScriptCheckpointsOnTheSignalThatItAskedFor(t *testing.T) {
	s := onPlainPath(t)
	job := s.job(`#!/bin/bash
#SBATCH --time=30
#SBATCH --signal=B:URG@120
trap 'echo saved >"$1/checkpoint"; kill $!; exit 0' URG
sleep 15 &
echo "$SLURM_JOB_ID" >"$1/started"
wait
exit 3`)
	job.Arguments = s.workspace
	followed := s.start(t, job)
	s.await(t, "started")
	s.slurm.Command(t, "scancel", "--batch", "--signal=URG", strings.TrimSpace(s.read("started")))
	followed.reach(t, scheduler.Succeeded)
	s.want(t, "checkpoint", "saved\n")
}

func TestSlurmSeesAScriptEndAsItDid(t *testing.T) {
	s := onPlainPath(t)
	for script, reason := range map[string]string{
		"#!/bin/sh\nkill -s SEGV $$":     "exit code 139",
		"#!/bin/sh\nkill -s USR1 0":      "exit code 138",
		"#!/bin/sh\nexit 139":            "exit code 139",
		"#!/bin/sh\nexec sh -c 'exit 5'": "exit code 5",
		"#!/usr/bin/perl -w\nexit 6;":    "exit code 6",
	} {
		s.write(t, "end.sh", script)
		plain := s.sbatch(t, "end.sh")
		status := s.start(t, s.job(script)).reach(t, scheduler.Failed)
		if want, got := s.ending(t, plain), s.ending(t, status.ID); got != want || status.Reason != reason {
			t.Errorf("%q ended as %q (%s), and under plain sbatch as %q", script, got, status.Reason, want)
		}
	}
}

func TestAScriptCanSubmitItselfAgain(t *testing.T) {
	s := onPlainPath(t)
	const chain = `#!/bin/bash
[ "$1" = first ] || { until [ -e release ]; do sleep 0.05; done; echo ran >"$1"; exit; }
sbatch "$0" by-name
sbatch "$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\([^ ]*\).*/\1/p')" by-command
scontrol write batch_script "$SLURM_JOB_ID" - | cat >stored && sbatch stored by-copy
sleep 1`
	s.write(t, "chain.sh", chain)
	inline, file := s.job(chain), s.job("")
	inline.Arguments = "first"
	file.ScriptFile = "chain.sh first"
	for _, job := range []scheduler.Job{inline, file} {
		s.start(t, job).reach(t, scheduler.Succeeded)
		s.touch(t, "release")
		for _, name := range []string{"by-name", "by-command", "by-copy", "release"} {
			if name != "release" {
				s.await(t, name)
			}
			if err := os.Remove(filepath.Join(s.workspace, name)); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestAScriptCanRequeueItself(t *testing.T) {
	s := onPlainPath(t)
	s.write(t, "again.sh", `#!/bin/bash
echo "start ${SLURM_RESTART_COUNT:-0} with $1"
[ -n "$SLURM_RESTART_COUNT" ] || { scontrol requeuehold "$SLURM_JOB_ID"; sleep 60; }`)
	job := s.job("")
	job.ScriptFile = "again.sh input"
	followed := s.start(t, job)
	providertest.Eventually(t, "the requeue", func() bool { return strings.Contains(followed.last().Reason, "held") })
	time.Sleep(2 * time.Second) // the node refuses a launch in the second that it ended the last
	s.slurm.Command(t, "scontrol", "release", followed.last().ID)
	s.slurm.Command(t, "scontrol", "update", "JobId="+followed.last().ID, "StartTime=now")
	followed.reach(t, scheduler.Succeeded)
	if log := s.log(t, job, scheduler.Output{}); !strings.HasPrefix(log, "start 0 with input\n") || !strings.HasSuffix(log, "start 1 with input\n") {
		t.Errorf("log = %q", log)
	}
}

func TestAScriptFilesOwnArrayHasALogForEachTask(t *testing.T) {
	s := onSlurm(t)
	s.write(t, "array.sh", "#!/bin/sh\n#SBATCH --array=1-2\necho task $SLURM_ARRAY_TASK_ID\n")
	job := s.job("")
	job.ScriptFile = "array.sh"
	s.start(t, job).reach(t, scheduler.Succeeded)
	if got := s.log(t, job, scheduler.Output{Task: new(2)}); got != "task 2\n" {
		t.Errorf("log = %q", got)
	}

	s.write(t, "wait.sh", "#!/bin/sh\n#SBATCH --wait-all-nodes=1 --test-only\ntrue\n")
	job = s.job("")
	job.ScriptFile = "wait.sh"
	if status := s.start(t, job).reach(t, scheduler.Failed); !strings.Contains(status.Reason, "--test-only") {
		t.Errorf("reason = %q", status.Reason)
	}
}
