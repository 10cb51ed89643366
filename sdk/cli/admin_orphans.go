package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func (a *app) adminOrphans() *cobra.Command {
	var request belayv1.ListOrphansRequest
	command := a.command("orphans", "List the marked objects on a target that no record knows", `
belay admin orphans --target aws`,
		nil, func(ctx context.Context, _ []string) error {
			scan, err := a.client.Admin.ListOrphans(ctx, &request)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				err = a.printJSON(scan)
			} else {
				for _, stack := range scan.GetStacks() {
					printOrphans(a.stdout, stack)
				}
				a.stdout.printf("%s with orphans. The scan covered %s:\n",
					count(len(scan.GetStacks()), "stack"), count(len(scan.GetCoveredTypes()), "type"))
				for _, name := range scan.GetCoveredTypes() {
					a.stdout.printf("  %s\n", faint.of(name))
				}
			}
			a.printScanProblems(scan)
			if err == nil && len(scan.GetFailures()) > 0 {
				return exitFailed
			}
			return err
		})
	command.Long = command.Short + ".\n\nIt exits with 1 if the scan is incomplete."
	a.addScanTarget(command, &request.Target)
	return command
}

func (a *app) addScanTarget(command *cobra.Command, target *string) {
	command.Flags().StringVar(target, "target", "", "the target to scan, by `NAME`")
	cobra.CheckErr(command.MarkFlagRequired("target"))
	completeFlag(command, "target", a.completeLive(a.targetNames))
}

func addLostFlags(command *cobra.Command, stackID, installation *string) {
	command.Flags().StringVar(stackID, "stack-id", "", "the lost stack's `ID`, which admin orphans lists")
	command.Flags().StringVar(installation, "from-installation", "", "confirm that the installation `ID`, which made the stack, is gone")
	cobra.CheckErr(command.MarkFlagRequired("stack-id"))
}

func printOrphans(out *printer, stack *belayv1.OrphanedStack) {
	origin := "made by this installation"
	if stack.GetOtherInstallation() {
		origin = "made by the installation " + stack.GetInstallation() + ", which may still be using it"
	}
	if stack.GetOnRecord() {
		origin += "; the stack is on record, but these objects are not"
	}
	out.printf("%s  %s\n  %s\n", bold.of(oneLine(stack.GetStackName())), oneLine(stack.GetStackId()), oneLine(origin))
	t := &table{indent: "  "}
	for _, object := range stack.GetObjects() {
		keep := ""
		if object.GetKeep() {
			keep = "marked to keep"
		} else if object.GetMayBeKept() {
			keep = "may have been retained"
		}
		t.add(object.GetLogicalId(), faint.of(object.GetType()), object.GetPhysicalId(), yellow.of(keep))
	}
	out.table(t)
	for _, object := range stack.GetObjects() {
		for _, child := range object.GetUnmarked() {
			parent := cmp.Or(object.GetLogicalId(), object.GetPhysicalId())
			out.printf("  %s %s, on %s\n", yellow.of("unmarked:"), oneLine(child), oneLine(parent))
		}
	}
	out.printf("\n")
}

func (a *app) printScanProblems(scan *belayv1.ListOrphansResponse) {
	for _, warning := range scan.GetWarnings() {
		a.stderr.printf("%s %s\n", yellow.of("warning:"), oneLine(warning))
	}
	for _, failure := range scan.GetFailures() {
		a.stderr.printf("%s %s\n", red.of("incomplete:"), oneLine(failure))
	}
}

func (a *app) adminReap() *cobra.Command {
	var request belayv1.ReapStackRequest
	command := a.command("reap", "Delete a lost stack's objects by their marks, with no template", `
belay admin reap --target aws --stack-id ID --from-installation ID`,
		nil, func(ctx context.Context, _ []string) error {
			scan, err := a.client.Admin.ListOrphans(ctx, &belayv1.ListOrphansRequest{Target: request.GetTarget()})
			if err != nil {
				return err
			}
			for _, stack := range scan.GetStacks() {
				if stack.GetStackId() == request.GetStackId() {
					printOrphans(a.stderr, stack)
				}
			}
			a.printScanProblems(scan)
			question := "Delete the objects of %s, but for those that are or may be kept, and those with something unmarked on them?"
			if request.GetDeleteUnmarked() {
				question = "Delete the objects of %s and all that is unmarked on them, whoever added it, but for those marked to keep?"
			}
			if err := a.confirm(ctx, fmt.Sprintf(question, request.GetStackId())); err != nil {
				return err
			}
			started, err := a.client.Admin.ReapStack(ctx, &request)
			return a.followStarted(ctx, started, err)
		})
	a.addScanTarget(command, &request.Target)
	addLostFlags(command, &request.StackId, &request.FromInstallation)
	addEmptyBuckets(command, &request.EmptyBuckets)
	command.Flags().BoolVar(&request.DeleteUnmarked, "delete-unmarked", false,
		"also delete what admin orphans lists as unmarked, whoever added it, and what may have been retained")
	return a.withStartFlags(command)
}
