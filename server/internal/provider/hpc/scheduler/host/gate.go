package host

import (
	"context"
	"sync"
	"time"
)

// defaultSessions stays under OpenSSH's default MaxSessions of 10.
const defaultSessions = 8

// gate limits the sessions that are open at once. A server does not say how many it allows, so the gate
// lowers its limit when a session is refused, and later tries a slightly higher one again.
type gate struct {
	mu          sync.Mutex
	most, width int
	inside      int
	resized     time.Time
	freed       chan struct{}
}

func newGate(most int) *gate {
	if most == 0 {
		most = defaultSessions
	}
	return &gate{most: most, width: most, freed: make(chan struct{})}
}

func (g *gate) enter(ctx context.Context) error {
	for ctx.Err() == nil {
		g.mu.Lock()
		if g.inside == g.width && g.width < g.most && time.Since(g.resized) > time.Minute {
			g.width++
			g.resized = time.Now()
		}
		if g.inside < g.width {
			g.inside++
			g.mu.Unlock()
			return nil
		}
		freed := g.freed
		g.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// leave frees a session's place. If the server refused the session, it reports whether other open sessions explain that.
func (g *gate) leave(refused bool) (crowded bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside--
	crowded = refused && g.inside > 0
	if crowded {
		g.width = min(g.width, g.inside)
		g.resized = time.Now()
	}
	close(g.freed)
	g.freed = make(chan struct{})
	return crowded
}
