package memory

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

// heap tells how much memory is in use, whether or not it was claimed.
type heap interface {
	// live is the size of the heap after the last garbage collection.
	live() int64
	// collect brings live up to date and returns true, unless that was done lately.
	collect() bool
}

type goHeap struct {
	mu        sync.Mutex
	collected time.Time
}

func (*goHeap) live() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func (h *goHeap) collect() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.collected) < collectEvery/2 {
		return false
	}
	runtime.GC()
	h.collected = time.Now()
	return true
}

// unmeasuredHeap always reports an empty heap.
type unmeasuredHeap struct{}

func (unmeasuredHeap) live() int64   { return 0 }
func (unmeasuredHeap) collect() bool { return false }
