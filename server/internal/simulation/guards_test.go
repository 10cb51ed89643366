package simulation

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/belay-run/belay/server/internal/daemon/wiring"
	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/platform/duty"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/store"
)

// These tests cause panics outside any handler, in goroutines where one would end the server.

// faultyCloud is the cloud, with a connection that panics in one of its methods.
type faultyCloud struct {
	cloudProvider
	method string
}

func (c faultyCloud) Open(map[string]string) (provider.Connection, error) { return c, nil }

func (c faultyCloud) Account(ctx context.Context) (string, error) {
	if c.method == "Account" {
		panic("injected")
	}
	return c.cloudProvider.Account(ctx)
}

func (faultyCloud) Survey(context.Context) provider.Survey { panic("injected") }

// replicaThatPanicsIn returns another server of the same database, for work that starts no operation.
func (s *script) replicaThatPanicsIn(method string) *stack.Service {
	types := provider.NewRegistry(faultyCloud{cloudProvider{world: s.world}, method})
	return wiring.NewCore(s.Store, types, s.world, "home").Stacks
}

func TestAPanicInAScanFailsTheScan(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("A Thing"))
		inspector := s.replicaThatPanicsIn("Survey").Engine.Inspect(s.ctx, s.stack("s"), nil)
		_, err := inspector.Scan(s.rows(s.stackID)[0].Binding)
		if err == nil {
			t.Fatal("the scan passed for complete")
		}
		wantText(t, err.Error(), "a fault in Belay")
	})
}

func TestAPanicWhileConnectingLeavesAllDriftUnchecked(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("A Thing", "B Thing"))
		drifts, err := s.replicaThatPanicsIn("Account").DetectDrift(s.ctx, project, "s")
		must(t, err)
		if len(drifts) != 2 || drifts[0].State != stack.Unchecked || drifts[1].State != stack.Unchecked {
			t.Fatalf("the drift is %+v", drifts)
		}
		wantText(t, drifts[0].Problem, "a fault in Belay")
	})
}

// idleQueue takes operations, and leaves them for the test to run.
type idleQueue struct{ *world }

func (idleQueue) Enqueue(context.Context, *store.Tx, *record.Operation, int, string) (int64, error) {
	return 1, nil
}

// panickyCommit panics in the first commit.
type panickyCommit struct {
	*world
	once sync.Once
}

func (h *panickyCommit) BeforeCommit(context.Context) error {
	h.once.Do(func() { panic("injected") })
	return nil
}

func TestAPanicInTheJournalBreaksOffTheOperationUntilItIsResumed(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		idle := wiring.NewCore(s.Store, s.Types, idleQueue{s.world}, "home").Stacks
		op, err := idle.Apply(s.ctx, request, applicationOf(resources("A Thing")))
		must(t, err)
		op, err = s.Operations.Claim(s.ctx, project, op.ID, op.Epoch, "first")
		must(t, err)
		s.Store.Hooks = &panickyCommit{world: s.world}
		err = s.Engine.Run(s.ctx, op, engine.Control{Stored: s.Operations.Wake, Lease: func(context.Context) error { return nil }})
		if !errors.Is(err, duty.ErrPanicked) {
			t.Fatalf("the operation gave %v", err)
		}
		s.wantCloud() // no intent became durable, so nothing may have been made

		s.ends(record.CreateComplete)(op, s.Operations.Reassign(s.ctx, op, false))
		s.wantCloud("A#1")
	})
}

func TestAPanicInFollowingAJobEndsThatJobAndItsRun(t *testing.T) {
	scenario(t, func(t *testing.T, s *script) {
		s.up(record.CreateComplete, resources("A Thing"))
		current := s.stack("s")
		op := operation.New(current, record.KindRun, record.RunOptions{Run: 1})
		// The follower takes any job's target for a cluster, and this one is the cloud.
		job := &record.Job{
			ID: record.NewID(), Project: project, StackID: current.ID, Name: "Solve", Run: record.Run{Number: 1, OperationID: op.ID},
			Binding: s.rows(s.stackID)[0].Binding, Ref: scheduler.Ref{Group: "group"}, Attempt: 1, Spec: &record.JobSpec{},
			Status: scheduler.Status{Progress: scheduler.Progress{State: scheduler.Running}},
		}
		op = s.ends(record.CreateComplete)(op, s.Store.Change(s.ctx, project, func(tx *store.Tx) error {
			return errors.Join(tx.AddJobs(s.ctx, job), s.Operations.Start(s.ctx, tx, current, op))
		}))
		s.wantCauses(op, "Solve")
		wantText(t, op.Reason, "a fault in Belay")
		jobs, err := s.Store.JobsOfRun(s.ctx, current.ID, 1)
		must(t, err)
		if !jobs[0].Done() || jobs[0].Status.State != scheduler.Unknown {
			t.Errorf("the job is %+v", jobs[0].Status)
		}
		s.destroyAll()
	})
}
