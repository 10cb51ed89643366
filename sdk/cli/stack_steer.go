package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func (a *app) stackCancel() *cobra.Command {
	return a.withStartFlags(a.command("cancel NAME", "Stop the operation that is running on a stack", `
belay stack cancel net`,
		a.stackNames, func(ctx context.Context, args []string) error {
			stack, err := a.getStack(ctx, args[0])
			if err != nil {
				return err
			}
			if stack.GetActiveOperationId() == "" {
				return fmt.Errorf("stack %s is %s, and has no operation to cancel", stack.GetName(), stack.GetStatus())
			}
			return a.cancel(ctx, stack.GetActiveOperationId())
		}))
}

func (a *app) stackRollback() *cobra.Command {
	command := a.command("rollback NAME", "Undo a failed change that is held or half rolled back", `
belay stack rollback net`,
		a.stackNames, func(ctx context.Context, args []string) error {
			stack, err := a.getStack(ctx, args[0])
			if err != nil {
				return err
			}
			effect := fmt.Sprintf("returns it to revision %d", stack.GetRevision())
			if stack.GetRevision() == 0 {
				effect = "deletes what its create has made"
			}
			a.stderr.printf("Stack %s is %s. Rolling back %s.\n\n", bold.of(stack.GetName()), status(stack.GetStatus()), effect)
			if err := a.confirm(ctx, fmt.Sprintf("Roll back %s?", stack.GetName())); err != nil {
				return err
			}
			started, err := a.client.Stacks.RollbackStack(ctx, &belayv1.RollbackStackRequest{Stack: stack.GetId()})
			return a.followStarted(ctx, started, err)
		})
	command.Long = command.Short + ".\n\nTo undo a change that succeeded, use `belay stack up NAME --revision N`."
	return a.withStartFlags(command)
}

func (a *app) stackMove() *cobra.Command {
	return a.withStartFlags(a.command("move NAME FROM TO", "Give a resource another logical ID, and keep its object", `
belay stack move net Vpc MainVpc`,
		a.stackNames, func(ctx context.Context, args []string) error {
			stack, err := a.getStack(ctx, args[0])
			if err != nil {
				return err
			}
			from, to := args[1], args[2]
			a.stderr.printf("In stack %s, %s becomes %s. Only the object's mark changes.\nThe next template must call it %s.\n\n",
				bold.of(stack.GetName()), bold.of(from), bold.of(to), to)
			if err := a.confirm(ctx, fmt.Sprintf("Move %s?", from)); err != nil {
				return err
			}
			started, err := a.client.Stacks.MoveResource(ctx, &belayv1.MoveResourceRequest{
				Stack: stack.GetId(), FromLogicalId: from, ToLogicalId: to,
			})
			return a.followStarted(ctx, started, err)
		}))
}

func (a *app) stackProtect() *cobra.Command {
	return a.protectionCommand(true, "protect NAME", "Refuse to destroy a stack, or to delete or replace a resource", `
belay stack protect net
belay stack protect net --resource Database`)
}

func (a *app) stackUnprotect() *cobra.Command {
	return a.protectionCommand(false, "unprotect NAME", "Lift the protection of a stack or a resource", `
belay stack unprotect net
belay stack unprotect net --resource Database`)
}

func (a *app) protectionCommand(protected bool, usage, summary, example string) *cobra.Command {
	var resource string
	command := a.command(usage, summary, example, a.stackNames, func(ctx context.Context, args []string) error {
		result, err := a.client.Stacks.SetProtection(ctx, &belayv1.SetProtectionRequest{
			Stack: args[0], LogicalId: resource, Protected: protected,
		})
		if err != nil {
			return err
		}
		if marking := result.GetOperation(); marking != nil {
			marking, err = a.client.Wait(ctx, marking.GetId())
			if err != nil {
				return err
			}
			if marking.GetState() != belayv1.Operation_SUCCEEDED {
				a.stderr.printf("The record is changed, but not every mark, which is what a reap goes by:\n%s\n", a.reasonOf(marking))
				return exitFailed
			}
		}
		if a.wantsJSON() {
			return a.printJSON(result.GetStack())
		}
		subject := "Stack " + result.GetStack().GetName()
		state := "protected"
		if resource != "" {
			subject = fmt.Sprintf("Resource %s of stack %s", resource, result.GetStack().GetName())
		}
		if !protected {
			state = "no longer protected"
		}
		a.stderr.printf("%s is %s.\n", subject, state)
		return nil
	})
	command.Flags().StringVar(&resource, "resource", "", "only the resource with this logical `ID`")
	return command
}
