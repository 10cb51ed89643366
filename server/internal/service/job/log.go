package job

import (
	"context"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/platform/backoff"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/record"
)

const (
	logChunk = 1 << 20
	// The wait for more of a log grows while there is none.
	shortestLogWait, longestLogWait = 250 * time.Millisecond, 3 * time.Second
)

// LogOptions says which log to read, and how far.
type LogOptions struct {
	scheduler.Output
	Offset int64
	Follow bool
}

// logReader is one client's place in one log.
type logReader struct {
	Service
	LogOptions
	workspace *Workspace
	// file is set once the job has started, after which it cannot change.
	file string
}

// ReadLog delivers a job's output with the offset that follows it. With Follow set it also
// delivers empty chunks now and then, to show that the stream is alive. Until the job is done,
// it holds back an ending that may be the start of a secret.
func (s Service) ReadLog(ctx context.Context, project, id string, options LogOptions, deliver func(data []byte, next int64) error) error {
	r := &logReader{Service: s, LogOptions: options}
	for wait := shortestLogWait; ; {
		// The job is read first: if it was done by then, the log is complete.
		job, err := s.Stacks.Store.Job(ctx, project, id)
		if err != nil {
			return err
		}
		mask := newLogMask(job.Spec.Secrets)
		// What lies just before and after a chunk shows whether its ends are inside a secret.
		before := int(min(r.Offset, int64(mask.reach)))
		limit := before + logChunk + mask.reach
		data, err := r.read(ctx, job, r.Offset-int64(before), limit)
		outage := r.Follow && !job.Done() && r.workspace != nil && refusal.TargetUnusable.Is(err)
		if err != nil && !outage {
			return err
		}
		more := len(data) == limit
		shown, used := mask.apply(data, before, job.Done() && !more)
		r.Offset += int64(used)
		if err := deliver(shown, r.Offset); err != nil {
			return err
		}
		switch {
		case more:
			continue
		case !r.Follow || job.Done():
			return nil
		case used > 0 || job.Status.State == record.Waiting:
			wait = shortestLogWait
		}
		if err := backoff.Sleep(ctx, wait); err != nil {
			return err
		}
		wait = min(wait*3/2, longestLogWait)
	}
}

func (r *logReader) read(ctx context.Context, job *record.Job, offset int64, limit int) (data []byte, err error) {
	isTask := r.Task != nil && slices.ContainsFunc(job.Status.Tasks, func(task scheduler.Task) bool { return task.Index == *r.Task })
	switch {
	case r.Task == nil && len(job.Status.Tasks) > 0:
		return nil, refusal.Invalid.Errorf("field", "task", "the job is an array, and each task has its own log. Choose one.").
			With(remedy.ChooseTask.Remedy())
	case r.Task != nil && !isTask && job.Done():
		return nil, refusal.NotFound.Errorf("task", "", "the job has no task %d.", *r.Task)
	case job.Ref.Token == "":
		return nil, nil // it has not been submitted
	}
	if r.workspace == nil {
		r.workspace, err = r.Workspace(ctx, job.Project, WorkspaceRef{Job: job.ID})
		if err != nil {
			return nil, err
		}
	}
	file := r.file
	if file == "" {
		var settled bool
		file, settled, err = r.workspace.LogPath(ctx, job.Work(), r.Output)
		if err != nil {
			return nil, r.workspace.Explain(err)
		}
		if settled {
			r.file = file
		}
	}
	data, err = r.workspace.ReadLog(ctx, file, offset, limit)
	return data, r.workspace.Explain(err)
}
