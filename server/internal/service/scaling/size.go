package scaling

import (
	"math"

	"github.com/belay-run/belay/server/internal/provider/signalled"
)

// NextSize is Heat's arithmetic.
func NextSize(current, least, most int, a signalled.Adjustment) int {
	next := current + int(a.Amount)
	switch a.Type {
	case signalled.ExactCapacity:
		next = int(a.Amount)
	case signalled.PercentChangeInCapacity:
		change := float64(current) * a.Amount / 100
		step := math.Trunc(math.Abs(change))
		if change != 0 {
			step = max(step, 1)
		}
		if a.Amount != 0 {
			step = max(step, float64(a.MinStep))
		}
		next = current + int(math.Copysign(step, a.Amount))
	}
	return min(max(next, least), most)
}
