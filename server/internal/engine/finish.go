package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// retryDelays are the waits before each background retry.
var retryDelays = []time.Duration{
	10 * time.Second, 30 * time.Second, 90 * time.Second, 5 * time.Minute, 15 * time.Minute, 45 * time.Minute,
}

// maxListed bounds a reason. The operation's failures have the rest.
const maxListed = 20

// finish records how the operation ended, and frees the stack.
func (r *run) finish(preempted bool) error {
	r.abandon("")
	return r.transit(func(t *transition) error {
		if preempted {
			return r.Preempt(t.ctx, t.Tx, t.stack, &t.op)
		}
		op := &t.op
		t.stack.Doubts = append(t.stack.Doubts, op.Doubts...)
		op.State, op.EndedAt, op.Reason = stateAfter(op.Failures), time.Now(), reasonOf(op)
		if op.Kind.SetsStatus() {
			if err := t.settleStack(); err != nil {
				return err
			}
		}
		if err := t.settleJobs(); err != nil {
			return err
		}
		return r.Release(t.ctx, t.Tx, t.stack)
	})
}

// Preempt ends the operation that holds a stack, in favour of its successor.
// No step of it may be running. The caller stores the stack and the operation.
func (e *Engine) Preempt(ctx context.Context, tx *store.Tx, stack *record.Stack, op *record.Operation) error {
	Supersede(op, stack.Successor)
	stack.Doubts = append(stack.Doubts, op.Doubts...)
	if op.Kind.SetsStatus() {
		stack.Status, stack.Reason = statusesOf(stack, op).failed, op.Reason
		op.StackStatus = stack.Status
		if err := tx.AddEvents(ctx, stack.ID, op.Stamp(record.Event{Status: stack.Status, Message: op.Reason})); err != nil {
			return err
		}
	}
	return e.Release(ctx, tx, stack)
}

// Supersede ends an operation in favour of another.
func Supersede(op *record.Operation, by string) {
	op.State, op.EndedAt, op.Reason = record.Cancelled, time.Now(), "Pre-empted by the operation "+by+"."
}

func stateAfter(failures []record.Failure) record.State {
	switch {
	case len(failures) == 0:
		return record.Succeeded
	case len(failures) == 1 && failures[0].Cancel:
		return record.Cancelled
	default:
		return record.Failed
	}
}

func (t *transition) settleStack() error {
	op, stack := &t.op, t.stack
	outcomes := statusesOf(stack, op)
	reason := strings.TrimSpace(strings.TrimSpace(op.Options.Cause+"\n"+op.Reason) + "\n" + describeWarnings(op.Warnings))
	if failures := failuresIn(op, op.Phase); len(failures) > 0 {
		if stack.Successor == "" && op.Options.Attempt < len(retryDelays) {
			stack.Retry = retryOf(stack, op, failures)
		}
		return t.setStatus(outcomes.failed, reason)
	}
	// Only now is nothing left that uses what an earlier revision imported.
	keep := []int{stack.Committed}
	if stack.Successor != "" {
		keep = append(keep, stack.Latest)
	}
	if op.Phase == record.Destroying {
		keep, stack.Pending, stack.Outputs = nil, 0, nil
		stack.Doubts = nil
	}
	if err := t.DropUsage(t.ctx, stack.ID, keep...); err != nil {
		return err
	}
	return t.setStatus(outcomes.complete, reason)
}

// retryOf returns the background retry that failures earn, if any. Clean-ups
// and cells get one, since the world may have changed by then.
func retryOf(stack *record.Stack, op *record.Operation, failures []record.Failure) record.Retry {
	next := record.Retry{At: time.Now().Add(retryDelays[op.Options.Attempt]), Kind: op.Kind, Options: op.Options}
	next.Options.Attempt++
	onlyCells := !slices.ContainsFunc(failures, func(f record.Failure) bool { return f.Cell == "" })
	switch {
	case op.Crashes >= maxCrashes, op.Kind == record.KindMove, op.Kind == record.KindRecover:
		return record.Retry{}
	case op.Phase == record.CleaningUp:
		next.Kind = record.KindCleanup
	case op.Phase == record.RollingBack && stack.Pending == 0:
		next.Kind = record.KindRollback // all is restored, and only its clean-up failed
		next.Options.Cause = cmp.Or(op.Options.Cause, describe(failuresIn(op, record.Applying)))
	case op.Phase == record.RollingBack, !onlyCells, op.Options.Hold:
		return record.Retry{}
	}
	return next
}

func failuresIn(op *record.Operation, phase record.Phase) (failures []record.Failure) {
	for _, failure := range op.Failures {
		if failure.Phase == phase {
			failures = append(failures, failure)
		}
	}
	return failures
}

func reasonOf(op *record.Operation) string {
	remarks := slices.Compact(slices.Sorted(slices.Values(op.Remarks)))
	return strings.TrimSpace(describe(op.Failures) + "\n" + listed(remarks))
}

func describeWarnings(warnings []record.Warning) string {
	var lines []string
	for _, warning := range record.SortedWarnings(warnings) {
		lines = append(lines, warning.String())
	}
	return listed(lines)
}

// describe joins failures. The same ones give the same words, in whatever order they came.
func describe(failures []record.Failure) string {
	var cells, lines []string
	for _, failure := range record.SortedFailures(failures) {
		line := failure.Message
		if failure.Path != "" {
			line = failure.Path + ": " + line
		}
		if failure.Phase == record.RollingBack {
			line = "Rolling back: " + line
		}
		lines = append(lines, line)
		if failure.Cell != "" {
			cells = append(cells, failure.Cell)
		}
	}
	if len(cells) == 0 {
		return listed(lines)
	}
	slices.Sort(cells)
	return "Failed cells: " + strings.Join(slices.Compact(cells), ", ") + ".\n" + listed(lines)
}

func listed(lines []string) string {
	if more := len(lines) - maxListed; more > 0 {
		lines = append(lines[:maxListed:maxListed], fmt.Sprintf("And %d more.", more))
	}
	return strings.Join(lines, "\n")
}
