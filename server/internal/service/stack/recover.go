package stack

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// Recovery is a request to rebuild a lost stack's record.
type Recovery struct {
	Lost
	Stack string
	Spec  Spec
	// Ignored holds the physical IDs that are not to be matched.
	Ignored []string
}

// Recover starts to rebuild a record from the marks and the template.
func (s *Service) Recover(ctx context.Context, request store.Request, r Recovery) (*record.Operation, error) {
	r.Spec.recovering = true
	var rows []*record.Resource
	lost := &record.Stack{ID: r.StackID, Project: request.Project, Name: r.Stack, Installation: r.FromInstallation}
	p, refused := s.propose(ctx, lost, r.Spec)
	if refused == nil {
		rows, refused = s.findLost(ctx, p, r)
	}
	return s.Operations.Accept(ctx, request, func(tx *store.Tx) (string, error) {
		if refused != nil {
			return "", refused
		}
		if namesake, err := tx.StackNamed(ctx, request.Project, r.Stack); err == nil && namesake.ID != r.StackID {
			return "", refusal.AlreadyExists.Errorf("stack", r.Stack,
				"another stack is called %s now. Recover this one into a project of its own, or reap it.", r.Stack)
		} else if err != nil && !refusal.NotFound.Is(err) {
			return "", err
		}
		opened, err := reopen(ctx, tx, request.Project, r.StackID, rows, func(stack *record.Stack, earlier []*record.Resource) bool {
			unrecovered := func(row *record.Resource) bool { return row.Outputs.Ref.IsUnknown() }
			return stack.Status == record.CreateComplete && slices.ContainsFunc(earlier, unrecovered)
		})
		if err != nil {
			return "", err
		}
		// The record of an earlier recovery stands until this one commits.
		stack := opened.stack
		if stack.Status != record.CreateComplete {
			if err := opened.startAfresh(ctx, tx); err != nil {
				return "", err
			}
		}
		p.revision.Scanned = nil
		for _, row := range opened.found {
			p.revision.Scanned = append(p.revision.Scanned, record.ScannedRow{ID: row.ID, Path: row.Path, Standing: row.Standing, Row: row})
		}
		if err := recheckInputs(ctx, tx, p, stack); err != nil {
			return "", err
		}
		stack.Name = r.Stack
		stack.Installation = r.FromInstallation
		stack.Reaped = false
		p.revision.Number = stack.Latest + 1
		op := operation.New(stack, record.KindRecover, record.RecoverOptions{Revision: p.revision.Number})
		if err := p.store(ctx, tx, stack, op); err != nil {
			return "", err
		}
		return op.ID, s.Operations.Start(ctx, tx, stack, op)
	})
}

// findLost scans every target of the stack. It refuses an incomplete scan,
// since the new record would lack the objects that were missed.
func (s *Service) findLost(ctx context.Context, p *Proposal, r Recovery) ([]*record.Resource, error) {
	var scans []scan
	for _, alias := range slices.Sorted(maps.Keys(p.revision.Targets)) {
		binding := p.revision.Targets[alias]
		if slices.ContainsFunc(scans, func(done scan) bool {
			return done.binding.Kind == binding.Kind && done.binding.Account == binding.Account
		}) {
			continue
		}
		scanned, able, err := s.scan(ctx, p.stack.Project, binding)
		if err != nil {
			return nil, err
		}
		if len(scanned.Failures) > 0 {
			return nil, refusal.TargetUnusable.Errorf("target", binding.Target,
				"the scan of %s is incomplete: %s", binding.Target, strings.Join(scanned.Failures, "; "))
		}
		for _, change := range p.Changes {
			if why, refused := scanned.Refused[change.Type]; refused {
				return nil, refusal.TargetUnusable.Errorf("target", binding.Target,
					"the scan of %s is incomplete: %s: %s", binding.Target, change.Type, why)
			}
		}
		if able {
			scans = append(scans, scanned)
		}
	}
	rows, err := s.rowsOf(r.Lost, scans...)
	if err == nil && len(rows) == 0 {
		err = nothingMarked(r.Lost)
	}
	if err != nil {
		return nil, err
	}
	return rows, disambiguate(rows, r)
}

func disambiguate(rows []*record.Resource, r Recovery) error {
	for _, id := range r.Ignored {
		if !slices.ContainsFunc(rows, func(row *record.Resource) bool { return row.Object.ID == id }) {
			return refusal.Invalid.Errorf("field", "ignored", "%q cannot be ignored, since it is not among the stack's objects.", id)
		}
	}
	claims := map[string][]string{}
	for _, row := range rows {
		if name := cmp.Or(row.Object.Mark.StackName, r.Stack); name != r.Stack {
			return refusal.Invalid.Errorf("stack", r.Stack,
				"the stack %s was called %s, and its objects' names may come from that. Recover it under that name.", r.StackID, name)
		}
		if slices.Contains(r.Ignored, row.Object.ID) {
			row.Standing = record.Leftover
			row.Cause = record.Unmatched
			row.SetNote("A recovery was told to ignore it.")
		} else {
			claims[row.Path] = append(claims[row.Path], row.Object.ID)
		}
	}
	var ambiguous, lines []string
	for _, path := range slices.Sorted(maps.Keys(claims)) {
		if ids := claims[path]; len(ids) > 1 {
			slices.Sort(ids)
			ambiguous = append(ambiguous, path)
			lines = append(lines, path+" could be "+strings.Join(ids, " or "))
		}
	}
	if len(ambiguous) > 0 {
		return refusal.WrongState.Errorf("stack", r.Stack,
			"the match is ambiguous: %s. Rule out the wrong ones by their physical IDs.", strings.Join(lines, "; ")).
			With(remedy.IgnoreObject.Remedy()).By(ambiguous...)
	}
	return nil
}

func lostPaths(rows []*record.Resource) (paths []string) {
	for _, row := range rows {
		if row.Lost && row.Standing == record.Live {
			paths = append(paths, row.Path)
		}
	}
	return paths
}

// rowsFor returns the rows to plan from.
func (s *Service) rowsFor(ctx context.Context, d *draft, spec Spec) ([]*record.Resource, error) {
	if spec.recovering {
		return nil, nil
	}
	rows, err := s.Store.Resources(ctx, d.stack.ID)
	if err != nil {
		return nil, err
	}
	if lost := lostPaths(rows); len(lost) > 0 && !spec.AcceptNew {
		return nil, refusal.WrongState.Errorf("stack", d.stack.Name,
			"the recovery of %s could not find %s. Recover again and supply the values, or accept that new ones are made.",
			d.stack.Name, strings.Join(lost, ", ")).
			With(remedy.SupplyValue.OnStack(d.stack.Name), remedy.AcceptNew.OnStack(d.stack.Name)).By(lost...)
	}
	// A destroy that failed half way has made leftovers of what it retained. The stack takes those back, and does not create them again.
	for _, row := range rows {
		if d.stack.Status == record.DeleteFailed && row.Standing == record.Leftover && row.Cause == record.Retained && row.Usable() {
			d.observed = append(d.observed, row.With(func(row *record.Resource) {
				row.Standing = record.Provisional
				row.Cause = ""
				row.Retain = true
			}))
		}
	}
	if spec.RepairDrift {
		if err := s.noteDrift(ctx, d, rows); err != nil {
			return nil, err
		}
	}
	return append(rows, d.observed...), nil // of two with one ID, the later counts
}
