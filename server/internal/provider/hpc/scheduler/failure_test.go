package scheduler_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/integration/services"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/provider/providertest"
)

const timedOut = `echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2; exit 1`

func TestASubmitThatTimesOutIsFoundByItsToken(t *testing.T) {
	s := onSlurm(t)
	s.node.Intercept(t, "sbatch", `echo try >>tries; $real "$@" >/dev/null; `+timedOut)
	job := s.start(t, s.job(untilReleased))
	job.reach(t, scheduler.Running)
	time.Sleep(hasty.Timeouts.Submission + time.Second)
	close(job.cancel)
	job.reach(t, scheduler.Cancelled)
	s.want(t, "tries", "try\n")
	s.want(t, "ran", "ran\n")
	if diff := cmp.Diff([]string{"CANCELLED"}, s.queue(t, "%T")); diff != "" {
		t.Error(diff)
	}
}

// lateSbatch times out the first time, and its job appears once "appear" does.
const lateSbatch = `echo try >>tries
[ -e late ] && exec $real "$@"
: >late
{ until [ -e appear ]; do sleep 0.05; done; $real "$@"; } >/dev/null 2>&1 &
` + timedOut

func TestAJobThatAppearsLateRunsOnce(t *testing.T) {
	for name, tries := range map[string]string{"in time": "try\n", "after the second try": "try\ntry\n"} {
		t.Run(name, func(t *testing.T) {
			s := onSlurm(t)
			s.node.Intercept(t, "sbatch", lateSbatch)
			job := s.start(t, s.job(untilReleased))
			providertest.Eventually(t, "the time-out", func() bool { return strings.Contains(job.last().Reason, "Socket timed out") })
			if tries != "try\n" {
				s.await(t, "ran")
			}
			s.touch(t, "appear")
			providertest.Eventually(t, "the late job", func() bool { return len(s.queue(t, "%i")) == strings.Count(tries, "\n") })
			providertest.Eventually(t, "one copy", func() bool { return strings.Count(s.slurm.Command(t, "squeue", "-h"), "\n") == 1 })
			s.touch(t, "release")
			job.reach(t, scheduler.Succeeded)
			s.want(t, "tries", tries)
			s.want(t, "ran", "ran\n")
		})
	}
}

func TestAJobThatAppearsAfterItsCancelRunsNothing(t *testing.T) {
	s := onSlurm(t)
	s.node.Intercept(t, "sbatch", lateSbatch)
	job := s.start(t, s.job("echo ran >ran"))
	s.await(t, "tries")
	close(job.cancel)
	job.reach(t, scheduler.Cancelled)
	s.touch(t, "appear")
	providertest.Eventually(t, "the late job to end", func() bool { return cmp.Equal(s.queue(t, "%T"), []string{"FAILED"}) })
	s.want(t, "ran", "")
}

func TestABannerNeverSuppliesTheID(t *testing.T) {
	s := onSlurm(t)
	other := strings.TrimSpace(s.slurm.Command(t, "sbatch", "--parsable", "-J", "test", "-p", "closed", "--wrap", "true"))
	if err := os.WriteFile(filepath.Join(s.node.Home, "banner"), []byte(other+"\nSubmitted batch job "+other+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	for _, sbatch := range []string{
		`cat ~/banner; cat ~/banner >&2; echo "$($real "$@");test"; cat ~/banner; cat ~/banner >&2`,
		`$real "$@" >/dev/null; head -1 ~/banner`,
	} {
		s.node.Intercept(t, "sbatch", sbatch)
		job := s.start(t, s.job("sleep 60"))
		ids := []string{job.reach(t, scheduler.Running).ID, ""}
		if ids[1] = strings.TrimSpace(s.slurm.Command(t, "squeue", "-h", "-t", "running", "-o", "%i")); ids[0] != ids[1] {
			t.Errorf("recorded %s, but the job is %s", ids[0], ids[1])
		}
		close(job.cancel)
		job.reach(t, scheduler.Cancelled)
	}
	if diff := cmp.Diff([]string{"PENDING", "CANCELLED", "CANCELLED"}, s.queue(t, "%T")); diff != "" {
		t.Error(diff)
	}
}

func TestARefusalIsTriedOnceAndALimitUntilItLifts(t *testing.T) {
	s := onSlurm(t)
	s.node.Intercept(t, "sbatch", `echo try >>tries; exec $real "$@"`)
	bad := s.job("true")
	bad.Partition = "nowhere"
	if status := s.start(t, bad).reach(t, scheduler.Failed); !strings.Contains(status.Reason, "invalid partition specified: nowhere") {
		t.Errorf("reason = %q", status.Reason)
	}
	s.want(t, "tries", "try\n")

	s.node.Intercept(t, "sbatch", `[ -e lifted ] && exec $real "$@"; echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1`)
	job := s.start(t, s.job("echo ran >>ran"))
	providertest.Eventually(t, "the limit", func() bool { return strings.Contains(job.last().Reason, "QOSMaxSubmit") })
	s.touch(t, "lifted")
	job.reach(t, scheduler.Succeeded)
	s.want(t, "ran", "ran\n")
}

func TestAJobThatTheQueueForgot(t *testing.T) {
	t.Parallel()
	slurm := services.NewSlurm(t, services.SlurmOptions{Accounting: true})
	const (
		down     = `echo "sacct: error: Problem talking to the database: Connection refused" >&2; exit 1`
		disabled = `echo "Slurm accounting storage is disabled" >&2; exit 1`
		working  = `exec $real "$@"`
	)
	// forgotten returns a site whose squeue lists only live jobs, as after MinJobAge.
	forgotten := func(t *testing.T, sacct string) *site {
		s := newSite(t, slurm)
		s.node.Intercept(t, "squeue", `$real "$@" --states=pending,running,completing`)
		s.node.Intercept(t, "sbatch", `echo try >>tries; exec $real "$@"`)
		s.node.Intercept(t, "sacct", sacct)
		return s
	}
	// withoutRecord starts a job and ends it before it can leave one.
	withoutRecord := func(t *testing.T, s *site) *running {
		job := s.job("true")
		job.Partition = "closed"
		followed := s.start(t, job)
		slurm.Command(t, "scancel", followed.reach(t, scheduler.Pending).ID)
		return followed
	}

	t.Run("its record settles it, though nobody followed it and accounting has nothing", func(t *testing.T) {
		brief := services.NewSlurm(t, services.SlurmOptions{Conf: []string{"MinJobAge=8"}})
		s := newSite(t, brief)
		failing, array, late := s.job("exit 3"), s.job("true"), s.job("kill -s SEGV $$")
		array.Array = "1-2"
		late.BeforeSubmit = "sleep 1"
		for _, job := range []scheduler.Job{failing, array, late} {
			if err := s.Start(t.Context(), job); err != nil {
				t.Fatal(err)
			}
		}
		providertest.Eventually(t, "every task", func() bool { return strings.Count(brief.Command(t, "squeue", "-hrt", "all"), "\n") == 4 })
		providertest.Eventually(t, "Slurm to forget them", func() bool { return len(s.queue(t, "%i")) == 0 })

		submitted := scheduler.Status{Progress: scheduler.Progress{State: scheduler.Submitting}}
		for name, sacct := range map[string]string{"lags": "true", "is down": down, "is disabled": disabled} {
			s.node.Intercept(t, "sacct", sacct)
			s.follow(t, array, submitted).reach(t, scheduler.Succeeded)
			for code, job := range map[int]scheduler.Job{3: failing, 139: late} {
				if status := s.follow(t, job, submitted).reach(t, scheduler.Failed); *status.ExitCode != code {
					t.Errorf("when accounting %s, status = %+v", name, status)
				}
			}
		}
	})
	t.Run("accounting settles it", func(t *testing.T) {
		s := forgotten(t, working)
		s.Cluster = scheduler.New(s.Host, scheduler.Slurm, scheduler.Options{PollInterval: hasty.PollInterval}) // accounting lags
		// The end recorder may have noted the whole code from the queue. sacct alone says 3.
		status := s.start(t, s.job("exit 131")).reach(t, scheduler.Failed)
		if !strings.Contains(status.Reason, "131") || status.ExitCode != nil && *status.ExitCode != 131 {
			t.Errorf("status = %+v", status)
		}
	})
	t.Run("with no record it is unknown until accounting is back", func(t *testing.T) {
		s := forgotten(t, down)
		job := withoutRecord(t, s)
		job.reach(t, scheduler.Unknown)
		time.Sleep(hasty.Timeouts.Submission + time.Second)
		s.node.Intercept(t, "sacct", working)
		job.reach(t, scheduler.Cancelled)
		s.want(t, "tries", "try\n")
	})
	t.Run("with no source at all it stays unknown", func(t *testing.T) {
		s := forgotten(t, disabled)
		job := withoutRecord(t, s)
		<-job.ended
		if status := job.last(); status.State != scheduler.Unknown || !status.Lost {
			t.Errorf("status = %+v", status)
		}
		s.want(t, "tries", "try\n")
	})
}

func TestARequeuedJobIsStillActive(t *testing.T) {
	s := onSlurm(t)
	job := s.start(t, s.job(untilReleased))
	id := job.reach(t, scheduler.Running).ID
	s.await(t, "ran")
	s.slurm.Command(t, "scontrol", "requeuehold", id)
	job.reach(t, scheduler.Pending)
	s.touch(t, "release")
	time.Sleep(2 * time.Second) // the node refuses a launch in the second that it ended the last
	s.slurm.Command(t, "scontrol", "release", id)
	s.slurm.Command(t, "scontrol", "update", "JobId="+id, "StartTime=now")
	if status := job.reach(t, scheduler.Succeeded); status.ID != id || len(s.queue(t, "%i")) != 1 {
		t.Errorf("it was submitted again: %+v", status)
	}
}

func TestAControllerThatIsDownMeansUnknown(t *testing.T) {
	s := onSlurm(t)
	job := s.start(t, s.job(untilReleased))
	job.reach(t, scheduler.Running)
	s.node.Intercept(t, "squeue", `echo "slurm_load_jobs error: Unable to contact slurm controller" >&2; exit 1`)
	job.reach(t, scheduler.Unknown)
	s.touch(t, "release")
	time.Sleep(hasty.Timeouts.Missing + time.Second)
	s.node.Intercept(t, "squeue", `exec $real "$@"`)
	job.reach(t, scheduler.Succeeded)

	// Its end is on record by now, so the controller is not needed to see that nothing is left to stop.
	s.node.Intercept(t, "squeue", "exit 1")
	s.stopAll(t)
}

func TestAShellJobOnAnotherLoginNodeIsNotTakenForDead(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	job := s.start(t, s.job(untilReleased))
	s.await(t, "ran")
	s.node.Intercept(t, "uname", "echo login2")
	s.node.Intercept(t, "xargs", "true") // it has none of the first node's processes
	if status := job.reach(t, scheduler.Unknown); !strings.Contains(status.Reason, "has reached login2") {
		t.Errorf("reason = %q", status.Reason)
	}
	time.Sleep(hasty.Timeouts.Missing + time.Second)
	s.touch(t, "release")
	job.reach(t, scheduler.Succeeded)
}

func TestThirtyJobsShareOneSessionAndOneStatusCommand(t *testing.T) {
	s := onSlurm(t, "MaxSessions 1")
	s.node.Intercept(t, "squeue", `echo >>~/polls; exec $real "$@"`)
	began := time.Now()
	var jobs []*running
	logs := make(chan error, 30)
	for range 30 {
		jobs = append(jobs, s.start(t, s.job(untilReleased)))
		go func() {
			_, err := s.ReadLog(t.Context(), "/absent", 0, 1)
			logs <- err
		}()
	}
	for _, job := range jobs {
		if job.reach(t, scheduler.Running); job.wasEver(scheduler.Unknown) {
			t.Error("a command failed")
		}
		if err := <-logs; err != nil {
			t.Error(err)
		}
	}
	s.touch(t, "release")
	for _, job := range jobs {
		job.reach(t, scheduler.Succeeded)
	}
	s.want(t, "ran", strings.Repeat("ran\n", 30))
	polls, _ := os.ReadFile(filepath.Join(s.node.Home, "polls"))
	if most := int(time.Since(began)/hasty.PollInterval) + 1; len(polls) > most || len(s.queue(t, "%i")) != 30 || s.node.Connections() != 1 {
		t.Errorf("%d polls in %d intervals, %d jobs, %d connections", len(polls), most, len(s.queue(t, "%i")), s.node.Connections())
	}
}
