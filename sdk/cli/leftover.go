package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) leftoverCommand() *cobra.Command {
	return group("leftover", "Deal with objects that were retained or given up on", `
belay leftover list
belay leftover retry ID`,
		a.leftoverList(), a.leftoverRetry(), a.leftoverDismiss())
}

func (a *app) listLeftovers(ctx context.Context, stack string) ([]*belayv1.Leftover, error) {
	request := &belayv1.ListLeftoversRequest{Stack: stack, PageSize: pageSize}
	return collect(belay.All(ctx, a.client.Stacks.ListLeftovers, request, (*belayv1.ListLeftoversResponse).GetLeftovers), 0)
}

func (a *app) leftoverTable(leftovers []*belayv1.Leftover) *table {
	t := newTable("ID", "STACK", "LOGICAL ID", "TYPE", "PHYSICAL ID", "CAUSE", "REASON")
	for _, leftover := range leftovers {
		resource := leftover.GetResource()
		reason := a.adviser(leftover.GetStackName()).advise(resource.GetStatusReason(), resource.GetRemedies())
		t.add(resource.GetId(), leftover.GetStackName(), resource.GetLogicalId(), resource.GetType(),
			resource.GetPhysicalId(), leftover.GetCause(), reason)
	}
	return t
}

func (a *app) leftoverList() *cobra.Command {
	var stack string
	command := a.command("list", "List leftovers, those of destroyed stacks included", `
belay leftover list
belay leftover list --stack net -o json`,
		nil, func(ctx context.Context, _ []string) error {
			leftovers, err := a.listLeftovers(ctx, stack)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListLeftoversResponse{Leftovers: leftovers})
			}
			a.printList(a.leftoverTable(leftovers), "leftovers")
			return nil
		})
	command.Flags().StringVar(&stack, "stack", "", "only those of the stacks that have or had this `NAME`")
	completeFlag(command, "stack", a.completeLive(a.stackNames))
	return command
}

func (a *app) leftoverRetry() *cobra.Command {
	var request belayv1.RetryLeftoversRequest
	command := a.withStartFlags(a.command("retry ID...", "Try again to delete leftovers of one stack", `
belay leftover retry ID`,
		a.leftoverIDs, func(ctx context.Context, ids []string) error {
			const effect = "These objects will be deleted, even those that were retained. A forced leftover that uses one goes first, " +
				"and so does a job whose revert was put off in one of these workspaces:"
			if err := a.confirmLeftovers(ctx, ids, effect, "Delete them?"); err != nil {
				return err
			}
			request.Ids = ids
			var started *belayv1.RetryLeftoversResponse
			err := a.callConfirmingResults(ctx, &request.DeleteResults, func() (err error) {
				started, err = a.client.Stacks.RetryLeftovers(ctx, &request)
				return err
			})
			return a.followStarted(ctx, started, err)
		}))
	addEmptyBuckets(command, &request.EmptyBuckets)
	addDeleteResults(command, &request.DeleteResults)
	return command
}

func (a *app) leftoverDismiss() *cobra.Command {
	return a.withYesFlag(a.command("dismiss ID...", "Forget leftovers, and leave their objects where they are", `
belay leftover dismiss ID --yes`,
		a.leftoverIDs, func(ctx context.Context, ids []string) error {
			effect := "These objects will stay where they are, and Belay will forget them:"
			if err := a.confirmLeftovers(ctx, ids, effect, "Dismiss them?"); err != nil {
				return err
			}
			result, err := a.client.Stacks.DismissLeftovers(ctx, &belayv1.DismissLeftoversRequest{Ids: ids})
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(result)
			}
			a.stderr.printf("Dismissed %s.\n", count(len(ids), "leftover"))
			return nil
		}))
}

func (a *app) confirmLeftovers(ctx context.Context, ids []string, effect, question string) error {
	all, err := a.listLeftovers(ctx, "")
	if err != nil {
		return err
	}
	var chosen []*belayv1.Leftover
	for _, id := range ids {
		i := slices.IndexFunc(all, func(leftover *belayv1.Leftover) bool { return leftover.GetResource().GetId() == id })
		if i < 0 {
			return fmt.Errorf("there is no leftover %q. See %s", id, a.suggest("leftover list"))
		}
		chosen = append(chosen, all[i])
	}
	a.stderr.printf("%s\n\n", effect)
	a.stderr.table(a.leftoverTable(chosen))
	a.stderr.printf("\n")
	return a.confirm(ctx, question)
}
