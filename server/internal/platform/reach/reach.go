// Package reach searches graphs breadth first.
package reach

// From returns the nodes that next leads to from those at the start, and those
// themselves. Each comes once, the nearest first.
func From[Node comparable](start []Node, next func(Node) []Node) []Node {
	var reached []Node
	seen := map[Node]bool{}
	add := func(nodes []Node) {
		for _, node := range nodes {
			if !seen[node] {
				seen[node] = true
				reached = append(reached, node)
			}
		}
	}
	add(start)
	for visited := 0; visited != len(reached); visited++ { // the list grows meanwhile
		add(next(reached[visited]))
	}
	return reached
}

// Set is From for edges that are at hand, as a set.
func Set[Node comparable](start []Node, edges map[Node][]Node) map[Node]bool {
	set := map[Node]bool{}
	for _, node := range From(start, func(node Node) []Node { return edges[node] }) {
		set[node] = true
	}
	return set
}
