// Package scaling turns signals to scaling policies and restarters into
// operations. The engine runs those like any other update, with its journal, its
// rollback and its recovery from a crash.
package scaling

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/signalled"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/source"
	"github.com/belay-run/belay/server/internal/store"
)

// Service starts the operations that signals ask for.
type Service struct {
	Types      *provider.Registry
	Sources    *source.Loader
	Engine     *engine.Engine
	Operations *operation.Dispatcher
}

// Outcome is what came of a signal: an operation, a reason for none, or neither
// if it was only stored.
type Outcome struct {
	OperationID string `json:"operationId,omitempty"`
	Dropped     string `json:"dropped,omitempty"`
	// Remedies are the ways out that Dropped speaks of.
	Remedies []remedy.Remedy `json:"remedies,omitempty"`
}

// React signals policies and restarters, given by the IDs of their rows, and
// starts one operation for all that they ask. It runs under the project's lock,
// so two replicas cannot both act. What cannot be done now is dropped.
func (s Service) React(ctx context.Context, tx *store.Tx, stack *record.Stack, ids ...string) (Outcome, error) {
	if stack.Held().Reactions {
		return Outcome{
			Dropped:  "the stack is held since a restore, until it is resumed",
			Remedies: []remedy.Remedy{remedy.ResumeStack.OnStack(stack.Name)},
		}, nil
	}
	if stack.Holder != "" || !stack.AtCommitted() {
		return Outcome{Dropped: fmt.Sprintf("the stack is %s", stack.Status)}, nil
	}
	rows, err := tx.Resources(ctx, stack.ID)
	if err != nil {
		return Outcome{}, err
	}
	r := reaction{
		types: s.Types, now: time.Now(), sound: stack.Status.Sound(),
		Reaction: record.Reaction{Resizes: map[string]record.Resize{}},
	}
	r.live = slices.DeleteFunc(rows, func(row *record.Resource) bool { return row.Standing != record.Live })
	answers, restarts := r.answer(ids)
	if err := s.dropHarmful(ctx, tx.Queries, stack, r.live, restarts); err != nil {
		return Outcome{}, err
	}
	kind := record.KindScale
	for _, restart := range restarts {
		if restart.dropped == "" {
			kind = record.KindRestart
			r.Restart = append(r.Restart, restart.doomed...)
		}
	}
	var reasons, remarks []string
	for _, a := range answers {
		if a.dropped != "" {
			reasons = append(reasons, a.dropped)
		} else {
			remarks = append(remarks, a.what)
		}
	}
	if len(remarks) == 0 {
		return Outcome{Dropped: strings.Join(reasons, "; ")}, nil
	}
	op := operation.New(stack, kind, record.ChangeOptions{Revision: stack.Committed, Reaction: &r.Reaction})
	op.Remarks = remarks
	if err = s.Operations.Start(ctx, tx, stack, op); refusal.TargetUnusable.Is(err) {
		return Outcome{Dropped: err.Error(), Remedies: remedy.Of(err)}, nil
	}
	return Outcome{OperationID: op.ID}, err
}

type reaction struct {
	record.Reaction
	types *provider.Registry
	live  []*record.Resource
	now   time.Time
	sound bool
}

// answer is what one policy or restarter asks for, or why that is dropped.
type answer struct {
	what, dropped string
	// doomed are the IDs of the rows that a restart replaces.
	doomed []string
}

// answer returns an answer for each row, and separately those that are restarts still to be considered.
func (r *reaction) answer(ids []string) (all, restarts []*answer) {
	for _, id := range ids {
		a := &answer{}
		row := r.find(func(row *record.Resource) bool { return row.ID == id })
		switch {
		case row == nil:
			a.dropped = "the resource is no longer part of the stack"
		case signalled.RoleOf(row.Type) == signalled.Policy:
			a.what, a.dropped = r.resize(row)
		default:
			a.doomed, a.what, a.dropped = r.restart(row)
			if a.dropped == "" {
				restarts = append(restarts, a)
			}
		}
		all = append(all, a)
	}
	return all, restarts
}

func (r *reaction) find(match func(*record.Resource) bool) *record.Resource {
	if i := slices.IndexFunc(r.live, match); i >= 0 {
		return r.live[i]
	}
	return nil
}

func (r *reaction) resize(policy *record.Resource) (what, dropped string) {
	adjustment := signalled.AdjustmentOf(policy.Type, policy.Object.Properties)
	group := r.find(func(row *record.Resource) bool {
		return row.Nest != nil && row.Nest.Membership != nil && row.Outputs.Ref.Text() == adjustment.Group
	})
	if group == nil {
		return "", policy.Path + " names no scaling group of this stack"
	}
	membership := group.Nest.Membership
	size := len(membership.Members)
	resize := record.Resize{Size: NextSize(size, membership.Min, membership.Max, adjustment), Cooldown: membership.Cooldown}
	if adjustment.Cooldown != nil {
		resize.Cooldown = *adjustment.Cooldown
	}
	switch _, taken := r.Resizes[group.Path]; {
	case taken:
		return "", group.Path + " is being resized"
	case resize.Size == size:
		return "", fmt.Sprintf("%s would keep its size of %d", group.Path, size)
	case r.now.Before(membership.CoolsUntil):
		return "", fmt.Sprintf("%s is in its cooldown until %s", group.Path, membership.CoolsUntil.UTC().Format(time.RFC3339))
	}
	r.Resizes[group.Path] = resize
	return fmt.Sprintf("%s asked for %s to go from %d to %d members.", policy.Path, group.Path, size, resize.Size), ""
}
