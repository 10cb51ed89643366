package stack

import (
	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/operation/workflow"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/state/source"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
)

// NewService wires a service to an engine of its own. home is the ID of the data
// folder. The caller gives its Operations a Queue.
func NewService(st *store.Store, types *provider.Registry, home string) *Service {
	targets := target.NewPool(st, types, home)
	e := &engine.Engine{Store: st, Types: types, Targets: targets, Sources: source.NewLoader(st, types, targets)}
	e.Workflow = workflow.Runner{Store: st, Targets: targets}
	return &Service{Store: st, Types: types, Targets: targets, Sources: e.Sources, Engine: e, Operations: operation.NewDispatcher(e)}
}
