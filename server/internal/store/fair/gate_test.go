package fair

import (
	"context"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestLanesTakeTurnsAndKeepTheirOwnOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate(1, 1)
		open, _ := gate.Enter(t.Context(), "first")
		var order []string
		var all sync.WaitGroup
		for _, name := range []string{"a1", "a2", "a3", "a4", "b1", "b2", "c1"} {
			all.Go(func() {
				leave, _ := gate.Enter(t.Context(), name[:1])
				order = append(order, name)
				leave()
			})
			synctest.Wait()
		}
		open()
		if all.Wait(); strings.Join(order, " ") != "a1 b1 c1 a2 b2 a3 a4" {
			t.Errorf("the order was %v", order)
		}
	})
}

func TestAFullLaneLeavesRoomAndAWaiterThatGivesUpLeavesNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := NewGate(2, 1)
		leaveFirst, _ := gate.Enter(t.Context(), "a")
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := gate.Enter(ctx, "a"); err == nil {
			t.Fatal("a lane got more than its share")
		}
		// With the context ended, each of these is either admitted or withdrawn.
		for range 100 {
			if leave, err := gate.Enter(ctx, "b"); err == nil {
				leave()
			}
		}
		leaveOther, _ := gate.Enter(t.Context(), "b")
		leaveOther()
		if leaveFirst(); gate.free != 2 || len(gate.lanes)+len(gate.turns) > 0 {
			t.Errorf("%d places are free, with the lanes %v and the turns %v", gate.free, gate.lanes, gate.turns)
		}
	})
}
