package memory

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const (
	mib       = 1 << 20
	testLimit = 4096 * mib // so small claims share 256 MiB, and large ones 1,024
)

// fakeHeap holds what is kept, and garbage until that is collected.
type fakeHeap struct{ kept, garbage atomic.Int64 }

func (h *fakeHeap) live() int64   { return h.kept.Load() + h.garbage.Load() }
func (h *fakeHeap) collect() bool { return h.garbage.Swap(0) > 0 }

func newTestBudget() (*Budget, *fakeHeap) {
	budget := NewBudget(func() int64 { return testLimit })
	heap := &fakeHeap{}
	budget.heap = heap
	return budget, heap
}

// reserveAtOnce fails the test unless the claim grows with no wait.
func reserveAtOnce(t *testing.T, claim *Claim, bytes int64) *Claim {
	t.Helper()
	began := time.Now()
	err := claim.Reserve(t.Context(), bytes)
	if err != nil || time.Since(began) > 0 {
		t.Fatalf("reserving %d MiB gave %v after %s", bytes/mib, err, time.Since(began))
	}
	return claim
}

func TestLargeWorkWaitsItsTurnAndSmallWorkPassesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, _ := newTestBudget()
		oversize := reserveAtOnce(t, budget.ForRequest(), 2*testLimit)
		reserveAtOnce(t, budget.ForRequest(), 1024*mib)

		waited := make(chan error, 1)
		go func() { waited <- budget.ForRequest().Reserve(t.Context(), 100*mib) }()
		synctest.Wait()
		if len(waited) > 0 {
			t.Fatal("large work was admitted to a full budget")
		}
		if err := budget.ForRequest().Take(100 * mib); !errors.Is(err, ErrFull) {
			t.Errorf("work that cannot wait gave %v", err)
		}
		reserveAtOnce(t, budget.ForRequest(), maxSmallClaim)

		oversize.Release()
		if err := <-waited; err != nil {
			t.Errorf("once there was room, the work gave %v", err)
		}
	})
}

func TestAWaitEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, _ := newTestBudget()
		reserveAtOnce(t, budget.ForRequest(), testLimit)
		began := time.Now()
		err := budget.ForRequest().Reserve(t.Context(), testLimit)
		if !errors.Is(err, ErrFull) || time.Since(began) != maxWait {
			t.Errorf("a request gave %v after %s", err, time.Since(began))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if err := budget.ForOperation().Reserve(ctx, testLimit); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("an operation should wait until its context ends, but gave %v", err)
		}
	})
}

func TestClaimsThatAllGrowAllFinishWithinTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const workers, steps, step = 20, 50, 20 * mib
		budget, _ := newTestBudget()
		var held atomic.Int64
		var all sync.WaitGroup
		for range workers {
			all.Go(func() {
				claim := budget.ForRequest()
				defer claim.Release()
				for range steps {
					if err := claim.Reserve(t.Context(), step); err != nil {
						t.Error(err)
					}
					if total := held.Add(step); total > testLimit/16+testLimit/4+steps*step {
						t.Errorf("%d MiB are held", total/mib)
					}
					time.Sleep(time.Millisecond)
				}
				held.Add(-steps * step)
			})
		}
		all.Wait()
		if budget.small != 0 || budget.large != 0 || budget.oversize != nil {
			t.Errorf("the budget is not empty: %d, %d, %v", budget.small, budget.large, budget.oversize)
		}
	})
}

func TestALongOperationCountsByWhatItKeeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, heap := newTestBudget()
		reserveAtOnce(t, budget.ForOperation(), testLimit)
		began := time.Now()
		next := budget.ForRequest()
		err := next.Reserve(t.Context(), testLimit)
		if err != nil || time.Since(began) != expireAfter {
			t.Fatalf("behind an operation, a request gave %v after %s", err, time.Since(began))
		}
		next.Release()

		heap.garbage.Store(testLimit / 2)
		reserveAtOnce(t, budget.ForRequest(), testLimit).Release()

		heap.kept.Store(testLimit / 2)
		if err := budget.ForRequest().Reserve(t.Context(), testLimit/4); !errors.Is(err, ErrFull) {
			t.Errorf("with half of the memory in use, a large request gave %v", err)
		}
		reserveAtOnce(t, budget.ForRequest(), mib)
		reserveAtOnce(t, budget.ForOperation(), testLimit/4).Release()
	})
}
