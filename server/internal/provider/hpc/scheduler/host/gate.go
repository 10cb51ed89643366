package host

import (
	"context"
	"sync"
	"time"
)

// defaultSessions stays under OpenSSH's default MaxSessions of 10.
const defaultSessions = 8

// gate queues sessions. A server does not say how many it allows, so the gate
// narrows when one is turned away, and later tries a little wider again.
type gate struct {
	mu           sync.Mutex
	most, width  int
	inside       int
	resized      time.Time
	somebodyLeft chan struct{}
}

func newGate(most int) *gate {
	if most == 0 {
		most = defaultSessions
	}
	return &gate{most: most, width: most, somebodyLeft: make(chan struct{})}
}

func (g *gate) enter(ctx context.Context) error {
	for ctx.Err() == nil {
		g.mu.Lock()
		if g.inside == g.width && g.width < g.most && time.Since(g.resized) > time.Minute {
			g.width, g.resized = g.width+1, time.Now()
		}
		if g.inside < g.width {
			g.inside++
			g.mu.Unlock()
			return nil
		}
		somebodyLeft := g.somebodyLeft
		g.mu.Unlock()
		select {
		case <-somebodyLeft:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// leave reports whether other sessions explain why this one was turned away.
func (g *gate) leave(turnedAway bool) (crowded bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside--
	if crowded = turnedAway && g.inside > 0; crowded {
		g.width, g.resized = min(g.width, g.inside), time.Now()
	}
	close(g.somebodyLeft)
	g.somebodyLeft = make(chan struct{})
	return crowded
}
