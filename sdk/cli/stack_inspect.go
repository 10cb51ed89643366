package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) getStack(ctx context.Context, nameOrID string) (*belayv1.Stack, error) {
	response, err := a.client.Stacks.GetStack(ctx, &belayv1.GetStackRequest{Stack: nameOrID})
	return response.GetStack(), err
}

func (a *app) listResources(ctx context.Context, request *belayv1.ListResourcesRequest) ([]*belayv1.Resource, error) {
	request.PageSize = pageSize
	return collect(belay.All(ctx, a.client.Stacks.ListResources, request, (*belayv1.ListResourcesResponse).GetResources), 0)
}

func (a *app) stackList() *cobra.Command {
	request := &belayv1.ListStacksRequest{PageSize: pageSize}
	var statuses []string
	command := a.command("list", "List stacks", `
belay stack list
belay stack list --status DELETE_FAILED,UPDATE_CLEANUP_FAILED`,
		nil, func(ctx context.Context, _ []string) (err error) {
			request.Statuses, err = parseEnums[belayv1.Stack_Status]("--status", statuses, belayv1.Stack_Status_value)
			if err != nil {
				return err
			}
			stacks, err := collect(belay.All(ctx, a.client.Stacks.ListStacks, request, (*belayv1.ListStacksResponse).GetStacks), 0)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListStacksResponse{Stacks: stacks})
			}
			t := newTable("NAME", "STATUS", "REVISION", "UPDATED")
			for _, stack := range stacks {
				t.add(stack.GetName(), status(stack.GetStatus()), stack.GetRevision(), localTime(stack.GetUpdateTime()))
			}
			a.printList(t, "stacks")
			return nil
		})
	command.Flags().StringSliceVar(&statuses, "status", nil, "only those with this `STATUS`; DELETE_COMPLETE lists destroyed ones")
	command.Flags().StringVar(&request.NamePrefix, "prefix", "", "only those whose name starts with `TEXT`")
	completeFlag(command, "status", completeEnum(belayv1.Stack_Status_value))
	return command
}

func (a *app) stackShow() *cobra.Command {
	return a.command("show NAME", "Show a stack's status, inputs and outputs", `
belay stack show net
belay stack show net -o json`,
		a.stackNames, func(ctx context.Context, args []string) error {
			stack, err := a.getStack(ctx, args[0])
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(stack)
			}
			a.printStack(stack)
			return nil
		})
}

func (a *app) printStack(stack *belayv1.Stack) {
	revision := fmt.Sprint(stack.GetRevision())
	if stack.GetRevision() == 0 {
		revision = "none committed"
	}
	if pending := stack.GetPendingRevision(); pending != 0 {
		revision += fmt.Sprintf(", %d pending", pending)
	}
	t := &table{}
	t.addField("Name", stack.GetName())
	t.addField("ID", stack.GetId())
	t.addField("Description", stack.GetDescription())
	t.addField("Status", status(stack.GetStatus()))
	t.addField("Reason", a.adviser(stack.GetName()).advise(stack.GetStatusReason(), stack.GetRemedies()))
	t.addField("Revision", revision)
	t.addField("Operation", stack.GetActiveOperationId())
	t.addField("App", stack.GetApp())
	t.addField("Expires", localTime(stack.GetExpireTime()))
	t.addField("Next retry", localTime(stack.GetRetryTime()))
	t.addField("Held since a restore", strings.Join(heldItems(stack), "; "))
	if stack.GetProtected() {
		t.addField("Protected", "yes")
	}
	t.addField("Created", localTime(stack.GetCreateTime()))
	t.addField("Updated", localTime(stack.GetUpdateTime()))
	a.stdout.table(t)

	parameters := map[string]string{}
	for name, value := range stack.GetParameters() {
		parameters[name] = bare(value)
	}
	a.stdout.section("Targets", stack.GetTargets())
	a.stdout.section("Tags", stack.GetTags())
	a.stdout.section("Parameters", parameters)
	a.stdout.section("Outputs", outputTexts(stack))
}

func (a *app) stackResources() *cobra.Command {
	var (
		request  belayv1.ListResourcesRequest
		statuses []string
	)
	command := a.command("resources NAME", "List a stack's objects, those of nested stacks included", `
belay stack resources net
belay stack resources net --type AWS::EC2::Subnet -o json`,
		a.stackNames, func(ctx context.Context, args []string) (err error) {
			request.Stack = args[0]
			request.Statuses, err = parseEnums[belayv1.Resource_Status]("--status", statuses, belayv1.Resource_Status_value)
			if err != nil {
				return err
			}
			resources, err := a.listResources(ctx, &request)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListResourcesResponse{Resources: resources})
			}
			t := newTable("LOGICAL ID", "TYPE", "STATUS", "PHYSICAL ID", "NOTE")
			for _, resource := range resources {
				t.add(resource.GetLogicalId(), resource.GetType(), status(resource.GetStatus()),
					resource.GetPhysicalId(), resourceNote(a.adviser(args[0]), resource))
			}
			a.printList(t, "resources")
			return nil
		})
	command.Flags().StringSliceVar(&statuses, "status", nil, "only those with this `STATUS`")
	command.Flags().StringVar(&request.Type, "type", "", "only those of this `TYPE`")
	command.Flags().StringVar(&request.LogicalIdPrefix, "prefix", "", "only those whose logical ID starts with `TEXT`")
	completeFlag(command, "status", completeEnum(belayv1.Resource_Status_value))
	completeFlag(command, "type", a.completeLive(a.typeNames))
	return command
}

// resourceNote says what is out of the ordinary about a resource.
func resourceNote(adviser adviser, resource *belayv1.Resource) string {
	note := adviser.advise(resource.GetStatusReason(), resource.GetRemedies())
	if resource.GetProtected() {
		note = "(protected) " + note
	}
	if resource.GetStanding() != belayv1.Resource_LIVE {
		note = "(" + words(resource.GetStanding()) + ") " + note
	}
	return note
}

func (a *app) stackEvents() *cobra.Command {
	request := &belayv1.ListStackEventsRequest{}
	var last uint16
	command := a.command("events NAME", "List what has happened to a stack, oldest first", `
belay stack events net --last 20
belay stack events net --resource Vpc`,
		a.stackNames, func(ctx context.Context, args []string) error {
			request.Stack = args[0]
			request.NewestFirst = last > 0
			request.PageSize = pageSize
			all := belay.All(ctx, a.client.Stacks.ListStackEvents, request, (*belayv1.ListStackEventsResponse).GetEvents)
			events, err := collect(all, int(last))
			if err != nil {
				return err
			}
			if request.GetNewestFirst() {
				slices.Reverse(events)
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListStackEventsResponse{Events: events})
			}
			t := newTable("TIME", "SUBJECT", "STATUS", "MESSAGE")
			for _, event := range events {
				subject, state := subjectOf(event, args[0])
				t.add(localTime(event.GetTime()), subject, state, a.adviser(args[0]).advise(event.GetMessage(), event.GetRemedies()))
			}
			a.printList(t, "events")
			return nil
		})
	command.Flags().StringVar(&request.LogicalId, "resource", "", "only those of the resource with this logical `ID`")
	command.Flags().Uint16Var(&last, "last", 0, "only the newest `N`")
	return command
}
