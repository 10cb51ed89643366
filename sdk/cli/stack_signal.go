package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func (a *app) stackSignal() *cobra.Command {
	request := &belayv1.SignalResourceRequest{}
	command := a.command("signal NAME RESOURCE", "Signal a CreationPolicy, a wait condition, a scaling policy or a restarter", `
belay stack signal web Server
belay stack signal web Ready --id node-2 --data 10.0.0.7
belay stack signal web Server --failure --reason "the database did not start"
belay stack signal web scale_up`,
		a.stackNames, func(ctx context.Context, args []string) error {
			request.Stack = args[0]
			request.LogicalId = args[1]
			if err := a.confirmSignal(ctx, args[0], args[1]); err != nil {
				return err
			}
			result, err := a.client.Stacks.SignalResource(ctx, request)
			switch {
			case err != nil:
				return err
			case result.GetOperation() != nil:
				return a.followStarted(ctx, result, nil)
			case a.wantsJSON():
				return a.printJSON(result)
			case result.GetDropped() != "":
				a.stderr.printf("Nothing was started, because %s\n", a.advise(result.GetDropped()+".", result.GetRemedies()))
			default:
				a.stderr.printf("Signalled %s.\n", args[1])
			}
			return nil
		})
	flags := command.Flags()
	flags.StringVar(&request.UniqueId, "id", "", "the sender's `ID`; a second signal with it overwrites the first")
	flags.BoolVar(&request.Failure, "failure", false, "fail what waits for the signal")
	flags.StringVar(&request.Reason, "reason", "", "say why, as `TEXT`")
	flags.StringVar(&request.Data, "data", "", "add `TEXT` to the wait condition's data")
	return a.withStartFlags(command)
}

// confirmSignal asks only if the signal may start an operation.
func (a *app) confirmSignal(ctx context.Context, stack, id string) error {
	listed, err := a.client.Stacks.ListResources(ctx, &belayv1.ListResourcesRequest{Stack: stack, LogicalIdPrefix: id, PageSize: 1})
	for _, resource := range listed.GetResources() {
		kind := resource.GetType()
		if resource.GetLogicalId() == id && (strings.HasSuffix(kind, "::ScalingPolicy") || strings.HasSuffix(kind, "::HARestarter")) {
			return a.confirm(ctx, fmt.Sprintf("Set off %s, which is an %s?", id, kind))
		}
	}
	return err
}
