package memory

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// expand passes a meter the weight of a template, a little at a time.
func expand(meter func(int) error, weight int) error {
	for range weight / meterStep {
		if err := meter(meterStep); err != nil {
			return err
		}
	}
	return nil
}

func TestOnAFullHeapALargeChangeFailsAndItsRollbackDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, heap := newTestBudget()
		heap.kept.Store(testLimit / 4 * 3)
		ctx := WithClaim(t.Context(), budget.ForOperation())
		defer ClaimOf(ctx).Release()
		if err := expand(ChangeMeter(ctx), 8*mib); err != nil {
			t.Errorf("a small change gave %v", err)
		}

		began := time.Now()
		change := ChangeMeter(ctx)
		if err := expand(change, 100*mib); !errors.Is(err, errCrowded) || time.Since(began) != maxWait {
			t.Fatalf("a large change gave %v after %s", err, time.Since(began))
		}
		if change(0) == nil {
			t.Error("the meter forgot its failure, so a template that it cut short could be cached")
		}
		if err := expand(RollbackMeter(ctx), 100*mib); err != nil {
			t.Errorf("the rollback gave %v", err)
		}
	})
}

func TestAChangeGoesOnOnceTheHeapHasRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget, heap := newTestBudget()
		heap.kept.Store(testLimit / 4 * 3)
		time.AfterFunc(time.Minute, func() { heap.garbage.Store(heap.kept.Swap(0)) })
		ctx := WithClaim(t.Context(), budget.ForOperation())
		defer ClaimOf(ctx).Release()
		began := time.Now()
		if err := expand(ChangeMeter(ctx), 100*mib); err != nil || time.Since(began) < time.Minute {
			t.Errorf("the change gave %v after %s", err, time.Since(began))
		}
	})
}

func TestAnOperationWaitsForItsTurnHoweverLongThatTakes(t *testing.T) {
	for name, meter := range map[string]func(context.Context) func(int) error{"change": ChangeMeter, "rollback": RollbackMeter} {
		synctest.Test(t, func(t *testing.T) {
			budget, _ := newTestBudget()
			reserveAtOnce(t, budget.ForRequest(), testLimit/largeShare)
			time.AfterFunc(time.Hour, reserveAtOnce(t, budget.ForRequest(), testLimit).Release)
			ctx := WithClaim(t.Context(), budget.ForOperation())
			defer ClaimOf(ctx).Release()
			began := time.Now()
			if err := meter(ctx)(100 * mib); err != nil || time.Since(began) != time.Hour {
				t.Errorf("a %s gave %v after %s", name, err, time.Since(began))
			}
		})
	}
}
