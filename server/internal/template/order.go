package template

import (
	"fmt"
	"strings"
)

// Cycle lists resource IDs, of which each depends on the next, and the last on the first.
type Cycle []string

// String gives "A -> B -> A", and shortens a very long cycle.
func (c Cycle) String() string {
	const shown = 50
	if len(c) > shown {
		return fmt.Sprintf("%s -> (%d more) -> %s", strings.Join(c[:shown], " -> "), len(c)-shown, c[0])
	}
	return strings.Join(c, " -> ") + " -> " + c[0]
}

// Order returns the resources with each after its dependencies, and otherwise as
// given. It ignores a dependency that is not among them.
//
// If there is no such order it returns cycles instead. No two cycles share a resource,
// so one mistake is reported once, and the cost stays linear.
func Order(resources []*Resource) ([]*Resource, []Cycle) {
	const unseen, finished = 0, -1 // or else the resource's depth in the path, from 1
	index := make(map[string]int, len(resources))
	for i, resource := range resources {
		index[resource.ID] = i
	}
	// The search keeps its own path in place of recursing, since a chain of dependencies may be as long as the template.
	type step struct{ resource, nextDependency int }
	var (
		path     []step
		state    = make([]int, len(resources))
		reported int // how much of the path may be part of a reported cycle
		ordered  = make([]*Resource, 0, len(resources))
		cycles   []Cycle
	)
	enter := func(resource int) {
		path = append(path, step{resource: resource})
		state[resource] = len(path)
	}
	for start := range resources {
		if state[start] == unseen {
			enter(start)
		}
		for len(path) > 0 {
			top := &path[len(path)-1]
			resource := resources[top.resource]
			if top.nextDependency == len(resource.DependsOn) {
				state[top.resource] = finished
				ordered = append(ordered, resource)
				path = path[:len(path)-1]
				reported = min(reported, len(path))
				continue
			}
			next, present := index[resource.DependsOn[top.nextDependency]]
			top.nextDependency++
			switch {
			case !present:
			case state[next] == unseen:
				enter(next)
			case state[next] > reported:
				var cycle Cycle
				for _, member := range path[state[next]-1:] {
					cycle = append(cycle, resources[member.resource].ID)
				}
				cycles = append(cycles, cycle)
				reported = len(path)
			}
		}
	}
	if cycles != nil {
		return nil, cycles
	}
	return ordered, nil
}
