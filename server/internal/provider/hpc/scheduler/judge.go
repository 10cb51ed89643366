package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Timeouts says how long to wait for evidence about a job before acting without it.
type Timeouts struct {
	// Submission is how long a job whose reply was lost has to show up before it
	// is submitted again. Should both copies come to exist, only one runs.
	Submission time.Duration
	// Retry is the least time between tries, after the scheduler has said to try later.
	Retry time.Duration
	// Missing is how long accounting and the shared file system have to tell
	// how a job ended, once the queue has forgotten it.
	Missing time.Duration
}

var defaultTimeouts = Timeouts{Submission: 2 * time.Minute, Retry: 10 * time.Second, Missing: 5 * time.Minute}

// evidence is what one poll found out about one job.
type evidence struct {
	now time.Time // by the cluster's clock
	*records
	reply reply
	// queue is the job's part of the scheduler's list, which was made before the records
	// were read. queueFault says why the list could not be made, if so.
	queue      []observation
	queueFault string
	// history is from accounting. historyDown is set if that did not answer.
	history     []observation
	historyDown bool
	// cluster is where the queue is from, if that is not the host's own.
	cluster string
	// local is set if the queue is the host's own processes.
	local bool
}

// finding is a job's status, and what is to be done about it.
type finding struct {
	Status
	// try is the number of the submission to make now, if one is due.
	try int
	// kill holds IDs that bear the job's token and must not go on.
	kill []string
	// cluster is where those IDs are, if that is not the host's own.
	cluster string
}

// id returns the copy of the job that counts: the one that started first, or
// else the one that has been followed so far.
func (e evidence) id(before Status) string {
	if e.owner != "" {
		return e.owner
	}
	if len(e.queue) == 0 && before.ID == "" && len(e.ends) > 0 {
		return slices.Min(slices.Collect(maps.Keys(e.ends))) // it ended before it could start
	}
	if len(e.queue) == 0 || slices.ContainsFunc(e.queue, func(s observation) bool { return s.id == before.ID }) {
		return before.ID
	}
	return e.queue[0].id
}

// judge decides how a job stands.
func judge(before Status, e evidence, timeouts Timeouts) finding {
	found := judgeJob(before, e, timeouts)
	if e.cancelled && e.hooksRunning && found.Done() {
		found.Progress = Progress{
			State:     Submitting,
			Reason:    "the commands around its submission are being stopped",
			StartedAt: found.StartedAt,
		}
		found.Lost = false
		if found.Accepted {
			found.State = Running
		}
	}
	return found
}

func judgeJob(before Status, e evidence, timeouts Timeouts) finding {
	found := finding{Status: Status{ID: e.id(before)}, cluster: e.cluster}
	for _, seen := range e.queue {
		// After only one try, another job with the token is one that the script submitted.
		secondCopy := e.tries > 1 && e.owner != "" && seen.id != e.owner && !e.local
		if !seen.State.Final() && (e.cancelled || secondCopy) && !slices.Contains(found.kill, seen.id) {
			found.kill = append(found.kill, seen.id)
		}
	}
	found.Accepted = before.Accepted || found.ID != "" || e.reply.verdict == accepted
	if !found.Accepted {
		found.Progress, found.try = judgeSubmission(e, timeouts)
		return found
	}

	tasks := judgeTasks(before, found.ID, e)
	if task, single := tasks[noTask]; single && len(tasks) == 1 {
		found.Progress = task
	} else {
		delete(tasks, noTask)
		for _, index := range slices.Sorted(maps.Keys(tasks)) {
			found.Tasks = append(found.Tasks, Task{index, tasks[index]})
		}
		found.Progress = mergeTasks(found.Tasks, e.size())
	}

	listed := slices.ContainsFunc(e.queue, func(s observation) bool { return !s.State.Final() && (s.id == found.ID || e.local) })
	switch {
	case listed && (found.State.Final() || e.local):
		found.Progress = Progress{State: Running, StartedAt: found.StartedAt}
	case found.Blameless && !e.cancelled && e.now.Sub(found.EndedAt) < requeueWait:
		found.Progress = Progress{State: Running, Reason: found.Reason + ", and may be requeued", StartedAt: found.StartedAt}
	case listed || found.State.Final():
	case e.queueFault != "":
		found.State = Unknown
		found.Reason = e.queueFault
	case e.cancelled:
		found.State = Cancelled
		found.Reason = ""
	case e.expired:
		found.State = Failed
		found.Reason = outOfTime
	default:
		found.State = Unknown
		found.Reason = "the scheduler no longer lists it, and there is no record of how it ended"
		found.MissingSince = cmp.Or(before.MissingSince, e.now)
		found.Lost = !e.historyDown && e.now.Sub(found.MissingSince) >= timeouts.Missing
	}
	for i, task := range found.Tasks {
		if found.Done() && !task.State.Final() {
			found.Tasks[i].State = found.State
			found.Tasks[i].Reason = ""
		}
	}
	return found
}

// judgeSubmission is for a job that is not known to exist.
func judgeSubmission(e evidence, timeouts Timeouts) (progress Progress, try int) {
	waited := e.now.Sub(e.triedAt)
	wait := timeouts.Submission
	progress = Progress{State: Submitting, Reason: e.reply.message}
	switch {
	case e.cancelled && e.code != nil && *e.code == unprepared:
		return Progress{State: Cancelled}, 0
	case e.reply.verdict == rejected:
		return Progress{State: Failed, Reason: "it was not accepted: " + e.reply.message, EndedAt: e.triedAt}, 0
	case e.tries > 0 && e.queueFault != "":
		return Progress{State: Unknown, Reason: e.queueFault}, 0
	case e.cancelled && (e.tries == 0 || e.reply.verdict == deferred || waited >= min(wait, cancelWait)):
		return Progress{State: Cancelled}, 0
	case e.cancelled || e.hooksRunning && e.code == nil:
		return progress, 0
	case e.reply.verdict == deferred:
		wait = min(timeouts.Retry*time.Duration(e.tries), 30*timeouts.Retry)
	}
	if e.tries == 0 || waited >= wait {
		try = e.tries + 1
	}
	return progress, try
}

// requeueWait is how long Slurm may show a node's failure or a pre-emption
// before it requeues the job by itself.
const requeueWait = 10 * time.Second

// cancelWait is how long a cancel waits for a job whose reply was lost. One
// that shows up later still finds that it was cancelled, and runs nothing.
const cancelWait = 15 * time.Second

// judgeTasks gives each task its state from the best source that has one. Best first, those are: the queue,
// an end that was seen before, an end that was noted from the queue, accounting, and the wrapper's record.
// The loops below go from the worst to the best, each overwriting the last.
func judgeTasks(before Status, id string, e evidence) map[int]Progress {
	tasks := map[int]Progress{}
	for _, task := range before.Tasks {
		tasks[task.Index] = Progress{State: Unknown, StartedAt: task.StartedAt}
	}
	for index, record := range e.tasks {
		tasks[index] = record.progress(e)
	}
	for _, seen := range e.history {
		if seen.State.Final() && !e.predates(seen) { // a state that is not final only shows that accounting lags
			_, ran := e.tasks[seen.task]
			// A cancelled task that never ran has Belay's own exit code, which is exact. See the last loop.
			seen.folded = seen.folded && (ran || !e.cancelled)
			tasks[seen.task] = withWholeExitCode(seen, tasks[seen.task])
		}
	}
	for index := range e.ends[id] {
		// Accounting may know what came of a task that was requeued after a blameless end.
		end, noted := e.endOf(id, index)
		superseded := end.Blameless && tasks[index].EndedAt.After(end.EndedAt)
		if noted && !superseded {
			tasks[index] = end
		}
	}
	for _, task := range before.Tasks {
		if task.State.Final() {
			tasks[task.Index] = task.Progress
		}
	}
	for _, seen := range e.queue {
		if seen.id == id && !e.local {
			tasks[seen.task] = seen.Progress
		}
	}
	for index, task := range tasks {
		// A task that starts after its cancel exits with 1, and runs nothing.
		if _, ran := e.tasks[index]; e.cancelled && !ran && task.State == Failed && task.ExitCode != nil {
			tasks[index] = Progress{State: Cancelled, EndedAt: task.EndedAt}
		}
	}
	return tasks
}

// clockSkew is how far a controller's clock can be from a login node's before
// munge refuses their messages.
const clockSkew = 5 * time.Minute

// predates reports whether accounting's row is for an older job of the same
// number. Slurm uses numbers again once they run out, or its state is cleared.
func (e evidence) predates(seen observation) bool {
	return !seen.submittedAt.IsZero() && seen.submittedAt.Before(e.firstTriedAt.Add(-clockSkew))
}

// withWholeExitCode uses the wrapper's record to resolve an exit code from which sacct may have taken 128. With
// no record to match it, the task has no exit code, and its reason gives both candidates.
func withWholeExitCode(accounted observation, recorded Progress) Progress {
	if !accounted.folded {
		return accounted.Progress
	}
	progress := accounted.Progress
	code := *accounted.ExitCode
	if recorded.ExitCode != nil && *recorded.ExitCode%128 == code {
		progress.ExitCode = recorded.ExitCode
		progress.Reason = recorded.Reason
		return progress
	}
	progress.ExitCode = nil
	progress.Reason = fmt.Sprintf("exit code %d or %d, which sacct does not tell apart", code, code+128)
	return progress
}

func (t taskRecord) progress(e evidence) Progress {
	progress := Progress{StartedAt: t.startedAt, EndedAt: t.endedAt}
	switch {
	case t.code == nil && e.local && len(e.queue) > 0:
		progress.State = Running
	case t.code == nil:
		progress.State = Unknown
	case t.stopped && e.queueFault != "":
		progress.State = Unknown // it may have been requeued
	case t.stopped && e.cancelled:
		progress.State = Cancelled
	case t.stopped && e.expired:
		progress.State = Failed
		progress.Reason = outOfTime
	case t.stopped:
		progress.State = Failed
		progress.Reason = "it was told to stop: by its time limit, by pre-emption or by hand"
	case *t.code == 0:
		progress.State = Succeeded
		progress.ExitCode = t.code
	default:
		progress.State = Failed
		progress.ExitCode = t.code
		progress.Reason = fmt.Sprintf("exit code %d", *t.code)
	}
	return progress
}

// mergeTasks sums up an array of at least size tasks. It has ended when all of
// them have, and succeeded if all did.
func mergeTasks(tasks []Task, size int) Progress {
	rank := []State{Succeeded, Cancelled, Failed, Unknown, Pending, Running}
	var worst Task
	var merged Progress
	count := map[State]int{}
	blameless := true
	for i, task := range tasks {
		if i == 0 || slices.Index(rank, task.State) > slices.Index(rank, worst.State) {
			worst = task
		}
		if merged.StartedAt.IsZero() || !task.StartedAt.IsZero() && task.StartedAt.Before(merged.StartedAt) {
			merged.StartedAt = task.StartedAt
		}
		if task.EndedAt.After(merged.EndedAt) {
			merged.EndedAt = task.EndedAt
		}
		count[task.State]++
		blameless = blameless && (task.Blameless || task.State == Succeeded)
	}
	merged.State = worst.State
	merged.Reason = worst.Reason
	merged.ExitCode = worst.ExitCode
	switch {
	case len(tasks) == 0 || len(tasks) < size && worst.State.Final():
		return Progress{State: Unknown, StartedAt: merged.StartedAt}
	case worst.State == Pending && count[Pending] < len(tasks):
		merged.State = Running
		merged.Reason = ""
	case worst.State == Failed:
		merged.Blameless = blameless
		merged.Reason = fmt.Sprintf("%d of %d tasks failed; task %d: %s", count[Failed], len(tasks), worst.Index, worst.Reason)
	}
	if !merged.State.Final() {
		merged.EndedAt = time.Time{}
	}
	return merged
}
