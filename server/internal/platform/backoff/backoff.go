// Package backoff spaces out the repeats of something that has failed.
package backoff

import (
	"context"
	"fmt"
	"hash/fnv"
	"time"
)

// Delay doubles with each attempt, from first up to limit, less a jitter of up
// to half. The jitter comes from the key, so that a simulation can be replayed.
func Delay(key string, attempt int, first, limit time.Duration) time.Duration {
	delay := min(first<<min(attempt, 24), limit)
	hash := fnv.New32a()
	_, _ = fmt.Fprint(hash, attempt, key)
	return delay - delay/2048*time.Duration(hash.Sum32()%1024)
}

// Sleep waits, or returns the context's error if that ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}
