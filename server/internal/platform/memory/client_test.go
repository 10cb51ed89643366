package memory

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// stalled starts a request that waits on its client until it is cut off, which the result tells.
func stalled(t *testing.T, budget *Budget, bytes int64) *atomic.Bool {
	t.Helper()
	var cut atomic.Bool
	var claim *Claim
	var done func()
	claim = budget.ForClient(func() {
		cut.Store(true)
		go func() {
			done()
			claim.Release()
		}()
	})
	done = reserveAtOnce(t, claim, bytes).AwaitClient()
	return &cut
}

func TestAClaimThatShrinksMakesWayForTheNextOversizeOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, _ := newTestBudget()
		replying := reserveAtOnce(t, budget.ForRequest(), testLimit)
		if err := budget.ForRequest().Take(testLimit); !errors.Is(err, ErrFull) {
			t.Fatalf("a second oversize claim gave %v", err)
		}
		replying.Shrink(100 * mib)
		reserveAtOnce(t, budget.ForRequest(), testLimit)
		if err := budget.ForRequest().Take(1000 * mib); !errors.Is(err, ErrFull) {
			t.Errorf("what is left of the claim should still count, but more gave %v", err)
		}
	})
}

func TestASlowClientLosesItsRoomOnlyToWorkThatCanUseIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, _ := newTestBudget()
		small, lesser := stalled(t, budget, mib), stalled(t, budget, 400*mib)
		greater, oversize := stalled(t, budget, 600*mib), stalled(t, budget, testLimit)

		began := time.Now()
		if err := budget.ForRequest().Reserve(t.Context(), testLimit); err != nil {
			t.Fatal(err)
		}
		if waited := time.Since(began); waited < defaultClientWait || waited > defaultClientWait+collectEvery {
			t.Errorf("oversize work waited for %s", waited)
		}
		if !oversize.Load() || greater.Load() {
			t.Error("only the oversize claim was in the way")
		}

		reserveAtOnce(t, budget.ForRequest(), 500*mib)
		if !greater.Load() || lesser.Load() || small.Load() {
			t.Error("the greater of the large claims was enough")
		}
		if err := budget.ForRequest().Reserve(t.Context(), 900*mib); !errors.Is(err, ErrFull) || lesser.Load() {
			t.Errorf("work that no slow client keeps out gave %v, and should cut off none", err)
		}
	})
}

func TestTheWaitsOnAClientAddUpAndTheServersOwnTimeDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, _ := newTestBudget()
		cut := false
		claim := reserveAtOnce(t, budget.ForClient(func() { cut = true }), testLimit)
		time.Sleep(time.Hour)
		for waited := time.Second; waited <= defaultClientWait; waited += time.Second {
			done := claim.AwaitClient()
			time.Sleep(time.Second)
			if err := budget.ForRequest().Take(testLimit); !errors.Is(err, ErrFull) || cut != (waited == defaultClientWait) {
				t.Fatalf("after %s, other work got %v, and the client being cut off is %t", waited, err, cut)
			}
			done()
		}
	})
}
