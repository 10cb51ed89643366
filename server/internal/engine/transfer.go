package engine

import (
	"context"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/record"
)

// Some objects have attachments that only one of them can have at a time, as a server
// has its ports. A replacement takes them from the original, and a rollback gives them back.

// freeAttachments has the objects that a decision passed over let go of what the chosen or the new one needs.
func (p *pass) freeAttachments(ctx context.Context, decision plan.Decision) error {
	for _, candidate := range decision.Candidates {
		attachments := candidate.Diff.Transfer
		row := p.rows.Get(candidate.Row.ID) // it may have been deleted since
		if len(attachments) == 0 || candidate.Row == decision.Row || row == nil || row.Lost || row.Detached && !row.Usable() {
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

// reattach gives the chosen object back what was taken from it.
func (p *pass) reattach(ctx context.Context, decision plan.Decision) error {
	if err := p.freeAttachments(ctx, decision); err != nil {
		return err
	}
	step, err := p.objects.Open(ctx, decision.Row)
	if err != nil {
		return err
	}
	return step.Reattach()
}
