package scheduler

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
)

// Slurm drives sbatch, squeue, sacct and scancel. It reads what versions 22.05
// to 25.11 print.
var Slurm Scheduler = slurm{}

type slurm struct {
	// cluster is empty for the one that the login node's commands reach by default.
	cluster string
}

func (slurm) Name() string                { return "slurm" }
func (slurm) Ignored(Job) []string        { return nil }
func (slurm) on(cluster string) Scheduler { return slurm{cluster} }

var (
	replyID = regexp.MustCompile(`(?m)^(?:Submitted batch job )?(\d{1,10})(?:(?:;| on cluster )(\S+))?\r?$`)
	// lostReply is how sbatch says that it sent the job and heard nothing back.
	lostReply = regexp.MustCompile(`(?i)socket timed out|zero bytes were transmitted|connection (reset|timed out)|broken pipe|` +
		`unexpected (message|missing socket)|message (send|receive) failure|\((send|receive|shutdown) failure\)|` +
		`communication shutdown failure|message length|zero length message|failed to send entire message`)
	// busyReply is how sbatch says that the job was not taken, and later may be.
	busyReply = regexp.MustCompile(`(?i)connect(ion)? failure|temporarily (unable|unavailable|disabled)|MaxSubmit|try again|` +
		`in standby mode|submissions disabled|rate limit exceeded`)
)

func (slurm) readReply(code int, output string) reply {
	answer := reply{message: host.Excerpt(output)}
	switch {
	case code == 0:
		answer.verdict = accepted
		if ids := replyID.FindAllStringSubmatch(output, 2); len(ids) == 1 {
			answer.id = ids[0][1]
			answer.cluster = ids[0][2]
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

// environment returns shell text that prepares for squeue, scancel and sinfo.
func (s slurm) environment() string {
	if s.cluster == "" {
		return plainSlurm
	}
	return plainSlurm + "export SLURM_CLUSTERS=" + shell.Quote(s.cluster) + "\n"
}

// listQueue prints a row for each task. In a federation the origin keeps a
// revoked copy of a job that a sibling runs, and without --sibling that copy
// hides the one that runs.
const listQueue = `squeue --noheader --all --sibling --array --states=all --user="$(id -u)" ` +
	`--Format='ArrayJobID:|,ArrayTaskID:|,State:|,exit_code:|,StartTime:|,EndTime:|,Reason:|,Command:'`

// queueFields is how many of a row's fields come before the command.
const queueFields = 7

func (s slurm) list() string {
	return s.environment() + "belay_queue=$(" + listQueue + `) || exit
printf '%s\n' "$belay_queue"
` + noteEnds + "[ $? = " + noLiveJobs + " ] || " + s.startEndRecorder() + "true"
}

var (
	number    = regexp.MustCompile(`^\d{1,10}$`)
	batchPath = regexp.MustCompile(`/\.belay/([A-Za-z0-9-]+/[A-Za-z0-9-]+)/batch(?:\.\d+/|\s|$)`)
)

func (slurm) readList(output string) []observation {
	var observations, revoked []observation
	for line := range strings.Lines(output) {
		fields := strings.SplitN(strings.TrimSpace(line), "|", queueFields+1)
		if len(fields) <= queueFields {
			continue
		}
		batch := batchPath.FindStringSubmatch(fields[queueFields])
		switch {
		case batch == nil:
		case fields[2] == "REVOKED":
			revoked = append(revoked, readQueueRow(batch[1], fields)...)
		default:
			observations = append(observations, readQueueRow(batch[1], fields)...)
		}
	}
	// A revoked copy stands in for the real job only while the queue does not list that.
	for _, standIn := range revoked {
		if !slices.ContainsFunc(observations, func(seen observation) bool { return seen.key == standIn.key && seen.id == standIn.id }) {
			observations = append(observations, standIn)
		}
	}
	return observations
}

// readQueueRow reads the first queueFields fields of a row of listQueue.
func readQueueRow(key string, fields []string) []observation {
	if !number.MatchString(fields[0]) {
		return nil
	}
	row := slurmRow{state: fields[2], exitCode: fields[3], start: fields[4], end: fields[5], reason: fields[6]}
	return perTask(observation{key: key, id: fields[0], Progress: row.progress()}, fields[1])
}

// history names the user, since with --jobs sacct looks at everybody's.
func (s slurm) history(ids []string) string {
	scope := "--federation"
	if s.cluster != "" {
		scope = "--clusters=" + s.cluster
	}
	return plainSlurm + `echo "version|$(sinfo --version 2>/dev/null)"
sacct --noheader --parsable2 --allocations --user="$(id -u)" --format=JobID,State,ExitCode,Start,End,Submit ` +
		shell.Join(scope, "--jobs="+strings.Join(ids, ","))
}

func (slurm) readHistory(code int, output string) (observations []observation, answered bool) {
	if code != 0 {
		return nil, code == 127 || strings.Contains(output, "storage is disabled")
	}
	folds := foldsExitCodes(output)
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		if len(fields) != 6 {
			continue
		}
		id, tasks, _ := strings.Cut(strings.TrimSuffix(fields[0], "+0"), "_")
		if !number.MatchString(id) {
			continue
		}
		row := slurmRow{state: fields[1], exitCode: fields[2], start: fields[3], end: fields[4]}
		seen := observation{id: id, submittedAt: unixTime(fields[5]), Progress: row.progress()}
		seen.folded = folds && seen.State == Failed && seen.ExitCode != nil && *seen.ExitCode < 128
		observations = append(observations, perTask(seen, strings.Trim(tasks, "[]"))...)
	}
	return observations, true
}

var versionLine = regexp.MustCompile(`(?m)^version\|\S+ (\d\d\.\d\d)`)

// foldsExitCodes reports whether the sacct that printed a history may take 128 off
// a code of 128 or more, as it does before 25.11.
func foldsExitCodes(output string) bool {
	version := versionLine.FindStringSubmatch(output)
	return version == nil || version[1] < "25.11"
}

// perTask repeats an observation for each index that tasks names, if it names any.
func perTask(seen observation, tasks string) (observations []observation) {
	indexes, _, ok := parseArray(tasks)
	if !ok {
		indexes = []int{noTask}
	}
	for _, seen.task = range indexes {
		observations = append(observations, seen)
	}
	return observations
}

func (s slurm) cancel(ids []string) string {
	return s.environment() + "scancel --quiet " + shell.Join(ids...)
}

func (slurm) check() string {
	return plainSlurm + `for program in sbatch squeue scancel sinfo awk; do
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
