package scheduler

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
)

func queueLine(state, status string) string {
	return "12|N/A|" + state + "|" + status + "|100|200|None|/w/.belay/g/t/batch\n"
}

func TestSlurmStatesAreReadRight(t *testing.T) {
	for _, c := range []struct {
		rule, queue, history string
		want                 string
		exit                 *int
		blameless            bool
	}{
		{rule: "a cancel names who did it", history: "12|CANCELLED by 1000|0:0|100|200|50", want: "cancelled"},
		{rule: "a state may be cut short", history: "12|CANCELLED+|0:0|100|200|50", want: "cancelled"},
		{rule: "a time-out's 0:0 is no success", history: "12|TIMEOUT|0:0|100|200|50", want: "failed: it reached its time limit"},
		{rule: "out of memory is a failure", history: "12|OUT_OF_MEMORY|0:125|100|200|50", want: "failed: it ran out of memory"},
		{rule: "squeue gives a wait status", queue: queueLine("FAILED", "1792"), want: "failed: exit code 7", exit: new(7)},
		{rule: "a signal is as a shell gives it", queue: queueLine("FAILED", "11"), want: "failed: exit code 139", exit: new(139)},
		{rule: "a node's failure is not the job's", queue: queueLine("NODE_FAIL", "0"), want: "failed: its node failed", blameless: true},
		{rule: "requeued after a node failed", queue: queueLine("PENDING", "0"), history: "12|NODE_FAIL|0:0|100|200|50", want: "pending"},
		{rule: "requeued after pre-emption", queue: queueLine("PENDING", "0"), history: "12|PREEMPTED|0:0|100|200|50", want: "pending"},
		{rule: "an unheard-of state", queue: queueLine("DOZING", "0"), want: `unknown: Slurm reports the state "DOZING"`},
		{rule: "accounting that lags says nothing", history: "12|RUNNING|0:0|100|Unknown|50", want: "unknown: the scheduler no longer lists it, and there is no record of how it ended"},
		{rule: "an array with a task to go", queue: strings.Replace(queueLine("PENDING", "0"), "N/A", "2", 1), history: "12_1|FAILED|1:0|100|200|50", want: "running"},
		{rule: "an array that was cancelled unstarted", history: "12_[0-3%2]|CANCELLED by 0|0:0|None|200|50", want: "cancelled"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			e := evidence{now: time.Unix(300, 0), records: &records{tries: 1}, queue: Slurm.readList(c.queue)}
			e.history, _ = Slurm.readHistory(0, c.history)
			found := judge(Status{ID: "12", Accepted: true}, e, defaultTimeouts)
			if found.Summary() != c.want || !cmp.Equal(found.ExitCode, c.exit) || found.Blameless != c.blameless || found.try != 0 {
				t.Errorf("got %+v, want %q", found, c.want)
			}
		})
	}
}

// Slurm shows NODE_FAIL or PREEMPTED for a moment before it requeues a job.
func TestABlamelessEndCountsOnlyOnceItHasLasted(t *testing.T) {
	at := func(before Status, seconds int64, state string) Status {
		return judge(before, evidence{now: time.Unix(seconds, 0), records: &records{tries: 1}, queue: Slurm.readList(queueLine(state, "0"))}, defaultTimeouts).Status
	}
	doubt := at(Status{}, 201, "PREEMPTED")
	if doubt.Done() || at(doubt, 202, "PENDING").State != Pending || !at(doubt, 300, "PREEMPTED").Blameless {
		t.Errorf("first seen as %+v", doubt)
	}
}

func TestValidateNamesTheField(t *testing.T) {
	job := Job{
		Script: "#!/bin/sh\n#SBATCH -N 2 --wait\ntrue", Setup: "a\r\nb", Environment: map[string]string{"A B": ""},
		Resources: Resources{Time: "soon", Array: "9-1", Partition: "a\nb", Options: []string{"script.sh"}},
	}
	var fields []string
	for _, problem := range job.Validate() {
		fields = append(fields, problem.Field)
	}
	if diff := cmp.Diff([]string{"Array", "Environment", "Options", "Partition", "Script", "Setup", "Time"}, fields); diff != "" {
		t.Error(diff)
	}
	if problems := (Job{Script: "#SBATCH --wait-all-nodes=1 --cluster-constraint=x # --wait\ntrue"}).Validate(); problems != nil {
		t.Error(problems)
	}
}

func TestValidateRefusesAHeterogeneousJob(t *testing.T) {
	for script, refused := range map[string]bool{
		"#SBATCH -n 1\n#SBATCH hetjob\n#SBATCH -n 2\ntrue": true, "#SBATCH PackJob\ntrue": true,
		"#SBATCH --job-name=hetjob # hetjob\ntrue": false, "true\n#SBATCH hetjob": false,
	} {
		if problems := (Job{Script: script}).Validate(); (len(problems) > 0) != refused {
			t.Errorf("%q has the problems %v", script, problems)
		}
	}
}

func TestTimeLimits(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"5": 5 * time.Minute, "5:06": 306 * time.Second, "1:00:02": 3602 * time.Second, "2-3": 51 * time.Hour, "1-0:30": 1470 * time.Minute, "UNLIMITED": 0,
	} {
		if got, ok := parseTimeLimit(text); got != want || !ok {
			t.Errorf("%s = %s, want %s", text, got, want)
		}
	}
}

// quietHost has one job that stays pending, and notes when it is polled.
type quietHost struct {
	host.Local
	polls []time.Time
}

func (h *quietHost) Run(_ context.Context, script string) (host.Result, error) {
	if strings.Contains(script, "end-of-queue") {
		h.polls = append(h.polls, time.Now())
	}
	return host.Result{Stdout: queueLine("PENDING", "0") + "\nend-of-queue 0 300\n"}, nil
}

func TestPollingBacksOffToTheCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quiet := &quietHost{}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err := New(quiet, Slurm, Options{}).Run(ctx, Job{Ref: Ref{"/w", "g", "t"}}, Follower{Report: func(Status) error { return nil }})
		time.Sleep(time.Minute)
		synctest.Wait()
		last := len(quiet.polls) - 1
		if first, final := quiet.polls[1].Sub(quiet.polls[0]), quiet.polls[last].Sub(quiet.polls[last-1]); first != time.Second || final != 30*time.Second || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("waited %s at first and %s at last; %v", first, final, err)
		}
	})
}

func FuzzOutputNeverYieldsABadID(f *testing.F) {
	f.Add(queueLine("RUNNING", "0"), "12_[1-3]|FAILED|1:0|1|2|1", "job g/t\nfile owner\n|12\nfile task.1\n|start 1 2\n|end 2 0 \nfile try.1\n|tried-at 1\n|12;c\n|reply 0", uint8(0))
	f.Add("version|slurm 22.05\naccounting\npartition|debug*|up|infinite|2", "12;cluster", "", uint8(0))
	f.Add("", "sbatch: error: Socket timed out on send/recv operation", "", uint8(1))
	f.Add("/proc/1/cmdline:belay-job=g/t\n  77 sh batch belay-job=g/t", "|||||", "file task.\n|end 1 x\nfile try.x", uint8(0))
	f.Fuzz(func(t *testing.T, queue, history, folder string, code uint8) {
		for _, s := range []Scheduler{Slurm, Shell} {
			seen := &survey{scheduler: s, queue: map[string][]observation{"g/t": s.readList(queue)}, records: parseRecords(folder)}
			e := seen.evidenceFor("g/t")
			e.history, _ = s.readHistory(int(code), history)
			e.cancelled = len(folder)%2 == 0
			s.readCheck(queue)
			found := judge(Status{}, e, defaultTimeouts)
			for _, id := range append(found.kill, found.ID, s.readReply(int(code), history).id) {
				if id != "" && !number.MatchString(id) {
					t.Errorf("%q would be used as an ID", id)
				}
			}
			if found.try > 0 && (found.Accepted || e.cancelled) || found.State == "" {
				t.Errorf("finding = %+v", found)
			}
		}
	})
}
