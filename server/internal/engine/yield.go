package engine

import (
	"context"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// takeFromOthers frees what the resource needs and other objects of its path hold,
// such as a server's ports. taker is the ID of the row that needs it, if there is one.
func (p *pass) takeFromOthers(ctx context.Context, d *plan.Desired, taker string) error {
	for _, row := range p.rows.At(d.Path) {
		var err error
		switch things := d.NeedsOf(row); {
		case len(things) == 0 || row.ID == taker || row.Lost || row.Yielded && !row.Usable():
		case row.Usable() || row.Stage == record.Creating && plan.Spared(row):
			err = p.yield(ctx, row, things)
		default:
			// It is of no use, and may be in no state to let go.
			err = p.delete(ctx, row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// yield has an object let go of things, once it is on record that it has to get them back.
func (p *pass) yield(ctx context.Context, before *record.Resource, things []string) error {
	s, err := p.stepOn(ctx, before)
	if err != nil {
		return err
	}
	tries, err := s.change(before.With(func(row *record.Resource) { row.Yielded = true }), func(ctx context.Context, object provider.Object) error {
		return s.handler.(provider.Yielder).Yield(ctx, object, things)
	})
	if err != nil && !tries.unsure && s.row != before {
		s.put(before)
	}
	if provider.NotFound.Is(err) {
		return nil
	}
	return err
}

// regain gives an object back what it has yielded.
func (p *pass) regain(ctx context.Context, d *plan.Desired, row *record.Resource) error {
	if err := p.takeFromOthers(ctx, d, row.ID); err != nil {
		return err
	}
	s, err := p.stepOn(ctx, row)
	if err != nil {
		return err
	}
	switch _, err = s.change(row, s.handler.(provider.Yielder).Regain); {
	case provider.NotFound.Is(err):
		return s.vanished()
	case err == nil:
		s.put(row.With(func(row *record.Resource) { row.Yielded = false }))
	}
	return err
}
