package memory

import (
	"cmp"
	"slices"
	"time"
)

const (
	// defaultClientWait is so far below maxWait that waiting work can outlast several slow clients.
	defaultClientWait = 10 * time.Second
	// publicClientWait is not zero, or in a burst prompt clients would cut each other off.
	publicClientWait = 100 * time.Millisecond
)

// client is what a claim knows of the other end of its request. The budget's lock guards it.
type client struct {
	cutOff func()
	isCut  bool
	// waits counts the calls of AwaitClient that are not done, of which the first came at since.
	waits  int
	since  time.Time
	waited time.Duration
}

// ForClient returns a request's claim, which other work can take if the client is slow. The budget then calls cutOff,
// which must make the request end and must not use the budget. It is called at most once, during [Claim.AwaitClient].
func (b *Budget) ForClient(cutOff func()) *Claim {
	return &Claim{budget: b, client: client{cutOff: cutOff}}
}

// AwaitClient says that until done is called, the client decides how long the request takes.
func (c *Claim) AwaitClient() (done func()) {
	if c == nil || c.client.cutOff == nil {
		return func() {}
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	c.client.waits++
	if c.client.waits == 1 {
		c.client.since = time.Now()
		b.awaiting[c] = struct{}{}
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		c.client.waits--
		if c.client.waits == 0 {
			c.client.waited += time.Since(c.client.since)
			delete(b.awaiting, c)
		}
	}
}

// evictSlowClients cuts off slow clients, if that gives the claim room to grow. The budget's lock is held.
func (c *Claim) evictSlowClients(bytes int64) {
	b := c.budget
	if slices.ContainsFunc(c.evicted, func(other *Claim) bool { return other.size > 0 }) {
		return // an earlier eviction has yet to free its memory
	}
	size := c.size + bytes
	slow := b.slowClaims(c)
	var evicted []*Claim
	if size <= maxSmallClaim {
		evicted = enoughOf(slow, &b.small, c.others(&b.small)+size-b.limit()/smallShare)
	}
	if evicted == nil {
		excess := c.others(&b.large) + size - b.limit()/largeShare
		if b.oversize == nil {
			excess = 1 // it is the heap that is full, and any large claim may be the cause
		}
		evicted = enoughOf(slow, &b.large, excess)
	}
	if evicted == nil && slices.Contains(slow, b.oversize) {
		evicted = []*Claim{b.oversize}
	}
	for _, other := range evicted {
		other.client.isCut = true
		other.client.cutOff()
	}
	c.evicted = evicted
}

// slowClaims returns the claims that have waited on their clients for longer than
// maxClientWait: the largest first, and then the slowest.
func (b *Budget) slowClaims(except *Claim) (slow []*Claim) {
	now := time.Now()
	waited := func(c *Claim) time.Duration { return c.client.waited + now.Sub(c.client.since) }
	for c := range b.awaiting {
		if c != except && !c.client.isCut && waited(c) >= b.maxClientWait {
			slow = append(slow, c)
		}
	}
	slices.SortFunc(slow, func(x, y *Claim) int { return cmp.Or(cmp.Compare(y.size, x.size), cmp.Compare(waited(y), waited(x))) })
	return slow
}

// enoughOf returns the first claims in a share that add up to bytes, or nil if all of them do not.
func enoughOf(claims []*Claim, share *int64, bytes int64) (enough []*Claim) {
	for _, c := range claims {
		if c.share != share {
			continue
		}
		enough = append(enough, c)
		bytes -= c.size
		if bytes <= 0 {
			return enough
		}
	}
	return nil
}
