package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func (a *app) stackDestroy() *cobra.Command {
	var (
		request belayv1.DestroyStackRequest
		pace    pacing
	)
	command := a.command("destroy NAME", "Delete a stack and its objects, from any state", `
belay stack destroy net
belay stack destroy net --retain Database --yes
belay stack destroy net --force`,
		a.stackNames, func(ctx context.Context, args []string) error {
			stack, err := a.getStack(ctx, args[0])
			if err != nil {
				return err
			}
			// By ID, so that a new stack of the same name is not the one destroyed.
			request.Stack = stack.GetId()
			request.Timeout = pace.timeoutMessage()
			request.Parallel = pace.parallel
			if err := a.previewDestroy(ctx, stack, &request); err != nil {
				return err
			}
			if err := a.previewForcedLeftovers(ctx, stack); err != nil {
				return err
			}
			if err := a.confirm(ctx, fmt.Sprintf("Destroy %s?", stack.GetName())); err != nil {
				return err
			}
			started, err := a.client.Stacks.DestroyStack(ctx, &request)
			return a.followStarted(ctx, started, err)
		})
	command.Flags().BoolVar(&request.Force, "force", false, "give up on what cannot be deleted, and list it as leftovers")
	command.Flags().StringArrayVar(&request.Retain, "retain", nil, "leave resource `ID` in place, as a leftover")
	addEmptyBuckets(command, &request.EmptyBuckets)
	pace.addFlags(command)
	return a.withStartFlags(command)
}

func addEmptyBuckets(command *cobra.Command, empty *bool) {
	command.Flags().BoolVar(empty, "empty-buckets", false, "destroy the data in any bucket that is to be deleted")
}

func (a *app) previewDestroy(ctx context.Context, stack *belayv1.Stack, request *belayv1.DestroyStackRequest) error {
	if stack.GetApp() != "" {
		return a.previewDeploymentDestroy(ctx, stack)
	}
	firstPage, err := a.client.Stacks.ListResources(ctx, &belayv1.ListResourcesRequest{Stack: stack.GetId(), PageSize: pageSize})
	if err != nil {
		return err
	}
	resources := firstPage.GetResources()
	over := ""
	if firstPage.GetNextPageToken() != "" {
		over = "over "
	}
	a.stderr.printf("Destroying stack %s, which is %s, with %s:\n\n",
		bold.of(stack.GetName()), status(stack.GetStatus()), over+count(len(resources), "resource"))
	t := &table{indent: "  "}
	for _, resource := range resources[:min(len(resources), abridgeAfter)] {
		fate := red.of("- delete")
		if retains(request, resource) {
			fate = yellow.of("= keep")
		}
		t.add(fate, resource.GetLogicalId(), faint.of(resource.GetType()), faint.of(resource.GetPhysicalId()))
	}
	a.stderr.table(t)
	if rest := len(resources) - abridgeAfter; rest > 0 {
		a.stderr.printf("  and %s%d more, which %s lists\n", over, rest, a.suggest("stack resources "+stack.GetName()))
	}
	if stack.GetActiveOperationId() != "" {
		a.stderr.printf("\nThis stops operation %s, which is running.\n", stack.GetActiveOperationId())
	}
	if request.GetEmptyBuckets() {
		a.stderr.printf("\nEvery version of everything in its buckets will be destroyed.\n")
	}
	if request.GetForce() {
		a.stderr.printf("\nWhatever cannot be deleted will be left in place, and listed as a leftover.\n")
	}
	a.stderr.printf("\n")
	return nil
}

func (a *app) previewDeploymentDestroy(ctx context.Context, stack *belayv1.Stack) error {
	deployment, err := a.getDeployment(ctx, stack.GetId())
	if err != nil {
		return err
	}
	a.stderr.printf("Destroying deployment %s, which is %s, and cancelling any job of it.\n",
		bold.of(stack.GetName()), status(stack.GetStatus()))
	if len(deployment.GetResults()) > 0 {
		a.stderr.printf("To delete its results too, use %s.\n", a.suggest("deployment destroy "+stack.GetName()+" --delete-results"))
	}
	return a.previewUninstall(ctx, deployment, false)
}

// previewForcedLeftovers names what a destroy may delete beside the stack's resources.
func (a *app) previewForcedLeftovers(ctx context.Context, stack *belayv1.Stack) error {
	leftovers, err := a.listLeftovers(ctx, stack.GetId())
	forced := slices.DeleteFunc(leftovers, func(leftover *belayv1.Leftover) bool { return leftover.GetCause() != belayv1.Leftover_FORCED })
	if err != nil || len(forced) == 0 {
		return err
	}
	a.stderr.printf("It has %s. One that uses any of the above may be deleted too, unless you --retain it:\n\n",
		count(len(forced), "forced leftover"))
	a.stderr.table(a.leftoverTable(forced))
	a.stderr.printf("\n")
	return nil
}

func retains(request *belayv1.DestroyStackRequest, resource *belayv1.Resource) bool {
	return strings.HasPrefix(resource.GetDeletionPolicy(), "Retain") ||
		slices.ContainsFunc(request.GetRetain(), func(id string) bool {
			return strings.HasPrefix(resource.GetLogicalId()+"/", id+"/")
		})
}
