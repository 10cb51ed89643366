package scheduler

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/scheduler/host"
	"github.com/belay-run/belay/server/internal/shell"
)

// Slurm drives sbatch, squeue, sacct and scancel.
var Slurm Scheduler = slurm{}

type slurm struct{}

func (slurm) Name() string         { return "slurm" }
func (slurm) Ignored(Job) []string { return nil }
func (slurm) directive() string    { return "#SBATCH" }

func (slurm) launch(Job) string {
	return `belay_id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}
belay_own
belay_task "${SLURM_ARRAY_TASK_ID:-}" "${SLURM_ARRAY_TASK_COUNT:-1}" "$@"
`
}

func (slurm) submit(job Job) string {
	words := []string{"sbatch", "--parsable"}
	own := append(directives(job.Script), job.Options...)
	if !nameOption.in(own) {
		words = append(words, "--job-name="+job.Name)
	}
	if !outputOption.in(own) {
		ending := ".log"
		if job.Array != "" || arrayOption.in(own) {
			ending = ".%a.log"
		}
		// Appending keeps what a requeued job printed the first time.
		words = append(words, "--open-mode=append", "--output="+strings.ReplaceAll(job.logStem(), "%", "%%")+ending)
	}
	for _, resource := range job.named() {
		if resource.value != "" {
			words = append(words, "--"+resource.option+"="+resource.value)
		}
	}
	return "unset SBATCH_WAIT; " + shell.Join(append(words, job.Options...)...) + ` "$belay_folder/batch" "$@"`
}

var (
	replyID = regexp.MustCompile(`(?m)^(?:Submitted batch job )?(\d{1,10})(?:;\S+| on cluster \S+)?\r?$`)
	// lostReply is how sbatch says that it sent the job and heard nothing back.
	lostReply = regexp.MustCompile(`(?i)socket timed out|zero bytes were transmitted|connection (reset|timed out)|broken pipe|` +
		`unexpected message|message (send|receive) failure|\((send|receive|shutdown) failure\)`)
	busyReply = regexp.MustCompile(`(?i)connect failure|temporarily (unable|unavailable|disabled)|MaxSubmit|try again|` +
		`in standby mode|submissions disabled`)
)

func (slurm) readReply(code int, output string) reply {
	answer := reply{message: host.Excerpt(output)}
	switch {
	case code == 0:
		answer.verdict = accepted
		if ids := replyID.FindAllStringSubmatch(output, 2); len(ids) == 1 {
			answer.id = ids[0][1]
		}
	case code > 128 && code < 255 || lostReply.MatchString(output):
		answer.verdict = unsure
	case busyReply.MatchString(output):
		answer.verdict = deferred
	default:
		answer.verdict = rejected
	}
	return answer
}

// plainSlurm undoes what a profile may have set to filter or restyle output.
const plainSlurm = `for name in $(env | sed -n 's/^\(S\(QUEUE\|ACCT\|CANCEL\|INFO\)_[A-Z_]*\)=.*/\1/p'); do unset "$name"; done
export SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0
`

func (slurm) list() string {
	return plainSlurm + `squeue --noheader --all --array --states=all --user="$(id -u)" ` +
		`--Format='ArrayJobID:|,ArrayTaskID:|,State:|,exit_code:|,StartTime:|,EndTime:|,Reason:|,Command:'`
}

var (
	number      = regexp.MustCompile(`^\d{1,10}$`)
	wrapperPath = regexp.MustCompile(`/\.belay/([A-Za-z0-9-]+/[A-Za-z0-9-]+)/batch(?:\s|$)`)
)

func (slurm) readList(output string) (sightings []sighting) {
	for line := range strings.Lines(output) {
		fields := strings.SplitN(strings.TrimSpace(line), "|", 8)
		if len(fields) < 8 || !number.MatchString(fields[0]) {
			continue
		}
		wrapper := wrapperPath.FindStringSubmatch(fields[7])
		if wrapper == nil {
			continue
		}
		// squeue gives the status as wait(2) does.
		status, _ := strconv.Atoi(fields[3])
		progress := slurmProgress(fields[2], fields[6], status>>8&0xff, status&0x7f, fields[4], fields[5])
		sightings = append(sightings, perTask(sighting{key: wrapper[1], id: fields[0], Progress: progress}, fields[1])...)
	}
	return sightings
}

func (slurm) history(ids []string) string {
	return plainSlurm + "sacct --noheader --parsable2 --allocations --format=JobID,State,ExitCode,Start,End --jobs=" + shell.Quote(strings.Join(ids, ","))
}

func (slurm) readHistory(code int, output string) (sightings []sighting, answered bool) {
	if code != 0 {
		return nil, code == 127 || strings.Contains(output, "storage is disabled")
	}
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		if len(fields) != 5 {
			continue
		}
		id, tasks, _ := strings.Cut(strings.TrimSuffix(fields[0], "+0"), "_")
		if !number.MatchString(id) {
			continue
		}
		exitText, signalText, _ := strings.Cut(fields[2], ":")
		exit, _ := strconv.Atoi(exitText)
		signal, _ := strconv.Atoi(signalText)
		progress := slurmProgress(fields[1], "", exit, signal, fields[3], fields[4])
		sightings = append(sightings, perTask(sighting{id: id, Progress: progress}, strings.Trim(tasks, "[]"))...)
	}
	return sightings, true
}

// perTask repeats a sighting for each index that tasks names, if it names any.
func perTask(seen sighting, tasks string) (sightings []sighting) {
	indexes, _, ok := parseArray(tasks)
	if !ok {
		indexes = []int{noTask}
	}
	for _, seen.task = range indexes {
		sightings = append(sightings, seen)
	}
	return sightings
}

// slurmStates maps each state that Slurm documents.
var slurmStates = map[string]Progress{
	"PENDING":       {State: Pending},
	"CONFIGURING":   {State: Pending, Reason: "its nodes are starting"},
	"POWER_UP_NODE": {State: Pending, Reason: "its nodes are starting"},
	"REQUEUED":      {State: Pending, Reason: "requeued"},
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
	"COMPLETED":     {State: Succeeded},
	"CANCELLED":     {State: Cancelled},
	"FAILED":        {State: Failed},
	"TIMEOUT":       {State: Failed, Reason: outOfTime},
	"DEADLINE":      {State: Failed, Reason: "it could not end by its deadline"},
	"OUT_OF_MEMORY": {State: Failed, Reason: "it ran out of memory"},
	"REVOKED":       {State: Failed, Reason: "it was revoked"},
	"NODE_FAIL":     {State: Failed, Reason: "its node failed", Blameless: true},
	"BOOT_FAIL":     {State: Failed, Reason: "its node did not boot", Blameless: true},
	"LAUNCH_FAILED": {State: Failed, Reason: "its node could not launch it", Blameless: true},
	"PREEMPTED":     {State: Failed, Reason: "it was pre-empted", Blameless: true},
}

const outOfTime = "it reached its time limit"

func slurmProgress(state, reason string, exit, signal int, start, end string) Progress {
	// sacct writes "CANCELLED by 1000", and "CANCELLED+" when it runs out of room.
	word, _, _ := strings.Cut(strings.TrimRight(state, "+"), " ")
	progress, known := slurmStates[word]
	if !known {
		return Progress{State: Unknown, Reason: fmt.Sprintf("Slurm reports the state %q", state)}
	}
	if progress.State == Pending {
		if progress.Reason == "" && reason != "None" {
			progress.Reason = reason
		}
		return progress // its times are forecasts
	}
	progress.StartedAt = unixTime(start)
	if progress.State.Final() {
		progress.EndedAt = unixTime(end)
	}
	// In any other state the code is 0:0, or Slurm's own, and says nothing.
	if word == "COMPLETED" || word == "FAILED" {
		if signal != 0 {
			exit = 128 + signal
		}
		progress.ExitCode = &exit
		if word == "FAILED" {
			progress.Reason = fmt.Sprintf("exit code %d", exit)
			if reason == "JobLaunchFailure" {
				progress.Reason += ", or it could not be launched: check that its node can write its output"
			}
		}
	}
	return progress
}

func unixTime(text string) time.Time {
	seconds, err := strconv.ParseUint(text, 10, 33)
	if err != nil || seconds == 0 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}

func (slurm) cancel(ids []string) string {
	return plainSlurm + "scancel --quiet " + shell.Join(ids...)
}

func (slurm) check() string {
	return plainSlurm + `for program in sbatch squeue scancel sinfo; do
  command -v $program >/dev/null && continue
  echo "$program is not on the PATH of a command. If a profile puts it there, set login-shell=true" >&2
  exit 1
done
echo "version|$(sinfo --version)"
sacct --noheader --starttime=now >/dev/null 2>&1 && echo accounting
sinfo --noheader --format='partition|%P|%a|%l|%D'`
}

func (slurm) readCheck(output string) (report Report) {
	for line := range strings.Lines(output) {
		switch fields := strings.Split(strings.TrimSpace(line), "|"); {
		case fields[0] == "version" && len(fields) == 2:
			report.Version = fields[1]
		case fields[0] == "accounting":
			report.Accounting = true
		case fields[0] == "partition" && len(fields) == 5:
			name, isDefault := strings.CutSuffix(fields[1], "*")
			nodes, _ := strconv.Atoi(fields[4])
			report.Partitions = append(report.Partitions, Partition{name, isDefault, fields[2], fields[3], nodes})
		}
	}
	slices.SortStableFunc(report.Partitions, func(a, b Partition) int { return strings.Compare(a.Name, b.Name) })
	return report
}
