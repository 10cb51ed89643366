package scheduler

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// slurmStates maps each state that Slurm documents.
var slurmStates = map[string]Progress{
	"PENDING":       {State: Pending},
	"CONFIGURING":   {State: Pending, Reason: "its nodes are starting"},
	"POWER_UP_NODE": {State: Pending, Reason: "its nodes are starting"},
	"REQUEUED":      {State: Pending, Reason: "requeued"},
	"EXPEDITING":    {State: Pending, Reason: "requeued"},
	"REQUEUE_FED":   {State: Pending, Reason: "requeued"},
	"REQUEUE_HOLD":  {State: Pending, Reason: "requeued and held"},
	"SPECIAL_EXIT":  {State: Pending, Reason: "requeued and held"},
	"RESV_DEL_HOLD": {State: Pending, Reason: "held, since its reservation was deleted"},
	"RUNNING":       {State: Running},
	"COMPLETING":    {State: Running},
	"RESIZING":      {State: Running},
	"SIGNALING":     {State: Running},
	"STAGE_OUT":     {State: Running},
	"STOPPED":       {State: Running, Reason: "stopped"},
	"SUSPENDED":     {State: Running, Reason: "suspended"},
	"REVOKED":       {State: Running, Reason: "another cluster of the federation has taken it"},
	"COMPLETED":     {State: Succeeded},
	"CANCELLED":     {State: Cancelled},
	"FAILED":        {State: Failed},
	"TIMEOUT":       {State: Failed, Reason: outOfTime},
	"DEADLINE":      {State: Failed, Reason: "it could not end by its deadline"},
	"OUT_OF_MEMORY": {State: Failed, Reason: "it ran out of memory"},
	"NODE_FAIL":     {State: Failed, Reason: "its node failed", Blameless: true},
	"BOOT_FAIL":     {State: Failed, Reason: "its node did not boot", Blameless: true},
	"LAUNCH_FAILED": {State: Failed, Reason: "its node could not launch it", Blameless: true},
	"PREEMPTED":     {State: Failed, Reason: "it was pre-empted", Blameless: true},
}

const outOfTime = "it reached its time limit"

// slurmRow is what squeue or sacct printed about one task.
type slurmRow struct{ state, reason, exitCode, start, end string }

func (r slurmRow) progress() Progress {
	// sacct writes "CANCELLED by 1000", and "CANCELLED+" when it runs out of room.
	word, _, _ := strings.Cut(strings.TrimRight(r.state, "+"), " ")
	progress, known := slurmStates[word]
	if !known {
		return Progress{State: Unknown, Reason: fmt.Sprintf("Slurm reports the state %q", r.state)}
	}
	if progress.State == Pending {
		if progress.Reason == "" && r.reason != "None" {
			progress.Reason = r.reason
		}
		return progress // its times are forecasts
	}
	progress.StartedAt = unixTime(r.start)
	if progress.State.Final() {
		progress.EndedAt = unixTime(r.end)
	}
	// In any other state the code is 0:0, or Slurm's own, and says nothing.
	switch word {
	case "COMPLETED":
		progress.ExitCode = new(0)
	case "FAILED":
		progress.ExitCode, progress.Reason = r.failure()
	}
	return progress
}

const (
	// lastPlainSignal is the highest number of a signal that is not real-time.
	lastPlainSignal = 31
	// outputErrorSignal is how Slurm's error "could not connect IO" reads when
	// it is taken for a wait status, as squeue and sacct take it.
	outputErrorSignal = 53
)

// failure returns the exit code of a FAILED task, if Slurm has one, and the reason to show.
func (r slurmRow) failure() (*int, string) {
	code, signal := readExitCode(r.exitCode)
	if signal != 0 {
		code = 128 + signal
	}
	if code == 0 {
		return nil, "Slurm gives no exit code"
	}
	reason := fmt.Sprintf("exit code %d", code)
	// Slurm 22.05 also gives JobLaunchFailure for a script that a signal ended.
	killed := signal > 0 && signal <= lastPlainSignal
	if signal == outputErrorSignal || r.reason == "JobLaunchFailure" && !killed {
		reason += ", or it could not be launched: check that its node can write its output"
	}
	return &code, reason
}

// readExitCode reads "CODE:SIGNAL", which sacct prints, and squeue from 23.02 on.
// Before that, squeue prints the status as wait(2) gives it. Where Slurm has no
// code it prints nothing, or -2, and both results are 0.
func readExitCode(text string) (code, signal int) {
	if codeText, signalText, paired := strings.Cut(text, ":"); paired {
		code, _ = strconv.Atoi(codeText)
		signal, _ = strconv.Atoi(signalText)
		return code, signal
	}
	status, err := strconv.Atoi(text)
	if err != nil || status < 0 {
		return 0, 0
	}
	return status >> 8 & 0xff, status & 0x7f
}

func unixTime(text string) time.Time {
	seconds, err := strconv.ParseUint(text, 10, 33)
	if err != nil || seconds == 0 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}
