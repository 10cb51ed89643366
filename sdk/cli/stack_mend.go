package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func (a *app) stackDrift() *cobra.Command {
	var flags specFlags
	var command *cobra.Command
	command = a.command("drift NAME", "Show where a stack's objects differ from their record", `
belay stack drift net
belay stack drift net --repair`,
		a.stackNames, func(ctx context.Context, args []string) error {
			if flags.repairDrift || len(flags.replace) > 0 {
				return a.up(ctx, command, args[0], &flags, &belayv1.ApplyOptions{})
			}
			detected, err := a.client.Stacks.DetectDrift(ctx, &belayv1.DetectDriftRequest{Stack: args[0]})
			if err != nil {
				return err
			}
			return a.printDrift(args[0], detected)
		})
	command.Long = command.Short + ".\n\nIt exits with 1 if an object could not be read, and not for drift itself."
	command.Flags().BoolVar(&flags.repairDrift, "repair", false, "plan an update that brings them back, and apply it")
	command.Flags().StringArrayVar(&flags.replace, "replace", nil, "let the repair replace resource `ID`, and lose its data")
	return a.withStartFlags(command)
}

func (a *app) printDrift(stack string, detected *belayv1.DetectDriftResponse) (err error) {
	drifted, partial := 0, 0
	for _, drift := range detected.GetResources() {
		if drift.GetState() == belayv1.Drift_UNCHECKED {
			err = exitFailed
		}
		if len(drift.GetUnreadProperties()) > 0 {
			partial++
		}
		if drift.GetState() == belayv1.Drift_IN_SYNC || a.wantsJSON() {
			continue
		}
		drifted++
		a.stdout.printf("  %s %s  %s\n",
			yellow.of(words(drift.GetState())), bold.of(drift.GetLogicalId()), faint.of(drift.GetType()+"  "+drift.GetPhysicalId()))
		for _, difference := range drift.GetDifferences() {
			planView{printer: a.stdout}.difference(difference, false)
		}
		if drift.GetProblem() != "" {
			a.stdout.printf("      %s\n", oneLine(a.advise(drift.GetProblem(), drift.GetRemedies())))
		}
	}
	if a.wantsJSON() {
		return errors.Join(a.printJSON(detected), err)
	}
	a.stdout.printf("%d of %s in sync.\n", len(detected.GetResources())-drifted, count(len(detected.GetResources()), "object"))
	if partial > 0 {
		a.stdout.printf("Some properties of %s cannot be read back; -o json lists them.\n", count(partial, "object"))
	}
	if drifted > 0 {
		a.stdout.printf("Mend it with %s.\n", a.suggest("stack drift "+stack+" --repair"))
	}
	return err
}

func (a *app) stackImport() *cobra.Command {
	var flags specFlags
	var command *cobra.Command
	command = a.command("import NAME LOGICAL-ID=PHYSICAL-ID...", "Create or update a stack, adopting objects that exist", `
belay stack import iam MasterRole=prod-master -f iam.yaml --target aws`,
		a.stackNames, func(ctx context.Context, args []string) error {
			flags.imports = append(flags.imports, args[1:]...)
			return a.up(ctx, command, args[0], &flags, &belayv1.ApplyOptions{})
		})
	command.Long = command.Short + `.

Only an object's mark is written, and a rollback erases it again. The stack never
deletes an imported object, unless its DeletionPolicy says Delete.`
	a.addSpecFlags(command, &flags)
	return a.withStartFlags(command)
}

func (a *app) stackRecover() *cobra.Command {
	var (
		flags    specFlags
		request  belayv1.RecoverStackRequest
		supplied []string
		command  *cobra.Command
	)
	command = a.command("recover NAME", "Rebuild a lost stack's record from its marks and its template", `
belay admin orphans --target aws
belay stack recover net -f network.yaml --target aws --stack-id ID --from-installation ID`,
		nil, func(ctx context.Context, args []string) (err error) {
			request.Supplied, err = parsePairs("--supply", supplied)
			if err != nil {
				return err
			}
			request.Spec, err = flags.spec(command)
			if err != nil {
				return err
			}
			a.files, err = flags.bundler(command)
			if err != nil {
				return err
			}
			question := fmt.Sprintf("Put the objects of %s on record as %s? Nothing on %s will be changed.",
				request.GetStackId(), args[0], strings.Join(flags.targets, ", "))
			if err := a.confirm(ctx, question); err != nil {
				return err
			}
			request.Stack = args[0]
			started, err := a.client.Recover(ctx, &request, a.files)
			return a.followStarted(ctx, started, err)
		})
	command.Long = command.Short + `.

Give the template, parameters and tags as they were last applied. What no mark can
tell, such as a generated secret, is listed. Then either recover again with
--supply, or have it made anew with ` + "`belay stack up --accept-new`."
	a.addInputFlags(command, &flags)
	addLostFlags(command, &request.StackId, &request.FromInstallation)
	command.Flags().StringArrayVar(&supplied, "supply", nil, "give a generated secret or a physical ID, as `LOGICAL-ID=VALUE`")
	command.Flags().StringArrayVar(&request.Ignored, "ignore", nil, "list the object `PHYSICAL-ID` as a leftover, and do not match it")
	cobra.CheckErr(errors.Join(command.MarkFlagRequired("file"), command.MarkFlagRequired("target")))
	return a.withStartFlags(command)
}
