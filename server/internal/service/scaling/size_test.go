package scaling_test

import (
	"testing"

	"github.com/belay-run/belay/server/internal/provider/signalled"
	"github.com/belay-run/belay/server/internal/service/scaling"
)

func TestNextSize(t *testing.T) {
	t.Parallel()
	const change, exact, percent = signalled.ChangeInCapacity, signalled.ExactCapacity, signalled.PercentChangeInCapacity
	for _, c := range []struct {
		rule          string
		kind          signalled.AdjustmentType
		amount        float64
		minStep, want int
	}{
		{"a change adds", change, -3, 0, 7},
		{"an exact capacity sets", exact, 4, 0, 4},
		{"the size stops at the maximum", change, 99, 0, 20},
		{"the size stops at the minimum", exact, 0, 0, 2},
		{"a percentage is cut toward zero", percent, 29, 0, 12},
		{"so is a negative one", percent, -29, 0, 8},
		{"less than one member is one", percent, 1, 0, 11},
		{"and in its own direction", percent, -1, 0, 9},
		{"a small change is raised to the least step", percent, -10, 4, 6},
		{"a large one is not lowered to it", percent, 50, 4, 15},
		{"no percent is no change", percent, 0, 4, 10},
	} {
		if got := scaling.NextSize(10, 2, 20, signalled.Adjustment{Type: c.kind, Amount: c.amount, MinStep: c.minStep}); got != c.want {
			t.Errorf("%s: got %d, want %d", c.rule, got, c.want)
		}
	}
}
