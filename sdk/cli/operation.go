package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) operationCommand() *cobra.Command {
	return group("operation", "Follow and cancel operations", `
belay operation list --state running
belay operation watch ID`,
		a.operationList(), a.operationShow(), a.operationWatch(), a.operationCancel())
}

func (a *app) getOperation(ctx context.Context, id string) (*belayv1.Operation, error) {
	response, err := a.client.Operations.GetOperation(ctx, &belayv1.GetOperationRequest{Id: id})
	return response.GetOperation(), err
}

func (a *app) operationList() *cobra.Command {
	var (
		request belayv1.ListOperationsRequest
		states  []string
		limit   uint16
	)
	command := a.command("list", "List operations, newest first", `
belay operation list --stack net
belay operation list --state queued,running`,
		nil, func(ctx context.Context, _ []string) (err error) {
			request.States, err = parseEnums[belayv1.Operation_State]("--state", states, belayv1.Operation_State_value)
			if err != nil {
				return err
			}
			request.PageSize = pageSize
			all := belay.All(ctx, a.client.Operations.ListOperations, &request, (*belayv1.ListOperationsResponse).GetOperations)
			operations, err := collect(all, int(limit))
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListOperationsResponse{Operations: operations})
			}
			t := newTable("ID", "STACK", "KIND", "STATE", "STARTED", "TOOK")
			for _, operation := range operations {
				took := ""
				if operation.GetDone() {
					took = brief(operation.GetEndTime().AsTime().Sub(operation.GetCreateTime().AsTime()))
				}
				t.add(operation.GetId(), operation.GetStackName(), operation.GetKind(),
					status(operation.GetState()), localTime(operation.GetCreateTime()), took)
			}
			a.printList(t, "operations")
			return nil
		})
	command.Flags().StringVar(&request.Stack, "stack", "", "only those of the stack with this `NAME`")
	command.Flags().StringSliceVar(&states, "state", nil, "only those in this `STATE`")
	command.Flags().Uint16Var(&limit, "last", 0, "only the newest `N`")
	completeFlag(command, "stack", a.completeLive(a.stackNames))
	completeFlag(command, "state", completeEnum(belayv1.Operation_State_value))
	return command
}

func (a *app) operationShow() *cobra.Command {
	return a.command("show ID", "Show an operation's state, progress and failures", `
belay operation show ID -o json`,
		a.operationIDs, func(ctx context.Context, args []string) error {
			operation, err := a.getOperation(ctx, args[0])
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(operation)
			}
			a.printOperation(operation)
			return nil
		})
}

func (a *app) printOperation(operation *belayv1.Operation) {
	t := &table{}
	t.addField("ID", operation.GetId())
	t.addField("Operation", describe(operation))
	t.addField("State", status(operation.GetState()))
	t.addField("Stack status", status(operation.GetStackStatus()))
	if steps := operation.GetProgress(); steps.GetTotal() > 0 {
		t.addField("Progress", fmt.Sprintf("%s, %d of %d done, %d failed",
			words(operation.GetPhase()), steps.GetDone(), steps.GetTotal(), steps.GetFailed()))
	}
	if operation.GetRevision() != 0 {
		t.addField("Revision", operation.GetRevision())
	}
	if operation.GetBackground() {
		t.addField("Started by", "Belay, as a retry")
	}
	if operation.GetCancelRequested() {
		t.addField("Cancel", "requested")
	}
	t.addField("Started", localTime(operation.GetCreateTime()))
	t.addField("Deadline", localTime(operation.GetDeadline()))
	t.addField("Ended", localTime(operation.GetEndTime()))
	t.addField("Reason", operation.GetReason())
	a.stdout.table(t)
	if failures := operation.GetFailures(); len(failures) > 0 {
		a.printFailures(a.stdout, operation, failures)
	}
	a.printWarnings(a.stdout, operation)
}

func (a *app) operationWatch() *cobra.Command {
	return a.command("watch ID", "Follow an operation from its start, and exit as its command would have", `
id=$(belay stack up net -f network.yaml --yes --no-wait)
belay operation watch "$id"`,
		a.operationIDs, func(ctx context.Context, args []string) error {
			operation, err := a.getOperation(ctx, args[0])
			if err != nil {
				return err
			}
			return a.watch(ctx, operation)
		})
}

func (a *app) operationCancel() *cobra.Command {
	return a.withStartFlags(a.command("cancel ID", "Stop an operation", `
belay operation cancel ID --yes`,
		a.operationIDs, func(ctx context.Context, args []string) error {
			return a.cancel(ctx, args[0])
		}))
}

// cancel succeeds if the operation stops, and nothing fails in undoing it.
func (a *app) cancel(ctx context.Context, id string) error {
	operation, err := a.getOperation(ctx, id)
	if err != nil {
		return err
	}
	if operation.GetDone() {
		return fmt.Errorf("the %s has already ended as %s, so there is nothing to cancel", describe(operation), operation.GetState())
	}
	a.stderr.printf("The %s is %s. Cancelling stops it as a failure would.\n\n", describe(operation), words(operation.GetState()))
	if err := a.confirm(ctx, "Cancel it?"); err != nil {
		return err
	}
	response, err := a.client.Operations.CancelOperation(ctx, &belayv1.CancelOperationRequest{Id: id})
	if err != nil {
		return err
	}
	if a.noWait {
		return a.detach(response.GetOperation())
	}
	operation, err = a.follow(ctx, response.GetOperation())
	if err != nil {
		return err
	}
	verdict, asAsked := cancelVerdict(operation)
	if verdict != "" {
		a.stderr.printf("%s\n", verdict)
	}
	if !asAsked {
		return exitFailed
	}
	return nil
}

// cancelVerdict says what a cancel did, where the operation's outcome does not. asAsked
// reports whether it stopped the operation with nothing left to repair. An operation that was
// stopped counts as FAILED if anything else failed in it too.
func cancelVerdict(operation *belayv1.Operation) (verdict string, asAsked bool) {
	stopped := operation.GetState() == belayv1.Operation_CANCELLED
	undoFailed := false
	for _, failure := range operation.GetFailures() {
		if failure.GetCancel() {
			stopped = true
		}
		if phase := failure.GetPhase(); phase == belayv1.Operation_ROLLING_BACK || phase == belayv1.Operation_CLEANING_UP {
			undoFailed = true
		}
	}
	switch {
	case operation.GetState() == belayv1.Operation_SUCCEEDED:
		return "The cancel came too late: the work was done.", false
	case !stopped:
		return "The cancel changed nothing: the operation failed by itself.", false
	case undoFailed:
		return "The cancel stopped it, but not all of its work could be undone.", false
	case operation.GetState() == belayv1.Operation_FAILED:
		return "The cancel stopped it. It counts as failed because of its other failures.", true
	}
	return "", true
}
