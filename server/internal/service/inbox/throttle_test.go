package inbox

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASenderGetsABurstAndThenASteadyRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := NewThrottle()
		flood := func(sender string, want int) {
			t.Helper()
			allowed := 0
			for range 5000 {
				if throttle.allow(sender) {
					allowed++
				}
			}
			if allowed != want {
				t.Errorf("%s was allowed %d requests, and should be allowed %d", sender, allowed, want)
			}
		}
		flood("a", 1000)
		flood("b", 1000)
		time.Sleep(2 * time.Second)
		flood("a", 200)
	})
}
