package operation

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/state/target"
	"github.com/belay-run/belay/server/internal/store"
)

// CheckCaller refuses to let one person act on a stack that uses another's personal
// login. A stack's revisions cover all that it could run, forward or backward.
func CheckCaller(ctx context.Context, q store.Queries, stack *record.Stack) error {
	numbers := []int{stack.Committed, stack.Pending}
	if stack.Committed == 0 {
		numbers[0] = stack.Latest
	}
	for _, number := range numbers {
		if number == 0 {
			continue
		}
		revision, err := q.Revision(ctx, stack.ID, number)
		if err != nil {
			return err
		}
		for _, binding := range revision.Targets {
			if err := target.CheckCaller(ctx, binding); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkStarter holds a new operation to CheckCaller. Anyone may remove a stack, or
// what a departed colleague left could never go, but their results take an admin.
// Others can set off an alarm or a signal, so a reaction gets no exemption.
func checkStarter(ctx context.Context, q store.Queries, stack *record.Stack, op *record.Operation) error {
	retries := op.Common().Attempt > 0
	removes := op.Kind == record.KindDestroy || op.Kind == record.KindRetryLeftovers
	token := auth.TokenOf(ctx)
	unattended := token.Role == ""
	if retries || removes && (!op.Common().DeleteResults || unattended || auth.Holds(token, record.Admin)) {
		return nil
	}
	if err := CheckCaller(ctx, q, stack); err != nil || !op.Common().DeleteResults {
		return err
	}
	// Kept results may lie on a target that the stack has since left.
	var refused error
	err := q.EachResource(ctx, stack.ID, func(row *record.Resource) {
		if retry, named := op.Options.(record.LeftoverOptions); !named || slices.Contains(retry.Leftovers, row.ID) {
			refused = cmp.Or(refused, target.CheckCaller(ctx, row.Binding))
		}
	})
	return cmp.Or(err, refused)
}
