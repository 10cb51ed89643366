// Package fair shares something scarce among projects, so that a busy one cannot
// keep the others waiting.
package fair

import (
	"context"
	"slices"
	"sync"
)

// Gate lets in a limited number of holders. The lanes that wait take turns,
// and within a lane it is first come, first served.
type Gate struct {
	perLane int

	mu    sync.Mutex
	free  int
	lanes map[string]*lane // the lanes that hold or wait
	turns []*lane          // the lanes that wait, the next first
}

type lane struct {
	name    string
	holding int
	waiting []chan struct{}
}

// NewGate returns a gate for total holders, at most perLane of them from one lane.
func NewGate(total, perLane int) *Gate {
	return &Gate{free: total, perLane: perLane, lanes: map[string]*lane{}}
}

// Enter waits for a place. The caller calls leave once.
func (g *Gate) Enter(ctx context.Context, name string) (leave func(), err error) {
	granted := make(chan struct{})
	g.mu.Lock()
	l := g.lanes[name]
	if l == nil {
		l = &lane{name: name}
		g.lanes[name] = l
	}
	l.waiting = append(l.waiting, granted)
	if len(l.waiting) == 1 {
		g.turns = append(g.turns, l)
	}
	g.grant()
	g.mu.Unlock()

	select {
	case <-granted:
		return func() { g.withdraw(l, nil) }, nil
	case <-ctx.Done():
		g.withdraw(l, granted)
		return nil, ctx.Err()
	}
}

// withdraw takes a waiter out of line, or if it is not in line, frees its place.
func (g *Gate) withdraw(l *lane, waiter chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if at := slices.Index(l.waiting, waiter); at < 0 {
		l.holding--
		g.free++
	} else {
		l.waiting = slices.Delete(l.waiting, at, at+1)
		if len(l.waiting) == 0 {
			g.turns = slices.DeleteFunc(g.turns, func(other *lane) bool { return other == l })
		}
	}
	if l.holding == 0 && len(l.waiting) == 0 {
		delete(g.lanes, l.name)
	}
	g.grant()
}

func (g *Gate) grant() {
	for g.free > 0 {
		at := slices.IndexFunc(g.turns, func(l *lane) bool { return l.holding < g.perLane })
		if at < 0 {
			return
		}
		l := g.turns[at]
		g.turns = slices.Delete(g.turns, at, at+1)
		g.free--
		l.holding++
		close(l.waiting[0])
		l.waiting = l.waiting[1:]
		if len(l.waiting) > 0 {
			g.turns = append(g.turns, l)
		}
	}
}
