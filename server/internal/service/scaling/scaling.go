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

	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/platform/refusal"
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
	Operations *operation.Dispatcher
}

// Outcome is what came of a signal: an operation, a reason for none, or neither
// if it was only stored.
type Outcome struct {
	OperationID string `json:"operationId,omitempty"`
	Dropped     string `json:"dropped,omitempty"`
}

// React signals policies and restarters, given by the IDs of their rows, and
// starts one operation for all that they ask. It runs under the project's lock,
// so two replicas cannot both act. What cannot be done now is dropped.
func (s Service) React(ctx context.Context, tx *store.Tx, stack *record.Stack, ids ...string) (Outcome, error) {
	if stack.Held().Reactions {
		return Outcome{Dropped: "the stack is held since a restore, until `belay stack resume " + stack.Name + "`"}, nil
	}
	if stack.Holder != "" || !stack.AtCommitted() {
		return Outcome{Dropped: fmt.Sprintf("the stack is %s", stack.Status)}, nil
	}
	rows, err := tx.Resources(ctx, stack.ID)
	if err != nil {
		return Outcome{}, err
	}
	r := reaction{types: s.Types, now: time.Now(), sound: stack.Status.Sound(), Reaction: record.Reaction{Resizes: map[string]record.Resize{}}}
	r.live = slices.DeleteFunc(rows, func(row *record.Resource) bool { return row.Standing != record.Live })
	var reasons, remarks []string
	kind := record.KindScale
	for _, id := range ids {
		what, dropped := "", "the resource is no longer part of the stack"
		switch row := r.find(func(row *record.Resource) bool { return row.ID == id }); {
		case row == nil:
		case signalled.RoleOf(row.Type) == signalled.Policy:
			what, dropped = r.resize(row)
		default:
			var doomed []string
			if doomed, what, dropped = r.restart(row); dropped == "" {
				if dropped, err = s.harmToImporters(ctx, tx.Queries, stack, r.live, doomed); err != nil {
					return Outcome{}, err
				}
			}
			if dropped == "" {
				kind, r.Restart = record.KindRestart, append(r.Restart, doomed...)
			}
		}
		if dropped != "" {
			reasons = append(reasons, dropped)
		} else {
			remarks = append(remarks, what)
		}
	}
	if len(remarks) == 0 {
		return Outcome{Dropped: strings.Join(reasons, "; ")}, nil
	}
	op := operation.New(stack, kind, record.Options{Revision: stack.Committed, Reaction: &r.Reaction})
	op.Remarks = remarks
	if err = s.Operations.Start(ctx, tx, stack, op); refusal.TargetUnusable.Is(err) {
		return Outcome{Dropped: err.Error()}, nil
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

func (r *reaction) find(match func(*record.Resource) bool) *record.Resource {
	if i := slices.IndexFunc(r.live, match); i >= 0 {
		return r.live[i]
	}
	return nil
}

func (r *reaction) resize(policy *record.Resource) (what, dropped string) {
	adjustment := signalled.AdjustmentOf(policy.Type, policy.Object.Properties)
	group := r.find(func(row *record.Resource) bool {
		return row.Nest != nil && row.Nest.Roster != nil && row.Outputs.Ref.Text() == adjustment.Group
	})
	if group == nil {
		return "", policy.Path + " names no scaling group of this stack"
	}
	roster := group.Nest.Roster
	size := len(roster.Members)
	resize := record.Resize{Size: NextSize(size, roster.Min, roster.Max, adjustment), Cooldown: roster.Cooldown}
	if adjustment.Cooldown != nil {
		resize.Cooldown = *adjustment.Cooldown
	}
	switch _, taken := r.Resizes[group.Path]; {
	case taken:
		return "", group.Path + " is being resized"
	case resize.Size == size:
		return "", fmt.Sprintf("%s would keep its size of %d", group.Path, size)
	case r.now.Before(roster.CoolsUntil):
		return "", fmt.Sprintf("%s is in its cooldown until %s", group.Path, roster.CoolsUntil.UTC().Format(time.RFC3339))
	}
	r.Resizes[group.Path] = resize
	return fmt.Sprintf("%s asked for %s to go from %d to %d members.", policy.Path, group.Path, size, resize.Size), ""
}
