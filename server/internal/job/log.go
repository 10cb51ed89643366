package job

import (
	"context"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/refusal"
	"github.com/belay-run/belay/server/internal/retry"
	"github.com/belay-run/belay/server/internal/scheduler"
	"github.com/belay-run/belay/server/internal/value"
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

// ReadLog delivers a job's output with the offset that follows it. When it
// follows, it also delivers nothing now and then, to show that it is alive.
func (s Service) ReadLog(ctx context.Context, project, id string, options LogOptions, deliver func(data []byte, next int64) error) error {
	r := &logReader{Service: s, LogOptions: options}
	for wait := shortestLogWait; ; {
		// The job is read first: if it was done by then, the log is complete.
		job, err := s.Stacks.Store.Job(ctx, project, id)
		if err != nil {
			return err
		}
		data, err := r.read(ctx, job)
		outage := r.Follow && !job.Done() && r.workspace != nil && refusal.TargetUnusable.Is(err)
		if err != nil && !outage {
			return err
		}
		r.Offset += int64(len(data))
		if err := deliver([]byte(value.Redact(string(data), job.Spec.Secrets)), r.Offset); err != nil {
			return err
		}
		switch {
		case len(data) == logChunk:
			continue
		case !r.Follow || job.Done():
			return nil
		case len(data) > 0 || job.Status.State == record.Waiting:
			wait = shortestLogWait
		}
		if err := retry.Sleep(ctx, wait); err != nil {
			return err
		}
		wait = min(wait*3/2, longestLogWait)
	}
}

func (r *logReader) read(ctx context.Context, job *record.Job) (data []byte, err error) {
	isTask := r.Task != nil && slices.ContainsFunc(job.Status.Tasks, func(task scheduler.Task) bool { return task.Index == *r.Task })
	switch {
	case r.Task == nil && len(job.Status.Tasks) > 0:
		return nil, refusal.Invalid.Errorf("field", "task", "the job is an array, and each task has its own log. Choose one with --task.")
	case r.Task != nil && !isTask && job.Done():
		return nil, refusal.NotFound.Errorf("task", "", "the job has no task %d.", *r.Task)
	case job.Ref.Token == "":
		return nil, nil // it has not been submitted
	}
	if r.workspace == nil {
		if r.workspace, err = r.Workspace(ctx, job.Project, WorkspaceRef{Job: job.ID}); err != nil {
			return nil, err
		}
	}
	file := r.file
	if file == "" {
		var settled bool
		if file, settled, err = r.workspace.LogPath(ctx, job.Work(), r.Output); err != nil {
			return nil, r.workspace.Explain(err)
		}
		if settled {
			r.file = file
		}
	}
	data, err = r.workspace.ReadLog(ctx, file, r.Offset, logChunk)
	return data, r.workspace.Explain(err)
}
