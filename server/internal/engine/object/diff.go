package object

import (
	"context"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Asker returns the way to a resource's target for its type's diff. ctx interrupts it.
func (m *Manager) Asker(ctx context.Context) plan.Asker {
	return func(d *plan.Desired, call func(context.Context, provider.Handler) error) error {
		// The row is never recorded. It gives the step the secrets to mask.
		row := &record.Resource{Path: d.Path, Type: d.Type.Name, Object: provider.Object{Spec: d.Spec}}
		s, err := m.OpenAs(ctx, row, d.Type, d.Binding)
		if err != nil {
			return err
		}
		return s.askHandler(call)
	}
}

func (s *Step) askHandler(call func(context.Context, provider.Handler) error) error {
	return s.ask(func(ctx context.Context) error { return call(ctx, s.handler) })
}

// propose returns the proposal to give the step's object other properties.
func (s *Step) propose(properties value.Value) provider.Proposal {
	proposal := s.manager.config.Rows.Propose(s.row, properties, s.row.Binding)
	proposal.Ask = s.askHandler
	return proposal
}
