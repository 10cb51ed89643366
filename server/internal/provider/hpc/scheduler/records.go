package scheduler

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// readRecords defines `records FOLDER KEY`. One poll calls it for every job, so
// it starts a process only to see that a live ID has not been reused.
const readRecords = `records() {
  echo "job $2"
  for file in "$1"/cancelled "$1"/expired "$1"/owner "$1"/node "$1"/try.* "$1"/task.* "$1"/ends; do
    [ -e "$file" ] || continue
    echo "file ${file##*/}"
    while IFS= read -r line; do printf '|%s\n' "$line"; done <"$file"
  done
  [ -e "$1/hand.pid" ] && read -r line <"$1/hand.pid" && kill -0 "$line" 2>/dev/null &&
    { [ ! -r /proc/self/cmdline ] || grep -qsF "/${1##*/}/minder" "/proc/$line/cmdline"; } && echo "file hand.pid"
}
`

// records is what a job's folder holds.
type records struct {
	cancelled, expired bool
	owner              string
	// node is the machine that a shell job was started on.
	node string
	// cluster is the one that a Slurm job has started on.
	cluster string
	// firstTriedAt is a time before the scheduler can have heard of the job.
	firstTriedAt time.Time
	// tries is the number of the last try, which the next three fields describe.
	tries   int
	triedAt time.Time
	// code is nil until the try has a reply.
	code   *int
	output string
	// hooksRunning is set while BeforeSubmit, AfterSubmit or the submission between them runs.
	hooksRunning bool
	tasks        map[int]taskRecord
	// ends holds the last state that was noted from the queue, by ID and task.
	ends map[string]map[int]Progress
}

type taskRecord struct {
	startedAt, endedAt time.Time
	of                 int // tasks in its array
	code               *int
	stopped            bool
	// restarted is set if Slurm had requeued the task before this start.
	restarted      bool
	stdout, stderr string
}

// parseRecords reads what `records` printed, by key.
func parseRecords(output string) map[string]*records {
	all := map[string]*records{}
	job := &records{tasks: map[int]taskRecord{}}
	file := ""
	for line := range strings.Lines(output) {
		line = strings.TrimSuffix(line, "\n")
		if key, ok := strings.CutPrefix(line, "job "); ok {
			job = &records{tasks: map[int]taskRecord{}}
			file = ""
			all[key] = job
		} else if name, ok := strings.CutPrefix(line, "file "); ok {
			file = job.open(name)
		} else if content, ok := strings.CutPrefix(line, "|"); ok {
			job.read(file, content)
		}
	}
	return all
}

// open notes that a file exists, and returns its name if its lines matter.
func (r *records) open(name string) string {
	switch kind, suffix, _ := strings.Cut(name, "."); kind {
	case "cancelled":
		r.cancelled = true
	case "expired":
		r.expired = true
	case "hand":
		r.hooksRunning = true
	case "try":
		try, _ := strconv.Atoi(suffix)
		if try <= r.tries {
			return ""
		}
		r.tries = try
		r.triedAt = time.Time{}
		r.code = nil
		r.output = ""
	}
	return name
}

func (r *records) read(file, line string) {
	word, rest, _ := strings.Cut(line, " ")
	switch kind, suffix, _ := strings.Cut(file, "."); kind {
	case "node":
		r.node = line
	case "owner":
		if number.MatchString(line) {
			r.owner = line
		}
	case "try":
		if code, err := strconv.Atoi(rest); word == "reply" && err == nil {
			r.code = &code
		} else if word == "tried-at" {
			r.triedAt = unixTime(rest)
			r.firstTriedAt = cmp.Or(r.firstTriedAt, r.triedAt)
		} else if len(r.output) < 1<<16 {
			r.output += line + "\n"
		}
	case "ends":
		r.readEnd(line)
	case "task":
		if word == "cluster" {
			r.cluster = rest
		}
		index, err := strconv.Atoi(suffix)
		if suffix == "" {
			index = noTask
		} else if err != nil || index < 0 {
			return
		}
		task := r.tasks[index]
		task.read(word, rest)
		r.tasks[index] = task
	}
}

func (r *records) readEnd(line string) {
	fields := strings.Split(line, "|")
	if len(fields) != queueFields {
		return
	}
	for _, seen := range readQueueRow("", fields) {
		if r.ends == nil {
			r.ends = map[string]map[int]Progress{}
		}
		if r.ends[seen.id] == nil {
			r.ends[seen.id] = map[int]Progress{}
		}
		r.ends[seen.id][seen.task] = seen.Progress
	}
}

// endOf returns the noted end of a task, unless the task has been requeued since.
func (r *records) endOf(id string, index int) (end Progress, ok bool) {
	end = r.ends[id][index]
	task := r.tasks[index]
	startedAgain := task.restarted && end.EndedAt.Before(task.startedAt)
	return end, end.State.Final() && !startedAgain
}

func (t *taskRecord) read(word, rest string) {
	switch fields := strings.Fields(rest); {
	case word == "start" && len(fields) == 2:
		t.startedAt = unixTime(fields[0])
		t.of, _ = strconv.Atoi(fields[1])
	case word == "end" && len(fields) >= 2:
		if code, err := strconv.Atoi(fields[1]); err == nil {
			t.endedAt = unixTime(fields[0])
			t.code = &code
			t.stopped = len(fields) > 2
		}
	case word == "restarted":
		t.restarted = true
	case word == "stdout":
		t.stdout = rest
	case word == "stderr":
		t.stderr = rest
	}
}

// size is how many tasks the job is known to have.
func (r *records) size() (size int) {
	for _, task := range r.tasks {
		size = max(size, task.of)
	}
	return size
}

// complete reports whether every task has started, and has come to an end after
// which Slurm does not requeue it.
func (r *records) complete() bool {
	for index, task := range r.tasks {
		end, noted := r.endOf(r.owner, index)
		endedItself := task.code != nil && !task.stopped
		if !endedItself && (!noted || end.Blameless) {
			return false
		}
	}
	return len(r.tasks) > 0 && len(r.tasks) >= r.size()
}
