package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/internal/flagvalue"
)

func (a *app) stackValidate() *cobra.Command {
	var template templateFlags
	var command *cobra.Command
	command = a.command("validate", "Check a template, with no target and no parameter values", `
belay stack validate -f network.yaml
belay stack validate -f root.yaml --map-url https://templates.example.com/=./templates`,
		nil, func(ctx context.Context, _ []string) (err error) {
			a.files, err = template.bundler(command)
			if err != nil {
				return err
			}
			if a.files == nil {
				return usageError{errors.New("name the template with -f FILE")}
			}
			result, err := a.client.Validate(ctx, &belayv1.ValidateTemplateRequest{Dialect: template.dialect}, a.files)
			if err != nil {
				return err
			}
			return a.printValidation(template.file, result)
		})
	template.addFlags(command)
	return command
}

func (a *app) printValidation(file string, result *belayv1.ValidateTemplateResponse) error {
	diagnostics := result.GetDiagnostics()
	a.printDiagnostics(diagnostics)
	if err := a.stderr.flush(); err != nil {
		return err
	}
	switch {
	case a.wantsJSON():
		if err := a.printJSON(result); err != nil {
			return err
		}
	case !result.GetValid():
		a.stderr.printf("%s has %s.\n", file, tally(diagnostics))
	case len(diagnostics) > 0:
		a.stdout.printf("%s is valid, with %s.\n", file, tally(diagnostics))
	default:
		a.stdout.printf("%s is valid.\n", file)
	}
	if !result.GetValid() {
		return exitRefused
	}
	return nil
}

func (a *app) stackPlan() *cobra.Command {
	var flags specFlags
	var command *cobra.Command
	command = a.command("plan NAME", "Show what `up` would do, and change nothing", `
belay stack plan net -f network.yaml --target aws
belay stack plan net -p ZoneCount=3 -o json`,
		a.stackNames, func(ctx context.Context, args []string) error {
			plan, _, err := a.plan(ctx, command, &belayv1.PlanStackRequest{Stack: args[0]}, &flags)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(plan)
			}
			planView{printer: a.stdout, adviser: a.adviser(args[0])}.print(args[0], plan)
			return nil
		})
	a.addSpecFlags(command, &flags)
	return command
}

// plan asks for a plan and prints its warnings. It returns the spec to apply.
func (a *app) plan(
	ctx context.Context, command *cobra.Command, request *belayv1.PlanStackRequest, flags *specFlags,
) (*belayv1.Plan, *belayv1.StackSpec, error) {
	var err error
	request.Spec, err = flags.spec(command)
	if err != nil {
		return nil, nil, err
	}
	a.files, err = flags.bundler(command)
	if err != nil {
		return nil, nil, err
	}
	plan, spec, err := a.client.Plan(ctx, request, a.files)
	if err != nil {
		return nil, nil, err
	}
	a.printDiagnostics(plan.GetWarnings())
	return plan, spec, a.stderr.flush()
}

func (a *app) stackUp() *cobra.Command {
	var (
		flags        specFlags
		pace         pacing
		life         lifetime
		skipSignals  bool
		emptyBuckets bool
		onFailure    = flagvalue.Choice{Value: "rollback", Words: []string{"rollback", "hold"}}
		command      *cobra.Command
	)
	command = a.command("up NAME", "Create a stack or update it", `
belay stack up net -f network.yaml --target aws --params prod.json
belay stack up net -p ZoneCount=3 --yes
belay stack up net -f network.yaml --on-failure hold --timeout 20m
belay stack up net --revision 2`,
		a.stackNames, func(ctx context.Context, args []string) error {
			options := &belayv1.ApplyOptions{
				Timeout:      pace.timeoutMessage(),
				Parallel:     pace.parallel,
				TimeToLive:   life.message(),
				SkipSignals:  skipSignals,
				EmptyBuckets: emptyBuckets,
			}
			if onFailure.Value == "hold" {
				options.OnFailure = belayv1.ApplyOptions_HOLD
			}
			return a.up(ctx, command, args[0], &flags, options)
		})
	command.Long = `Create a stack or update it, from any settled state.

It shows the plan, asks, and applies exactly that plan. Whatever is left out
(the template, parameters, targets, tags) keeps its committed value.`
	a.addSpecFlags(command, &flags)
	pace.addFlags(command)
	life.addFlags(command)
	addEmptyBuckets(command, &emptyBuckets)
	command.Flags().BoolVar(&skipSignals, "skip-signals", false, "count every CreationPolicy as met")
	command.Flags().Var(&onFailure, "on-failure", "undo a failed change, or leave it in place to debug")
	completeChoice(command, "on-failure", onFailure)
	return a.withStartFlags(command)
}

// up shows a plan, asks, and applies exactly that plan.
func (a *app) up(ctx context.Context, command *cobra.Command, stack string, flags *specFlags, options *belayv1.ApplyOptions) error {
	plan, spec, err := a.plan(ctx, command, &belayv1.PlanStackRequest{Stack: stack, MaxAdditions: abridgeAfter}, flags)
	if err != nil {
		return err
	}
	planView{printer: a.stderr, adviser: a.adviser(stack), abridged: true}.print(stack, plan)
	// A script that lacks --yes is refused every time, not only when there is work.
	if !plan.GetNoChanges() || !a.interactive {
		if err := a.confirm(ctx, fmt.Sprintf("Apply this plan to %s?", stack)); err != nil {
			return err
		}
	}
	options.PlanFingerprint = plan.GetFingerprint()
	started, err := a.client.Stacks.ApplyStack(ctx, &belayv1.ApplyStackRequest{Stack: stack, Spec: spec, Options: options})
	if err := a.followStarted(ctx, started, err); err != nil {
		return err
	}
	a.printFreshOutputs(ctx, started.GetOperation().GetStackId())
	return nil
}

// printFreshOutputs prints the outputs after a successful `up`. A failure to read them is only a warning.
func (a *app) printFreshOutputs(ctx context.Context, stackID string) {
	if a.noWait || a.wantsJSON() {
		return
	}
	stack, err := a.getStack(ctx, stackID)
	if err != nil {
		a.stderr.printf("%s cannot read the outputs: %s\n", yellow.of("warning:"), err)
		return
	}
	a.stdout.section("Outputs", outputTexts(stack))
}
