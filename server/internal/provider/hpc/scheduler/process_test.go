package scheduler_test

import (
	"os"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/provider/providertest"
)

// spawn leaves children that note their IDs: one in the script's process group,
// one there with no environment, and one that has left it and ignores TERM.
const spawn = `sh -c 'echo $$ >near; exec sleep 120' &
env -i sh -c 'echo $$ >bare; exec sleep 120' &
setsid sh -c 'trap "" TERM; echo $$ >far; exec sleep 120' &
until [ -s near ] && [ -s bare ] && [ -s far ]; do sleep 0.05; done
`

var spawned = []string{"near", "bare", "far"}

// alive counts the children of spawn that are running.
func (s *site) alive(t *testing.T) (count int) {
	t.Helper()
	for _, name := range spawned {
		s.await(t, name)
		if stat, err := os.ReadFile("/proc/" + strings.TrimSpace(s.read(name)) + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
			count++
		}
	}
	return count
}

func (s *site) wantAlive(t *testing.T, want int) {
	t.Helper()
	if got := s.alive(t); got != want {
		t.Fatalf("%d children are alive, want %d", got, want)
	}
}

func (s *site) stopAll(t *testing.T) {
	t.Helper()
	providertest.Eventually(t, "all to stop", func() bool {
		live, err := s.Stop(t.Context(), scheduler.Selection{Workspace: s.workspace, Group: s.group, Prefix: "job-"})
		return live == 0 && err == nil
	})
}

func TestACancelEndsTheCommandsBeforeSubmission(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		job := s.job("echo ran >ran")
		job.BeforeSubmit = spawn + "wait"
		followed := s.start(t, job)
		s.wantAlive(t, len(spawned))
		close(followed.cancel)
		followed.reach(t, scheduler.Cancelled)
		s.wantAlive(t, 0)
		s.want(t, "ran", "")
	})
}

func TestStopEndsTheCommandsAroundASubmission(t *testing.T) {
	t.Parallel()
	for name, job := range map[string]scheduler.Job{
		"before it":                {BeforeSubmit: spawn + "wait"},
		"after it":                 {AfterSubmit: spawn + "wait"},
		"that they have left over": {BeforeSubmit: spawn},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, nil)
			job.Ref, job.Script = s.job("").Ref, "true"
			if followed := s.start(t, job); name != "before it" {
				followed.reach(t, scheduler.Succeeded)
			}
			s.wantAlive(t, len(spawned))
			s.stopAll(t)
			s.wantAlive(t, 0)
		})
	}
}

func TestAShellJobsChildrenEndWithIt(t *testing.T) {
	t.Parallel()
	for _, end := range []scheduler.State{scheduler.Succeeded, scheduler.Cancelled} {
		t.Run(string(end), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, nil)
			job := s.start(t, s.job(spawn+untilReleased))
			if s.wantAlive(t, len(spawned)); end == scheduler.Cancelled {
				close(job.cancel)
			} else {
				s.touch(t, "release")
			}
			job.reach(t, end)
			s.wantAlive(t, 0)
		})
	}
}

func TestAJobCanBeInterrupted(t *testing.T) {
	const interrupt = `sh -c 'trap "echo INT" INT; trap "echo QUIT" QUIT; kill -s INT $$; kill -s QUIT $$' >>`
	onBoth(t, func(t *testing.T, s *site) {
		job := s.job(interrupt + "job")
		job.BeforeSubmit = interrupt + "before"
		s.start(t, job).reach(t, scheduler.Succeeded)
		s.want(t, "job", "INT\nQUIT\n")
		s.want(t, "before", "INT\nQUIT\n")

		s.node.Intercept(t, "env", `case $1 in --default-signal*) exit 125; esac; exec $real "$@"`) // as before coreutils 8.31
		s.start(t, s.job(interrupt+"old")).reach(t, scheduler.Succeeded)
		s.want(t, "old", "INT\nQUIT\n")
	})
}
