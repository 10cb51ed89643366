// Package memory is admission control for the memory that the process may use. When there is too much work
// at once, some of it waits or is refused, and the server does not run out of memory.
//
// Each request or operation has a [Claim], which it grows before it allocates.
package memory

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// maxSmallClaim is the most that work may claim and still count as small.
	maxSmallClaim = 32 << 20
	// smallShare and largeShare are the divisors of the limit that give the total for small claims, and for large ones.
	smallShare, largeShare = 16, 4
	// maxWait is how long a request waits for room.
	maxWait = 2 * time.Minute
	// expireAfter is how long an operation's claim lasts. An operation can run for
	// days, and by then what it keeps shows in the size of the heap.
	expireAfter = 30 * time.Second
	// collectEvery is how often waiting work has the heap measured again.
	collectEvery = 5 * time.Second
)

// ErrFull means that there is no room for the work now. There may be later.
var ErrFull = errors.New("the server is short of memory for a request this large. Try again when its other work has ended")

// Budget shares out a limit. Small claims have a sixteenth of it to themselves, so
// they do not wait behind large ones, which share a quarter.
//
// One claim at a time may fit in neither share. That one grows without waiting,
// bounded only by the limits on a single request. So work of any size gets its
// turn, and claims that all need more cannot wait for each other for ever.
type Budget struct {
	limit func() int64
	heap  heap
	// maxClientWait is how long in all a request may wait on its client, before it can lose its room to other work.
	maxClientWait time.Duration

	mu           sync.Mutex
	small, large int64
	oversize     *Claim
	// awaiting are the requests that are waiting on their clients now.
	awaiting map[*Claim]struct{}
	// released is closed and replaced whenever room is made.
	released chan struct{}
}

// NewBudget returns a budget. It asks for the limit each time, since that can change.
func NewBudget(limit func() int64) *Budget {
	return &Budget{
		limit:         limit,
		heap:          &goHeap{},
		maxClientWait: defaultClientWait,
		awaiting:      map[*Claim]struct{}{},
		released:      make(chan struct{}),
	}
}

// NewPublicBudget returns a budget for small requests from anyone. When it is full, a new request
// takes the room of one whose client is at all slow. It never has the heap collected.
func NewPublicBudget(limit func() int64) *Budget {
	budget := NewBudget(limit)
	budget.heap = unmeasuredHeap{}
	budget.maxClientWait = publicClientWait
	return budget
}

// Claim is the memory that one piece of work may use. The nil Claim has no limit.
type Claim struct {
	budget *Budget
	// accepted marks an operation's claim. The operation has been accepted,
	// so it waits for its turn however long that takes.
	accepted bool

	size int64
	// share is the budget's total that includes size. It is nil for an empty or oversize claim.
	share  *int64
	expiry *time.Timer

	meter  meter
	client client
	// evicted are the claims that were last cut off to make room for this one.
	evicted []*Claim
}

// ForRequest returns an empty claim, which the caller releases.
func (b *Budget) ForRequest() *Claim { return &Claim{budget: b} }

// ForOperation returns an empty claim that waits for as long as it takes, and that expires by itself.
func (b *Budget) ForOperation() *Claim { return &Claim{budget: b, accepted: true} }

type claimKey struct{}

// WithClaim returns the context of the work that has the claim.
func WithClaim(ctx context.Context, claim *Claim) context.Context {
	return context.WithValue(ctx, claimKey{}, claim)
}

// ClaimOf returns the context's claim, or nil.
func ClaimOf(ctx context.Context) *Claim {
	claim, _ := ctx.Value(claimKey{}).(*Claim)
	return claim
}

// Take grows the claim, or returns ErrFull at once. It is for callers that hold
// something which others need, such as a connection, and so must not wait.
func (c *Claim) Take(bytes int64) error {
	if c == nil || bytes == 0 {
		return nil
	}
	c.budget.mu.Lock()
	defer c.budget.mu.Unlock()
	if !c.grow(bytes, false) && !c.accepted {
		c.evictSlowClients(bytes)
		return ErrFull
	}
	return nil
}

// Reserve grows the claim once there is room. It returns ErrFull if a request has waited too long.
func (c *Claim) Reserve(ctx context.Context, bytes int64) error {
	if c == nil || bytes == 0 {
		return nil
	}
	b := c.budget
	for began := time.Now(); c.accepted || time.Since(began) < maxWait; {
		b.mu.Lock()
		// An operation does not wait for the heap to shrink, since the heap may be full of its own data.
		grown := c.grow(bytes, !c.accepted)
		if !grown {
			c.evictSlowClients(bytes)
		}
		released := b.released
		idle := b.oversize == nil
		b.mu.Unlock()
		if grown {
			return nil
		}
		// With no oversize claim to wait for, it is the heap that is full, perhaps only of garbage.
		if idle && b.heap.collect() {
			continue
		}
		select {
		case <-released:
		case <-time.After(min(collectEvery, b.maxClientWait)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return ErrFull
}

// Release empties the claim, which may then be used again.
func (c *Claim) Release() {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.size == 0 && b.oversize != c {
		return
	}
	c.move(nil, 0)
	if b.oversize == c {
		b.oversize = nil
	}
	if c.expiry != nil {
		c.expiry.Stop()
	}
	b.announceRoom()
}

// Shrink cuts the claim down to bytes, if it is larger. An oversize claim then
// makes way for the next, provided that a share has room for what is left.
func (c *Claim) Shrink(bytes int64) {
	if c == nil {
		return
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.size <= bytes {
		return
	}
	share := c.share
	if b.oversize == c {
		if b.large+bytes <= b.limit()/largeShare {
			share = &b.large
			b.oversize = nil
		} else if bytes <= maxSmallClaim && b.small+bytes <= b.limit()/smallShare {
			share = &b.small
			b.oversize = nil
		}
	}
	c.move(share, bytes)
	b.announceRoom()
}

func (b *Budget) announceRoom() {
	close(b.released)
	b.released = make(chan struct{})
}

// grow reports whether there was room. The budget's lock is held.
func (c *Claim) grow(bytes int64, checkHeap bool) bool {
	b := c.budget
	limit := b.limit()
	size := c.size + bytes
	formerShare := c.share
	switch {
	case b.oversize == c:
		c.move(nil, size)
		return true
	case size <= maxSmallClaim && c.others(&b.small)+size <= limit/smallShare:
		c.move(&b.small, size)
	case checkHeap && crowded(b.heap.live(), bytes, limit):
		return false
	case c.others(&b.large)+size <= limit/largeShare:
		c.move(&b.large, size)
	case b.oversize == nil:
		b.oversize = c
		c.move(nil, size)
	default:
		return false
	}
	// Growth within one share does not postpone the expiry, or an operation
	// that keeps reading would keep its place for ever.
	if c.accepted && (c.share != formerShare || b.oversize == c) {
		c.postponeExpiry()
	}
	return true
}

// crowded reports whether what is on the heap, such as running operations, leaves too little for more.
func crowded(live, wanted, limit int64) bool { return live > limit/3 && live+wanted > limit/3*2 }

// others returns how much of a share other claims have.
func (c *Claim) others(share *int64) int64 {
	if c.share == share {
		return *share - c.size
	}
	return *share
}

func (c *Claim) move(share *int64, size int64) {
	if c.share != nil {
		*c.share -= c.size
	}
	if share != nil {
		*share += size
	}
	c.share = share
	c.size = size
}

func (c *Claim) postponeExpiry() {
	if c.expiry == nil {
		c.expiry = time.AfterFunc(expireAfter, c.Release)
		return
	}
	c.expiry.Reset(expireAfter)
}
