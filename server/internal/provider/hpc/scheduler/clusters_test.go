package scheduler_test

import (
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/integration/services"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/provider/providertest"
)

func TestAJobIsFollowedOnTheClusterThatRunsIt(t *testing.T) {
	t.Parallel()
	home := services.NewSlurm(t, services.SlurmOptions{Accounting: true})
	other := home.AddCluster(t, "other")
	running := func(t *testing.T) bool { return other.Command(t, "squeue", "--noheader", "--states=running") != "" }

	t.Run("an older job of its number does not settle it", func(t *testing.T) {
		s := newSite(t, home)
		older := s.sbatch(t, "--wrap true")
		providertest.Eventually(t, "accounting", func() bool { return strings.Contains(home.Command(t, "sacct", "-j", older), "COMPLETED") })
		s.write(t, "far.sh", "#!/bin/sh\n#SBATCH --clusters=other\n"+untilReleased+"; exit 4")
		job := s.job("")
		job.ScriptFile = "far.sh"
		followed := s.start(t, job)
		s.await(t, "ran")
		time.Sleep(hasty.Timeouts.Missing + time.Second)
		if status := followed.reach(t, scheduler.Running); status.ID != older {
			t.Fatalf("the job is %s, so it does not share the number %s", status.ID, older)
		}
		s.touch(t, "release")
		if status := followed.reach(t, scheduler.Failed); status.Reason != "exit code 4" {
			t.Errorf("reason = %q", status.Reason)
		}
	})

	for name, sbatch := range map[string]string{
		"a cancel reaches it there, and spares its namesake": `SBATCH_CLUSTERS=other exec $real "$@"`,
		"also when the reply was lost":                       `$real --clusters=other "$@" >/dev/null; sleep 2; ` + timedOut,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, home)
			namesake := s.sbatch(t, "--partition=closed --wrap true")
			s.node.Intercept(t, "sbatch", sbatch)
			followed := s.start(t, s.job(untilReleased))
			s.await(t, "ran")
			followed.reach(t, scheduler.Running)
			close(followed.cancel)
			followed.reach(t, scheduler.Cancelled)
			if running(t) || home.Command(t, "squeue", "--noheader", "--format=%T", "--jobs="+namesake) != "PENDING\n" {
				t.Error("the wrong job was cancelled")
			}
		})
	}

	t.Run("in a federation the origin's revoked copy is no failure", func(t *testing.T) {
		home.Command(t, "scancel", "--partition=closed")
		home.Command(t, "sacctmgr", "--immediate", "add", "federation", "both", "clusters=test,other")
		providertest.Eventually(t, "the federation", func() bool {
			const joined = "PersistConnSend/Recv:Yes/Yes Synced:Yes"
			return strings.Contains(home.Command(t, "scontrol", "show", "federation"), joined) &&
				strings.Contains(other.Command(t, "scontrol", "show", "federation"), joined)
		})
		home.Command(t, "scontrol", "update", "PartitionName=main", "State=DOWN")
		s := newSite(t, home)
		finishing, cancelled := s.start(t, s.job(untilReleased)), s.start(t, s.job("sleep 100"))
		providertest.Eventually(t, "the sibling to take both", func() bool {
			return strings.Count(home.Command(t, "squeue", "--all", "--states=all", "--format=%T"), "REVOKED") == 2
		})
		s.await(t, "ran")
		time.Sleep(time.Second)
		finishing.reach(t, scheduler.Running)
		close(cancelled.cancel)
		cancelled.reach(t, scheduler.Cancelled)
		s.touch(t, "release")
		finishing.reach(t, scheduler.Succeeded)
		if running(t) {
			t.Error("a job runs on")
		}
	})
}
