// Package graph visits the nodes of a dependency graph in order, as many at once as it may.
package graph

import "context"

// Graph is work to do. Its nodes are numbered from 0.
type Graph struct {
	// After lists, for each node, those that must succeed before it starts.
	After [][]int
	// OnlyWaits is true of a node that does no work itself, but walks a graph of its
	// own. It takes no slot, since holding one could deadlock the nodes that it waits for.
	OnlyWaits func(node int) bool
	// Visit does a node's work, and reports whether that succeeded.
	Visit func(node int) bool
}

// Walker shares one limit on parallel work among walks, which may be nested.
type Walker struct {
	slots chan struct{}
	guard func(visit func())
}

// NewWalker returns a walker that visits up to limit nodes at once. Each visit runs
// inside guard, which is where a panic in it can be recovered.
func NewWalker(limit int, guard func(visit func())) Walker {
	return Walker{slots: make(chan struct{}, limit), guard: guard}
}

// Each visits nodes that do not depend on each other.
func (w Walker) Each(ctx context.Context, nodes int, visit func(node int)) {
	w.Walk(ctx, Graph{
		After:     make([][]int, nodes),
		OnlyWaits: func(int) bool { return false },
		Visit: func(node int) bool {
			visit(node)
			return true
		},
	})
}

// Walk visits every node that can be reached, and returns which succeeded. Once
// ctx ends it starts no more, but it always waits for those it has started.
func (w Walker) Walk(ctx context.Context, g Graph) (succeeded []bool) {
	waitingFor := make([]int, len(g.After))
	followers := make([][]int, len(g.After))
	var ready []int
	for node, earlier := range g.After {
		waitingFor[node] = len(earlier)
		if len(earlier) == 0 {
			ready = append(ready, node)
		}
		for _, first := range earlier {
			followers[first] = append(followers[first], node)
		}
	}

	succeeded = make([]bool, len(g.After))
	finished := make(chan int, len(g.After))
	running := 0
	startNext := func(hasSlot bool) {
		node := ready[0]
		ready = ready[1:]
		running++
		go func() {
			w.guard(func() { succeeded[node] = ctx.Err() == nil && g.Visit(node) })
			if hasSlot {
				<-w.slots
			}
			finished <- node
		}()
	}
	for {
		// With nothing to start, both stay nil, and the select waits for a visit to end.
		var slots chan<- struct{}
		var stopped <-chan struct{}
		switch {
		case len(ready) == 0 || ctx.Err() != nil:
			if running == 0 {
				return succeeded
			}
		case g.OnlyWaits(ready[0]):
			startNext(false)
			continue
		default:
			slots = w.slots
			stopped = ctx.Done()
		}
		select {
		case slots <- struct{}{}:
			startNext(true)
		case <-stopped:
		case node := <-finished:
			running--
			if !succeeded[node] {
				continue
			}
			for _, follower := range followers[node] {
				waitingFor[follower]--
				if waitingFor[follower] == 0 {
					ready = append(ready, follower)
				}
			}
		}
	}
}
