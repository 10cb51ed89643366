package memory

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const (
	// meterStep is how much weight is gathered before it is claimed.
	meterStep = 1 << 20
	// perWeight is the memory that a unit of a template's weight takes, with its garbage.
	perWeight = 2
)

// errCrowded fails an operation that would have to expand a large template on a full heap.
var errCrowded = fmt.Errorf("the server has had too little memory to expand this template for %.0f minutes. "+
	"Try again when its other work has ended, or give it more", maxWait.Minutes())

// meter gathers the many small amounts by which a template expands.
type meter struct {
	mu      sync.Mutex
	pending int64
	stopped error
}

// add passes the weight on to claim once enough has gathered. After one failure, it fails for any weight.
func (m *meter) add(weight int, claim func(bytes int64) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pending += int64(weight)
	if m.stopped == nil && m.pending >= meterStep {
		m.stopped = claim(perWeight * m.pending)
		m.pending = 0
	}
	return m.stopped
}

// Meter returns a function that grows a request's claim as a template expands, or nil
// if the context has no claim. Once the function has failed, it fails for any weight.
func Meter(ctx context.Context) func(weight int) error {
	claim := ClaimOf(ctx)
	if claim == nil {
		return nil
	}
	return func(weight int) error {
		return claim.meter.add(weight, func(bytes int64) error {
			if weight > maxSmallClaim {
				// A value this large is in memory already, so fail at once and do not hold it during a wait.
				return claim.Take(bytes)
			}
			return claim.Reserve(ctx, bytes)
		})
	}
}

// ChangeMeter is [Meter] for an operation's new revision. It waits for its turn for as long
// as that takes, but fails if the template is large and the heap stays full. The failure is
// the function's own and not the claim's, so the rollback that follows does not inherit it.
func ChangeMeter(ctx context.Context) func(weight int) error {
	claim := ClaimOf(ctx)
	if claim == nil {
		return nil
	}
	var m meter
	// The claim's size cannot tell that the template is large, since the claim expires.
	var total int64
	grow := func(bytes int64) error {
		total += bytes
		if total > maxSmallClaim {
			if err := claim.budget.awaitHeap(ctx, bytes); err != nil {
				return err
			}
		}
		return claim.Reserve(ctx, bytes)
	}
	return func(weight int) error { return m.add(weight, grow) }
}

// RollbackMeter is [Meter] for a revision that an operation may have to go back to.
// It waits for its turn, and fails only when the context ends.
func RollbackMeter(ctx context.Context) func(weight int) error {
	claim := ClaimOf(ctx)
	if claim == nil {
		return nil
	}
	var m meter
	grow := func(bytes int64) error { return claim.Reserve(ctx, bytes) }
	return func(weight int) error { return m.add(weight, grow) }
}

// awaitHeap waits until the heap has room for more. It gives up, because the
// operations that fill the heap may all be waiting here.
func (b *Budget) awaitHeap(ctx context.Context, bytes int64) error {
	for began := time.Now(); crowded(b.heap.live(), bytes, b.limit()); {
		if time.Since(began) >= maxWait {
			return errCrowded
		}
		if b.heap.collect() {
			continue
		}
		select {
		case <-time.After(collectEvery):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Stopped returns the error with which the claim's Meter failed, if it did.
func (c *Claim) Stopped() error {
	if c == nil {
		return nil
	}
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	return c.meter.stopped
}
