package memory

import (
	"cmp"
	"slices"
	"time"
)

const (
	// clientPatience is short of maxWait by enough for waiting work to outlast several slow clients.
	clientPatience = 10 * time.Second
	// publicPatience is not zero, or in a burst prompt clients would cut each other off.
	publicPatience = 100 * time.Millisecond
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

// ForClient returns a request's claim, which other work can take if the client is slow. It does so
// with cutOff, which must make the request end. That is called at most once, during
// [Claim.AwaitClient], and must not use the budget.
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

// displace cuts off slow clients, if that gives the claim room to grow. The budget's lock is held.
func (c *Claim) displace(bytes int64) {
	b := c.budget
	if slices.ContainsFunc(c.displaced, func(other *Claim) bool { return other.size > 0 }) {
		return // room is on its way
	}
	size, slow := c.size+bytes, b.slowClaims(c)
	var displaced []*Claim
	if size <= maxSmallClaim {
		displaced = enoughOf(slow, &b.small, c.others(&b.small)+size-b.limit()/smallShare)
	}
	if displaced == nil {
		excess := c.others(&b.large) + size - b.limit()/largeShare
		if b.oversize == nil {
			excess = 1 // it is the heap that is full, and any large claim may be the cause
		}
		displaced = enoughOf(slow, &b.large, excess)
	}
	if displaced == nil && slices.Contains(slow, b.oversize) {
		displaced = []*Claim{b.oversize}
	}
	for _, other := range displaced {
		other.client.isCut = true
		other.client.cutOff()
	}
	c.displaced = displaced
}

// slowClaims returns those whose clients have used up the budget's patience: the largest first, and then the slowest.
func (b *Budget) slowClaims(except *Claim) (slow []*Claim) {
	now := time.Now()
	waited := func(c *Claim) time.Duration { return c.client.waited + now.Sub(c.client.since) }
	for c := range b.awaiting {
		if c != except && !c.client.isCut && waited(c) >= b.patience {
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
