package engine

import (
	"context"
	"slices"

	"github.com/belay-run/belay/server/internal/engine/graph"
	"github.com/belay-run/belay/server/internal/nest"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/backoff"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
)

// order is the graph of one scope. Its first nodes are the resources. Each batch of a
// rolling update has one more, which its resources wait for, and which waits for the batch before.
type order struct {
	pass  *pass
	scope *plan.Scope
	graph graph.Graph
	// position is each resource's node, by logical ID.
	position map[string]int
	batches  []*template.Batch
}

func (p *pass) orderOf(scope *plan.Scope) *order {
	o := &order{
		pass: p, scope: scope, position: make(map[string]int, len(scope.Resources)),
		graph: graph.Graph{After: make([][]int, len(scope.Resources)), Behind: map[int][]int{}},
	}
	for i, resource := range scope.Resources {
		o.position[resource.ID] = i
	}
	nodes := map[*template.Batch]int{}
	for i, resource := range scope.Resources {
		o.graph.After[i] = o.nodesOf(resource.DependsOn)
		batch := o.batchOf(resource)
		if batch == nil {
			continue
		}
		if _, added := nodes[batch]; !added {
			nodes[batch] = o.addBatch(batch)
		}
		o.graph.After[i] = append(o.graph.After[i], nodes[batch])
	}
	return o
}

func (o *order) nodesOf(ids []string) (nodes []int) {
	for _, id := range ids {
		if node, ok := o.position[id]; ok {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (o *order) batchOf(resource *template.Resource) *template.Batch {
	if resource.CreateBatch != resource.UpdateBatch && o.pass.rows.LiveAt(o.scope.PathOf(resource)) != nil {
		return resource.UpdateBatch
	}
	return resource.CreateBatch
}

// addBatch returns the batch's node. A pass that is not paced keeps to the batches too,
// so that a rollback takes no more members out of service, but a failure holds none up.
func (o *order) addBatch(batch *template.Batch) (node int) {
	node = len(o.graph.After)
	o.batches = append(o.batches, batch)
	o.graph.After = append(o.graph.After, nil)
	if o.pass.paced {
		o.graph.After[node] = o.nodesOf(batch.After)
	} else {
		o.graph.Behind[node] = o.nodesOf(batch.After)
	}
	return node
}

// walk visits the resources, and reports whether all succeeded.
func (o *order) walk(ctx context.Context, visit func(node int, resource *template.Resource) bool) bool {
	resources := o.scope.Resources
	o.graph.OnlyWaits = func(node int) bool { return node >= len(resources) || nest.Is(resources[node].Type) }
	o.graph.Visit = func(node int) bool {
		if node < len(resources) {
			return visit(node, resources[node])
		}
		return o.pauseBefore(ctx, o.batches[node-len(resources)]) == nil
	}
	return !slices.Contains(o.pass.walker.Walk(ctx, o.graph), false)
}

// pauseBefore waits out a batch's pause, if the batch before it has just changed.
func (o *order) pauseBefore(ctx context.Context, batch *template.Batch) error {
	if !o.pass.paced || batch.Pause == 0 {
		return nil
	}
	var paths []string
	for _, node := range o.nodesOf(batch.After) {
		paths = append(paths, o.scope.PathOf(o.scope.Resources[node]))
	}
	for _, row := range o.pass.rows.Within(o.scope.Path()) {
		if row.Object.Since.After(o.pass.started) && record.WithinAny(row.Path, paths) {
			return backoff.Sleep(ctx, batch.Pause)
		}
	}
	return nil
}
