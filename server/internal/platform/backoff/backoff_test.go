package backoff

import (
	"fmt"
	"testing"
	"time"
)

func TestCallersThatFailTogetherDoNotReturnTogether(t *testing.T) {
	const firstDelay, maxDelay = 100 * time.Millisecond, 8 * time.Second
	delays := map[time.Duration]bool{}
	for caller := range 100 {
		delay := Delay(fmt.Sprint("R", caller), 100, firstDelay, maxDelay)
		delays[delay] = true
		if delay < maxDelay/2 || delay > maxDelay {
			t.Fatalf("a delay is %s", delay)
		}
	}
	if len(delays) < 80 {
		t.Errorf("100 callers have only %d different delays", len(delays))
	}
}
