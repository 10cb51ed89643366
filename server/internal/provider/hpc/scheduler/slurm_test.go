package scheduler

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// The spellings here are from Slurm's source, 22.05 to 25.11: squeue/print.c,
// sacct/print.c, sbatch/sbatch.c, slurm_errno.c and job_state_string.

func TestEachVersionsRowsAreReadRight(t *testing.T) {
	const (
		batch      = "|/w/.belay/g/t/batch\n"
		unlaunched = ", or it could not be launched: check that its node can write its output"
		forgotten  = "unknown: the scheduler no longer lists it, and there is no record of how it ended"
		tried      = "file try.1\n|tried-at 5000\n|12\n|reply 0\nfile owner\n|12\n"
		started    = "file task.\n|start 5100 1\n"
	)
	for _, c := range []struct {
		rule, queue, history, folder string
		want                         string
		exit                         *int
	}{
		{rule: "23.02 pairs code and signal", queue: queueLine("FAILED", "7:0"), want: "failed: exit code 7", exit: new(7)},
		{rule: "23.02 success", queue: queueLine("COMPLETED", "0:0"), want: "succeeded", exit: new(0)},
		{rule: "23.02 signal", queue: "12|N/A|FAILED|0:11|1|2|RaisedSignal:11(Segmentation fault)" + batch,
			want: "failed: exit code 139", exit: new(139)},
		{rule: "22.05 calls a signal a launch failure", queue: "12|N/A|FAILED|11|1|2|JobLaunchFailure" + batch,
			want: "failed: exit code 139", exit: new(139)},
		{rule: "a log that cannot be opened", queue: "12|N/A|FAILED|0:53|1|2|RaisedSignal:53(Real-time signal 19)" + batch,
			want: "failed: exit code 181" + unlaunched, exit: new(181)},
		{rule: "22.05 has no code", queue: queueLine("FAILED", "-2"), want: "failed: Slurm gives no exit code"},
		{rule: "23.02 has no code", queue: queueLine("FAILED", ""), want: "failed: Slurm gives no exit code"},
		{rule: "25.11 expedites", queue: queueLine("EXPEDITING", "0:0"), want: "pending: requeued"},
		{rule: "no time limit", queue: "CLUSTER: far\n12|N/A|RUNNING|0:0|1|NONE|None" + batch, want: "running"},
		{rule: "a reason may hold the separator", queue: "12|N/A|PENDING|0:0|N/A|N/A|no a|b" + batch, want: "pending: no a"},
		{rule: "a revoked copy alone", queue: queueLine("REVOKED", "0:0"), want: "running: another cluster of the federation has taken it"},
		{rule: "a revoked copy beside the real one", queue: queueLine("COMPLETED", "0:0") + queueLine("REVOKED", "0:0"),
			want: "succeeded", exit: new(0)},
		{rule: "a revoked copy in accounting", history: "12|REVOKED|0:0|5100|5100|5000", want: forgotten},
		{rule: "accounting's row is for an older job", history: "12|COMPLETED|0:0|100|200|50", folder: started, want: forgotten},
		{rule: "the controller's clock is behind", history: "12|COMPLETED|0:0|5100|5200|4900", want: "succeeded", exit: new(0)},
		{rule: "sacct takes 128 off a code that was noted", history: "12|FAILED|9:0|5100|5200|5000",
			folder: started + "file ends\n|12|N/A|FAILED|137:0|5100|5200|NonZeroExitCode\n", want: "failed: exit code 137", exit: new(137)},
		{rule: "sacct takes 128 off a code that a wrapper recorded", history: "12|FAILED|9:0|5100|5200|5000",
			folder: started + "|end 5200 137 \n", want: "failed: exit code 137", exit: new(137)},
		{rule: "sacct alone cannot tell 9 from 137", history: "version|slurm-wlm 22.05.8\n12|FAILED|9:0|5100|5200|5000",
			folder: started, want: "failed: exit code 9 or 137, which sacct does not tell apart"},
		{rule: "25.11 can", history: "version|slurm 25.11.0\n12|FAILED|9:0|5100|5200|5000", folder: started, want: "failed: exit code 9", exit: new(9)},
		{rule: "a record confirms sacct's code", history: "12|FAILED|9:0|5100|5200|5000",
			folder: started + "|end 5200 9 \n", want: "failed: exit code 9", exit: new(9)},
		{rule: "sacct is sure of a signal", history: "12|FAILED|0:9|5100|5200|5000", folder: started, want: "failed: exit code 137", exit: new(137)},
		{rule: "sacct says that it started after its cancel", history: "12|FAILED|1:0|5100|5200|5000", folder: "file cancelled\n", want: "cancelled"},
		{rule: "a wrapper's record alone", folder: started + "|end 5200 0 \n", want: "succeeded", exit: new(0)},
		{rule: "another copy's end", folder: started + "file ends\n|13|N/A|COMPLETED|0:0|5100|5200|None\n", want: forgotten},
		{rule: "an end before a requeue that was noted",
			folder: started + "file ends\n|12|N/A|COMPLETED|0:0|5100|5200|None\n|12|N/A|PENDING||||\n", want: forgotten},
		{rule: "an end before a restart",
			folder: started + "|restarted\nfile ends\n|12|N/A|COMPLETED|0:0|5010|5020|None\n", want: forgotten},
		{rule: "a pre-emption before accounting's end", history: "12|COMPLETED|0:0|5300|5400|5200",
			folder: started + "file ends\n|12|N/A|PREEMPTED|0:0|5100|5200|None\n", want: "succeeded", exit: new(0)},
		{rule: "it started after its cancel", queue: queueLine("FAILED", "1:0"), folder: "file cancelled\n", want: "cancelled"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			e := evidence{now: time.Unix(6000, 0), records: parseRecords("job g/t\n" + tried + c.folder)["g/t"], queue: Slurm.readList(c.queue)}
			e.history, _ = Slurm.readHistory(0, c.history)
			if found := judge(Status{}, e, defaultTimeouts); found.Summary() != c.want || !cmp.Equal(found.ExitCode, c.exit) {
				t.Errorf("got %+v, want %q", found, c.want)
			}
		})
	}
}

func TestEachVersionsRefusalsAreClassed(t *testing.T) {
	for want, errors := range map[verdict][]string{
		unsure: {
			"Socket timed out on send/recv operation", "Zero Bytes were transmitted or received", "Unexpected missing socket error",
			"Unexpected message received", "Insane message length", "Received zero length message", "Received message length < 0",
			"Failed to send entire message", "Message receive failure", "Communication shutdown failure",
			"Unable to contact slurm controller (receive failure)",
		},
		deferred: {
			"Unable to contact slurm controller (connect failure)", "Communication connection failure",
			"Rate limit exceeded, please retry momentarily", "Rate limit exceeded, please retry later",
			"Controller is in standby mode, try a different controller", "Slurm backup controller in standby mode",
			"Unable to create job record, try again", "System submissions disabled", "Resource temporarily unavailable",
		},
		rejected: {
			"Invalid partition name specified", "Requested time limit is invalid (missing or exceeds some limit)",
			"Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)",
		},
	} {
		for _, text := range errors {
			if got := Slurm.readReply(1, "sbatch: error: Batch job submission failed: "+text+"\n").verdict; got != want {
				t.Errorf("%q has the verdict %d, want %d", text, got, want)
			}
		}
	}
}
