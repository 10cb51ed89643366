// Package wiring connects the parts of a server that plan and run operations. The
// simulation uses it too, with a queue of its own, so it tests the same whole.
package wiring

import (
	"context"

	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/engine/teardown"
	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/operation/workflow"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/scaling"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/state/lifecycle"
	"github.com/belay-run/belay/server/internal/state/results"
	"github.com/belay-run/belay/server/internal/state/source"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
)

// Core is the services that all others build on.
type Core struct {
	Stacks  *stack.Service
	Scaling scaling.Service
}

// NewCore returns the core of the server whose data folder has the ID home.
func NewCore(st *store.Store, types *provider.Registry, queue lifecycle.Queue, home string) Core {
	targets := target.NewPool(st, types, home)
	sources := source.NewLoader(st, types, targets)
	locks := lifecycle.Locks{Store: st, Queue: queue, Home: home}
	operations := operation.NewDispatcher(locks)
	e := &engine.Engine{
		Store: st, Types: types, Targets: targets, Sources: sources, Locks: locks,
		Workflow: workflow.Runner{Store: st, Targets: targets},
		FindResults: func(ctx context.Context, stack *record.Stack, rows []*record.Resource) (teardown.Results, error) {
			return results.Find(ctx, st.Queries, stack, rows)
		},
	}
	return Core{
		Stacks:  &stack.Service{Store: st, Types: types, Targets: targets, Sources: sources, Engine: e, Operations: operations},
		Scaling: scaling.Service{Types: types, Sources: sources, Engine: e, Operations: operations},
	}
}
