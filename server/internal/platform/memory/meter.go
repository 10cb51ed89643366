package memory

import (
	"context"
	"sync"
)

const (
	// meterStep is how much weight is gathered before it is claimed.
	meterStep = 1 << 20
	// perWeight is the memory that a unit of a template's weight takes, with its garbage.
	perWeight = 2
)

// meter gathers the many small amounts by which a template expands.
type meter struct {
	mu      sync.Mutex
	pending int64
	stopped error
}

// Meter returns a function that grows the context's claim as a template expands, or nil
// if there is no claim. Once the function has failed, it fails for any weight.
func Meter(ctx context.Context) func(weight int) error {
	claim := ClaimOf(ctx)
	if claim == nil {
		return nil
	}
	m := &claim.meter
	return func(weight int) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.pending += int64(weight)
		if m.stopped != nil || m.pending < meterStep {
			return m.stopped
		}
		if weight > maxSmallClaim {
			// This is a value that has been made already, and it must not be held during a wait.
			m.stopped = claim.Take(perWeight * m.pending)
		} else {
			m.stopped = claim.Reserve(ctx, perWeight*m.pending)
		}
		m.pending = 0
		return m.stopped
	}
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
