package workflow

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/platform/backoff"
	"github.com/belay-run/belay/server/internal/platform/duty"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/template/value"
)

// reconnectEvery is how often a job that is out of reach tries its target again.
const reconnectEvery = 3 * time.Second

// follower follows one job through all its attempts. It records every change but the last, which the run records.
type follower struct {
	Runner
	runtime engine.WorkflowRuntime
	job     record.Job
	cancel  <-chan struct{}
}

// RefOf returns where the submissions of a job resource go, less their token.
func RefOf(row *record.Resource) scheduler.Ref { return hpc.JobOf(row.Object.Spec).Ref }

// runToEnd submits and follows the job, with retries, and returns nil once it is done.
func (f *follower) runToEnd(ctx context.Context) error {
	if f.job.Ref.Group == "" && !f.findWorkspace() {
		return nil
	}
	if f.job.Binding.Kind == provider.Simulated {
		f.job.Status.Progress = scheduler.Progress{
			State:     scheduler.Succeeded,
			Reason:    "simulated",
			ExitCode:  new(0),
			StartedAt: time.Now(),
			EndedAt:   time.Now(),
		}
		return nil
	}
	for !f.job.Done() {
		if err := f.attempt(ctx); err != nil {
			return err
		}
		if status := f.job.Status; status.Done() && status.Blameless && f.job.Attempt <= f.job.Spec.Retries && !f.cancelled() {
			f.notice("Attempt %d failed: %s. It is submitted again.", f.job.Attempt, status.Reason)
			f.job.Attempt++
			f.job.Status = scheduler.Status{Progress: scheduler.Progress{State: record.Waiting}}
		}
	}
	return nil
}

// findWorkspace fills in the workspace of a single job, which was accepted before that
// was made. If there is none, it fails the job and reports false.
func (f *follower) findWorkspace() bool {
	i := slices.IndexFunc(f.runtime.Rows, func(row *record.Resource) bool { return row.Type == hpc.JobType && row.Standing == record.Live })
	if i < 0 {
		f.fail("its workspace could not be made: "+f.runtime.Stack.Reason, f.runtime.Stack.Remedies...)
		return false
	}
	f.job.Ref = RefOf(f.runtime.Rows[i])
	return true
}

func (f *follower) fail(why string, remedies ...remedy.Remedy) {
	f.job.Status.State = scheduler.Failed
	f.job.Status.Reason = strings.TrimSuffix(why, ".")
	f.job.Status.Remedies = remedies
}

func (f *follower) cancelled() bool {
	select {
	case <-f.cancel:
		return true
	default:
		return false
	}
}

func (f *follower) notice(format string, args ...any) {
	f.runtime.Record(engine.Entry{Events: []record.Event{{Path: f.job.Name, Message: fmt.Sprintf(format, args...)}}})
}

// attempt follows the job until it is done, or its target has to be opened anew.
func (f *follower) attempt(ctx context.Context) error {
	session, err := f.Targets.Connect(ctx, f.job.Project, f.job.Binding)
	if err != nil {
		if f.job.Status.State == record.Waiting && refusal.TargetUnusable.Is(err) {
			f.fail(err.Error(), remedy.Of(err)...)
			return nil
		}
		if status := f.job.Status; status.State != record.Waiting && ctx.Err() == nil {
			status.State = scheduler.Unknown
			status.Reason = err.Error()
			status.Remedies = remedy.Of(err)
			f.report(status, nil)
		}
		return backoff.Sleep(ctx, reconnectEvery)
	}
	cluster := session.Connection.(*hpc.Connection).Cluster

	from := f.job.Status
	if from.State == record.Waiting {
		if part := cluster.Scheduler.Exposes(f.job.Spec.Work, f.job.Spec.Secrets); part != "" {
			f.fail("it was not submitted, since a secret in its " + part + " would show to the cluster's other users")
			return nil
		}
		if ignored := cluster.Scheduler.Ignored(f.job.Spec.Work); len(ignored) > 0 && f.job.Attempt == 1 {
			f.notice("A target of kind %s has no use for its %s.", cluster.Scheduler.Name(), strings.Join(ignored, ", "))
		}
		f.job.Ref.Token = hpc.SubmissionPrefix + f.job.ID + "-" + strconv.Itoa(f.job.Attempt)
		f.report(scheduler.Status{Progress: scheduler.Progress{State: scheduler.Submitting}}, nil)
		if err := f.runtime.Commit(); err != nil {
			return err
		}
		from = scheduler.Status{}
	}

	current, superseded := context.WithCancel(ctx)
	defer superseded()
	var outOfReach atomic.Bool
	outOfReach.Store(from.State == scheduler.Unknown)
	go duty.Keep(current, f.Store.Log, "watching a job's target", func(ctx context.Context) {
		f.watchTarget(ctx, session, &outOfReach, superseded)
	})
	_, _ = cluster.Run(current, f.job.Work(), scheduler.Follower{From: from, Cancel: f.cancel, Report: func(status scheduler.Status) error {
		outOfReach.Store(status.State == scheduler.Unknown)
		f.report(status, session.Secrets)
		return nil
	}}) // it fails only when its context ends
	return ctx.Err()
}

// watchTarget calls superseded when the target is out of reach and its settings have changed.
// So a run that lasts for days can outlive the key that it began with.
func (f *follower) watchTarget(ctx context.Context, session *target.Session, outOfReach *atomic.Bool, superseded func()) {
	for backoff.Sleep(ctx, reconnectEvery) == nil {
		if !outOfReach.Load() {
			continue
		}
		if latest, err := f.Targets.Connect(ctx, f.job.Project, f.job.Binding); err == nil && latest != session {
			superseded()
		}
	}
}

func (f *follower) report(status scheduler.Status, secrets []string) {
	secrets = withLines(slices.Concat(secrets, f.job.Spec.Secrets))
	status.Reason = strings.ToValidUTF8(value.Redact(status.Reason, secrets), "\uFFFD")
	status.Remedies = remedy.Complete(status.Remedies, remedy.Remedy{Target: f.job.Binding.Target})
	changed := status.State != f.job.Status.State
	f.job.Status = status
	if status.Done() {
		return
	}
	entry := entryOf(f.job)
	if !changed {
		entry.Events = nil
	}
	f.runtime.Record(entry)
}

// withLines adds the lines of each secret that has several. A reason puts what the
// cluster printed on one line, where the whole secret would not be found.
func withLines(secrets []string) []string {
	const shortest = 6 // a shorter line, such as a script's "fi", would mask ordinary words
	all := slices.Clone(secrets)
	for _, secret := range secrets {
		for line := range strings.Lines(secret) {
			line = strings.TrimSpace(line)
			if line != secret && len(line) >= shortest {
				all = append(all, line)
			}
		}
	}
	return all
}
