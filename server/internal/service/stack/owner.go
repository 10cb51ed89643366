package stack

import (
	"context"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// Owner is a deployment or a job, on whose behalf a stack is applied.
type Owner interface {
	// CheckStack refuses a stack that the owner must not change. A new stack has no ID.
	CheckStack(*record.Stack) error
	// Review may refuse the plan of a revision, or add to its warnings.
	Review(*Proposal, *record.Revision) error
	// OnAccept is called in the transaction that accepts a change, before the stack is stored.
	OnAccept(context.Context, *store.Tx, *record.Stack) error
}

// TimeToLive says when a stack is destroyed unattended. A zero Duration is never.
type TimeToLive struct {
	Duration      time.Duration
	DeleteResults bool
}

func (t *TimeToLive) applyTo(stack *record.Stack) {
	if t == nil {
		return
	}
	stack.Hold.Expiry = false
	stack.Expiry = record.Expiry{}
	if t.Duration != 0 {
		stack.Expiry = record.Expiry{At: time.Now().Add(t.Duration), DeleteResults: t.DeleteResults}
	}
}

// checkOwner refuses to change a deployment's or a job's stack, unless the request comes through that owner.
func checkOwner(owner Owner, stack *record.Stack) error {
	switch {
	case stack.Reaped:
		return wrongState(stack, "it is what a reap could not delete. Reap it again, or destroy it.")
	case owner != nil:
		return owner.CheckStack(stack)
	case stack.Role == record.RoleDeployment:
		return refusal.WrongState.Errorf("stack", stack.Name, "%s is a deployment. Change it by updating the deployment.", stack.Name).
			With(remedy.UpdateDeployment.OnStack(stack.Name))
	case stack.Role != "":
		return refusal.WrongState.Errorf("stack", stack.Name,
			"%s belongs to a %s, and cannot be changed.", stack.Name, strings.ToLower(string(stack.Role)))
	}
	return nil
}
