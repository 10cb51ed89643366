package stack

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/engine"
	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// SetProtection protects a stack, or with a path the objects there, or lifts that.
// If the objects' marks have to show the change, it also returns the operation that updates them.
func (s *Service) SetProtection(
	ctx context.Context, request store.Request, name, path string, protected bool,
) (stack *record.Stack, marking *record.Operation, err error) {
	receipt, err := s.Store.Once(ctx, request, func(tx *store.Tx) (string, error) {
		stack, err := findStanding(ctx, tx.Queries, request.Project, name)
		if err != nil {
			return "", err
		}
		// A running operation has its own copy of the rows, and may be deleting them.
		if stack.Holder != "" {
			return "", operation.Busy(stack, stack.Holder)
		}
		if err := operation.CheckCaller(ctx, tx.Queries, stack); err != nil {
			return "", err
		}
		var affected []*record.Resource
		if path == "" {
			stack.Protected = protected
			affected, err = tx.Resources(ctx, stack.ID)
		} else {
			affected, err = protectRows(ctx, tx, stack, path, protected)
		}
		if err != nil {
			return "", err
		}
		if protected && stack.Retry.Kind == record.KindDestroy {
			stack.Retry = record.Retry{}
		}
		stale := func(row *record.Resource) bool {
			return row.Standing != record.Leftover && engine.MarkIsStale(s.Types, stack, row)
		}
		if slices.ContainsFunc(affected, stale) {
			op := operation.New(stack, record.KindMark, record.MarkOptions{Path: path})
			return protectionReceipt{stackID: stack.ID, operationID: op.ID}.String(), s.Operations.Start(ctx, tx, stack, op)
		}
		stack.Serial++
		return protectionReceipt{stackID: stack.ID}.String(), tx.PutStack(ctx, stack)
	})
	if err != nil {
		return nil, nil, err
	}
	done := parseProtectionReceipt(receipt)
	stack, err = s.Store.Stack(ctx, request.Project, done.stackID)
	if err == nil && done.operationID != "" {
		marking, err = s.Store.Operation(ctx, request.Project, done.operationID)
	}
	return stack, marking, err
}

// protectionReceipt is what SetProtection did, kept so that a repeated request gets the same answer.
type protectionReceipt struct {
	stackID     string
	operationID string // empty if no mark had to change
}

// String gives the stored form: the stack's ID, and then a space and the operation's if there is one.
func (r protectionReceipt) String() string {
	return strings.TrimSpace(r.stackID + " " + r.operationID)
}

func parseProtectionReceipt(stored string) protectionReceipt {
	stackID, operationID, _ := strings.Cut(stored, " ")
	return protectionReceipt{stackID: stackID, operationID: operationID}
}

// protectRows sets or lifts the protection of the objects within a path, and returns their rows.
func protectRows(
	ctx context.Context, tx *store.Tx, stack *record.Stack, path string, protected bool,
) (changed []*record.Resource, err error) {
	rows, err := tx.Resources(ctx, stack.ID)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		wanted := row.Standing == record.Live || row.Standing == record.Provisional && row.MayHoldData()
		if wanted && record.Within(row.Path, path) {
			changed = append(changed, row.With(func(row *record.Resource) {
				row.ProtectedByUser = protected
				row.Protected = row.Protected && protected
			}))
		}
	}
	if len(changed) == 0 {
		return nil, noSuchResource(stack, rows, path)
	}
	return changed, tx.PutResources(ctx, stack.Project, changed)
}
