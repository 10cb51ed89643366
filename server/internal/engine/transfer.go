package engine

import (
	"context"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
)

// Some objects have attachments that only one of them can have at a time, as a server
// has its ports. A replacement takes them from the original, and a rollback gives them back.

// freeAttachments has the other objects of a resource's path let go of what it needs.
// taker is the ID of the row that needs it, or "" for one that is yet to be made.
func (p *pass) freeAttachments(ctx context.Context, d *plan.Desired, taker string) error {
	for _, row := range p.rows.At(d.Path) {
		attachments := d.AttachmentsOf(row)
		if len(attachments) == 0 || row.ID == taker || row.Lost || row.Detached && !row.Usable() {
			continue
		}
		if err := p.detach(ctx, row, attachments); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) detach(ctx context.Context, row *record.Resource, attachments []string) error {
	worthKeeping := row.Usable() || row.Stage == record.Creating && plan.Retained(row)
	if !worthKeeping {
		return p.objects.Delete(ctx, row) // it may be in no state to let go
	}
	step, err := p.objects.Open(ctx, row)
	if err != nil {
		return err
	}
	return step.Detach(attachments)
}

// reattach gives an object back what was taken from it.
func (p *pass) reattach(ctx context.Context, d *plan.Desired, row *record.Resource) error {
	if err := p.freeAttachments(ctx, d, row.ID); err != nil {
		return err
	}
	step, err := p.objects.Open(ctx, row)
	if err != nil {
		return err
	}
	return step.Reattach()
}
