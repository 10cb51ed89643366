package scheduler

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/belay-run/belay/server/internal/platform/shell"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
)

// Shell starts each job at once, as a process group on the host itself.
var Shell Scheduler = plainShell{}

// shellTasksAtOnce bounds an array that sets no limit, since nothing queues.
const shellTasksAtOnce = 8

type plainShell struct{}

func (plainShell) Name() string             { return "shell" }
func (s plainShell) on(string) Scheduler    { return s }
func (plainShell) startEndRecorder() string { return "" }

func (plainShell) prepare(job Job, _ int) string { return putFile("batch", wrapper(job)) }

func (plainShell) Ignored(job Job) (fields []string) {
	for _, resource := range job.named() {
		if resource.value != "" && resource.field != "Time" && resource.field != "Array" {
			fields = append(fields, resource.field)
		}
	}
	if len(job.Options) > 0 {
		fields = append(fields, "Options")
	}
	if len(directives(job.Script)) > 0 {
		fields = append(fields, "#SBATCH lines")
	}
	return fields
}

// launch runs the tasks in a few lanes. The wrapper leads the process group, so
// `kill 0` reaches nothing but what the job has started. As on Slurm, that ends
// with the job.
func launch(job Job) string {
	var text strings.Builder
	text.WriteString(leaderFunctions(job.jobTag()) + `belay_id=$$
belay_own
uname -n >"$belay_folder/node"
trap 'trap "" TERM; belay_stopped=1; { belay_send TERM; sleep 5; belay_kill; } &' TERM
`)
	if limit, _ := parseTimeLimit(job.Time); limit > 0 {
		const timer = `sh -c 'sleep "$1" & trap "kill $!; exit" USR1; wait $! && : >"$2" && kill 0' sh %d "$belay_folder/expired" &`
		fmt.Fprintf(&text, timer+"\nbelay_timer=$!\n", int(limit.Seconds()))
	}
	stem := shell.Quote(job.logStem())
	if indexes, atOnce, isArray := parseArray(job.Array); isArray {
		if atOnce == 0 {
			atOnce = shellTasksAtOnce
		}
		lanes := make([][]string, min(atOnce, len(indexes)))
		for i, index := range indexes {
			lanes[i%len(lanes)] = append(lanes[i%len(lanes)], strconv.Itoa(index))
		}
		for _, lane := range lanes {
			fmt.Fprintf(&text, `for belay_index in %s; do
  export SLURM_ARRAY_TASK_ID=$belay_index SLURM_ARRAY_TASK_COUNT=%d
  belay_task $belay_index %[2]d >>%s.$belay_index.log 2>&1
  [ -z "$belay_stopped" ] || break
done &
belay_lanes="$belay_lanes $!"
`, strings.Join(lane, " "), len(indexes), stem)
		}
	} else {
		fmt.Fprintf(&text, "belay_task '' 1 >>%s.log 2>&1 &\nbelay_lanes=$!\n", stem)
	}
	text.WriteString(`for belay_lane in $belay_lanes; do
  while wait $belay_lane; kill -0 $belay_lane 2>/dev/null; do :; done
done
[ -z "$belay_timer" ] || kill -s USR1 $belay_timer
`)
	if job.Lingers {
		text.WriteString(`[ -n "$belay_stopped" ] || exit` + "\n")
	}
	text.WriteString("belay_clear\n")
	return text.String()
}

// submit tags the wrapper's command line, and returns once it shows the tag.
func (plainShell) submit(job Job) string {
	return detach + `detach ` + wrapperShell(job) + ` "$belay_folder/batch" belay-job=` + job.key() + ` >"$belay_folder/wrapper.log" 2>&1 &
until [ -s "$belay_folder/owner" ] || ! kill -0 $! 2>/dev/null; do sleep 0.01 2>/dev/null || sleep 1; done
[ -s "$belay_folder/owner" ] || { cat "$belay_folder/wrapper.log"; false; }`
}

func (plainShell) readReply(code int, output string) reply {
	if code != 0 {
		return reply{verdict: rejected, message: host.Excerpt(output)}
	}
	return reply{verdict: accepted}
}

func (plainShell) list() string {
	return `if [ -r /proc/self/cmdline ]; then
  printf '%s\n' /proc/[0-9]*/cmdline | LC_ALL=C xargs grep -aHos 'belay-job=[A-Za-z0-9-][A-Za-z0-9/-]*'
  true
else
  ps -ww -u "$(id -u)" -o pid= -o args=
fi`
}

var taggedProcess = regexp.MustCompile(`(?m)^(?:/proc/| *)(\d{1,10})\b.*belay-job=([A-Za-z0-9-]+/[A-Za-z0-9-]+)`)

func (plainShell) readList(output string) (observations []observation) {
	for _, process := range taggedProcess.FindAllStringSubmatch(output, -1) {
		// Skip IDs 0 and 1: to `kill`, -1 means every process and -0 the caller's own group.
		if pid, _ := strconv.Atoi(process[1]); pid > 1 {
			observations = append(observations, observation{
				key:      process[2],
				id:       process[1],
				task:     noTask,
				Progress: Progress{State: Running},
			})
		}
	}
	return observations
}

func (plainShell) history([]string) string                       { return "" }
func (plainShell) readHistory(int, string) ([]observation, bool) { return nil, true }

// cancel signals process groups. It ignores errors, as some IDs are the wrapper's subshells, which lead no group.
func (plainShell) cancel(ids []string) string {
	return "for id in " + shell.Join(ids...) + `; do kill -s TERM -- "-$id" 2>/dev/null; done; true`
}

func (plainShell) check() string {
	return `command -v setsid >/dev/null || command -v perl >/dev/null || ` +
		`{ echo "neither setsid nor perl is installed, and one is needed to detach a job" >&2; exit 1; }
uname -sr`
}

func (plainShell) readCheck(output string) Report { return Report{Version: strings.TrimSpace(output)} }
