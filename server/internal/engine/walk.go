package engine

import "context"

// graph is work to do in order, as far as possible at once.
type graph struct {
	// after lists, for each node, those that must succeed before it starts.
	after [][]int
	// weightless nodes only wait for others. With a slot they could deadlock them.
	weightless func(node int) bool
	visit      func(node int) bool
}

// independent returns a graph with no edges.
func independent(nodes int, visit func(node int) bool) graph {
	return graph{after: make([][]int, nodes), weightless: func(int) bool { return false }, visit: visit}
}

// walk visits every node that can be reached, and returns which succeeded. Once
// ctx ends it starts no more, but it always waits for those it has started.
func (r *run) walk(ctx context.Context, g graph) (succeeded []bool) {
	waiting := make([]int, len(g.after))
	next := make([][]int, len(g.after))
	var ready []int
	for node, earlier := range g.after {
		if waiting[node] = len(earlier); len(earlier) == 0 {
			ready = append(ready, node)
		}
		for _, first := range earlier {
			next[first] = append(next[first], node)
		}
	}
	succeeded = make([]bool, len(g.after))
	finished := make(chan int, len(g.after))
	running := 0
	start := func(hasSlot bool) {
		node := ready[0]
		ready, running = ready[1:], running+1
		go func() {
			r.containInPhase(func() { succeeded[node] = ctx.Err() == nil && g.visit(node) })
			if hasSlot {
				<-r.slots
			}
			finished <- node
		}()
	}
	for {
		var slots chan<- struct{}
		var done <-chan struct{}
		switch {
		case len(ready) == 0 || ctx.Err() != nil:
			if running == 0 {
				return succeeded
			}
		case g.weightless(ready[0]):
			start(false)
			continue
		default:
			slots, done = r.slots, ctx.Done()
		}
		select {
		case slots <- struct{}{}:
			start(true)
		case <-done:
		case node := <-finished:
			running--
			for _, later := range next[node] {
				if !succeeded[node] {
					break
				}
				if waiting[later]--; waiting[later] == 0 {
					ready = append(ready, later)
				}
			}
		}
	}
}
