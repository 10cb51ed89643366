package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/internal/flagvalue"
)

// installFlags say what a deployment should be. They are shared by create and update.
type installFlags struct {
	specFlags
	pacing
	life      lifetime
	app       string
	simulate  bool
	onFailure flagvalue.Choice
}

func addInputFlags(command *cobra.Command, s *specFlags) {
	s.blanksAllowed = true
	command.Flags().StringArrayVarP(&s.parameters, "param", "p", nil, "set an input, as `KEY=VALUE`")
	command.Flags().StringArrayVar(&s.parameterFiles, "params", nil, "read inputs from a JSON or YAML `FILE`; later files and -p win")
}

func (a *app) addInstallFlags(command *cobra.Command, f *installFlags) {
	addInputFlags(command, &f.specFlags)
	f.addFlags(command)
	f.life.addFlags(command)
	f.onFailure = flagvalue.Choice{Value: "rollback", Words: []string{"rollback", "hold"}}
	flags := command.Flags()
	flags.StringVar(&f.app, "app", "", "the app, as `NAME[@VERSION]`; its latest version by default")
	flags.StringArrayVar(&f.targets, "target", nil, "deploy to a target, as `[NODE=]NAME`")
	flags.BoolVar(&f.life.deleteResults, "delete-results", false,
		"let this change, and the end of a --ttl given with it, remove workspaces in which a job has run and run the reverts there")
	addAllowMove(command, &f.allowMove)
	flags.Var(&f.onFailure, "on-failure", "undo a failed change, or leave it in place to debug")
	completeFlag(command, "app", a.completeLive(a.appNames))
	completeFlag(command, "target", a.completeLive(a.targetNames))
	completeChoice(command, "on-failure", f.onFailure)
}

// confirmInstall shows the plan and asks. It returns what applies exactly that plan.
func (a *app) confirmInstall(
	ctx context.Context, command *cobra.Command, name string, f *installFlags,
) (*belayv1.DeploymentSpec, *belayv1.ApplyOptions, error) {
	given, err := f.spec(command)
	if err != nil {
		return nil, nil, err
	}
	spec := &belayv1.DeploymentSpec{
		Parameters: given.GetParameters(), ResetParameters: given.GetResetParameters(), Targets: given.GetTargets(),
		Simulate: f.simulate, AllowMove: f.allowMove, DeleteResults: f.life.deleteResults,
	}
	spec.App, spec.AppVersion, err = parseApp(f.app)
	if err != nil {
		return nil, nil, err
	}
	a.deployment = true
	var planned *belayv1.PlanDeploymentResponse
	err = a.callConfirmingResults(ctx, &spec.DeleteResults, func() (err error) {
		planned, err = a.client.Deployments.PlanDeployment(ctx, &belayv1.PlanDeploymentRequest{Deployment: name, Spec: spec})
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	a.printDiagnostics(planned.GetPlan().GetWarnings())
	planView{printer: a.stderr, adviser: a.adviser(name), abridged: true}.print(name, planned.GetPlan())
	options := &belayv1.ApplyOptions{
		PlanFingerprint: planned.GetPlan().GetFingerprint(),
		Timeout:         f.timeoutMessage(),
		Parallel:        f.parallel,
		TimeToLive:      f.life.message(),
	}
	if f.onFailure.Value == "hold" {
		options.OnFailure = belayv1.ApplyOptions_HOLD
	}
	return spec, options, a.confirm(ctx, fmt.Sprintf("Apply this plan to %s?", name))
}

func (a *app) deploymentCreate() *cobra.Command {
	var (
		flags   installFlags
		command *cobra.Command
	)
	command = a.command("create NAME", "Install an app: make its workspaces and run its bootstraps", `
belay deployment create wing --app solver --target cluster --params inputs.yaml
belay deployment create wing --app solver@2 --target hpc1=north --target hpc2=south
belay deployment create dry --app solver --simulate`,
		nil, func(ctx context.Context, args []string) error {
			if flags.app == "" {
				return usageError{errors.New("name the app with --app")}
			}
			spec, options, err := a.confirmInstall(ctx, command, args[0], &flags)
			if err != nil {
				return err
			}
			started, err := a.client.Deployments.CreateDeployment(ctx, &belayv1.CreateDeploymentRequest{
				Deployment: args[0],
				Spec:       spec,
				Options:    options,
			})
			if err := a.followStarted(ctx, started, err); err != nil || a.noWait {
				return err
			}
			a.stderr.printf("Run its jobs with %s.\n", a.suggest("deployment run "+args[0]))
			a.printFreshOutputs(ctx, started.GetOperation().GetStackId())
			return nil
		})
	a.addInstallFlags(command, &flags)
	command.Flags().BoolVar(&flags.simulate, "simulate", false, "go through everything with no target and no connection")
	return a.withStartFlags(command)
}

func (a *app) deploymentUpdate() *cobra.Command {
	var (
		flags   installFlags
		command *cobra.Command
	)
	command = a.command("update NAME", "Change a deployment's inputs, targets or app version", `
belay deployment update wing -p Mesh=coarse
belay deployment update wing --app solver@3`,
		a.deploymentNames, func(ctx context.Context, args []string) error {
			deployment, err := a.getDeployment(ctx, args[0])
			if err != nil {
				return err
			}
			spec, options, err := a.confirmInstall(ctx, command, deployment.GetName(), &flags)
			if err != nil {
				return err
			}
			started, err := a.client.Deployments.UpdateDeployment(ctx, &belayv1.UpdateDeploymentRequest{
				Deployment: deployment.GetId(),
				Spec:       spec,
				Options:    options,
			})
			return a.followStarted(ctx, started, err)
		})
	command.Long = command.Short + ".\n\nWhatever is left out keeps its value. The version changes only with --app. " +
		"A new --target installs it afresh there, and makes a simulation real."
	a.addInstallFlags(command, &flags)
	command.Flags().StringArrayVar(&flags.resetParameters, "reset-param", nil, "return the input `KEY` to its default")
	return a.withStartFlags(command)
}

func (a *app) deploymentRun() *cobra.Command {
	var (
		request belayv1.RunDeploymentRequest
		inputs  specFlags
		pace    pacing
	)
	command := a.command("run NAME", "Submit a deployment's jobs, each once its parents have succeeded", `
belay deployment run wing
belay deployment run wing -p Steps=500 --keep-going
belay deployment run wing --resume`,
		a.deploymentNames, func(ctx context.Context, args []string) error {
			deployment, err := a.getDeployment(ctx, args[0])
			if err != nil {
				return err
			}
			request.Deployment = deployment.GetId()
			request.Timeout = pace.timeoutMessage()
			a.deployment = true
			request.Parameters, err = inputs.parameterValues()
			if err != nil {
				return err
			}
			jobs := "the jobs"
			if request.GetResume() {
				jobs = "the jobs that did not succeed or have changed, and their descendants,"
			}
			a.stderr.printf("Run %d of %s submits %s of %s.\n",
				deployment.GetLastRun().GetRun()+1, bold.of(deployment.GetName()), jobs, appOf(deployment))
			if err := a.confirm(ctx, fmt.Sprintf("Run %s?", deployment.GetName())); err != nil {
				return err
			}
			started, err := a.client.Deployments.RunDeployment(ctx, &request)
			return a.followStarted(ctx, started, err)
		})
	addInputFlags(command, &inputs)
	command.Flags().BoolVar(&request.KeepGoing, "keep-going", false, "when a job fails, skip only its descendants")
	command.Flags().BoolVar(&request.Resume, "resume", false,
		"repeat only the jobs that did not succeed in the last run or have changed since, and their descendants")
	command.Flags().DurationVar(&pace.timeout, "timeout", 0, "cancel the jobs if the run takes longer than this (default none)")
	return a.withStartFlags(command)
}

// runWayOut says what can be done about a run that did not succeed.
func (a *app) runWayOut(run *belayv1.Operation) string {
	if id, single := singleJobOf(run); single {
		return fmt.Sprintf("Its output is in %s.", a.suggest("job logs "+id))
	}
	return fmt.Sprintf("%s lists its jobs, and %s prints one's output. Repeat what did not succeed with %s.",
		a.suggest("job list --deployment "+run.GetStackName()),
		a.suggest("job logs "+run.GetStackName()+"/JOB"),
		a.suggest("deployment run "+run.GetStackName()+" --resume"))
}

// deploymentWayOut says what can be done about a failed install, update or uninstall.
func (a *app) deploymentWayOut(operation *belayv1.Operation) string {
	on := func(verb string) string { return a.suggest("deployment " + verb + " " + operation.GetStackName()) }
	if operation.GetStackStatus() == belayv1.Stack_DELETE_FAILED {
		return fmt.Sprintf("What is left is still on record. When the cause is gone, run %s again. "+
			"If it never will be, add --force.", on("destroy"))
	}
	return fmt.Sprintf("Try again with %s, or remove it with %s.", on("update"), on("destroy"))
}
