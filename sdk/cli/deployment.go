package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) deploymentCommand() *cobra.Command {
	workspace := func(name string) *belayv1.WorkspaceRef {
		return &belayv1.WorkspaceRef{Owner: &belayv1.WorkspaceRef_Deployment{Deployment: name}}
	}
	return group("deployment", "Install an app on a cluster, run its jobs and remove it", `
belay deployment create wing --app solver --target cluster -p Mesh=fine
belay deployment run wing
belay deployment destroy wing`,
		a.deploymentCreate(), a.deploymentList(), a.deploymentShow(), a.deploymentUpdate(), a.deploymentRun(),
		a.uploadCommand("deployment", "NAME", a.deploymentNames, workspace),
		a.downloadCommand("deployment", "NAME", a.deploymentNames, workspace),
		a.deploymentDestroy())
}

func (a *app) getDeployment(ctx context.Context, nameOrID string) (*belayv1.Deployment, error) {
	response, err := a.client.Deployments.GetDeployment(ctx, &belayv1.GetDeploymentRequest{Deployment: nameOrID})
	return response.GetDeployment(), err
}

func (a *app) listDeployments(ctx context.Context, ofApp string) ([]*belayv1.Deployment, error) {
	request := &belayv1.ListDeploymentsRequest{App: ofApp, PageSize: pageSize}
	return collect(belay.All(ctx, a.client.Deployments.ListDeployments, request, (*belayv1.ListDeploymentsResponse).GetDeployments), 0)
}

func (a *app) deploymentNames(ctx context.Context, _ string) (names []cobra.Completion, err error) {
	deployments, err := a.listDeployments(ctx, "")
	for _, deployment := range deployments {
		names = append(names, deployment.GetName())
	}
	return names, err
}

func appOf(deployment *belayv1.Deployment) string {
	return fmt.Sprintf("%s@%d", deployment.GetApp(), deployment.GetAppVersion())
}

func lastRunOf(deployment *belayv1.Deployment) styled {
	run := deployment.GetLastRun()
	if run == nil {
		return plain.of("")
	}
	return status(run.GetState()).style.of(fmt.Sprintf("%s (run %d)", run.GetState(), run.GetRun()))
}

func (a *app) deploymentList() *cobra.Command {
	var ofApp string
	command := a.command("list", "List deployments", `
belay deployment list --app solver`,
		nil, func(ctx context.Context, _ []string) error {
			deployments, err := a.listDeployments(ctx, ofApp)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListDeploymentsResponse{Deployments: deployments})
			}
			t := newTable("NAME", "APP", "STATUS", "LAST RUN", "UPDATED")
			for _, deployment := range deployments {
				t.add(deployment.GetName(), appOf(deployment), status(deployment.GetStatus()),
					lastRunOf(deployment), localTime(deployment.GetUpdateTime()))
			}
			a.printList(t, "deployments")
			return nil
		})
	command.Flags().StringVar(&ofApp, "app", "", "only those of this `APP`")
	completeFlag(command, "app", a.completeLive(a.appNames))
	return command
}

func (a *app) deploymentShow() *cobra.Command {
	return a.command("show NAME", "Show a deployment's status, inputs, workspaces and last run", `
belay deployment show wing`,
		a.deploymentNames, func(ctx context.Context, args []string) error {
			deployment, err := a.getDeployment(ctx, args[0])
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(deployment)
			}
			t := &table{}
			t.addField("Name", deployment.GetName())
			t.addField("ID", deployment.GetId())
			t.addField("App", appOf(deployment))
			t.addField("Status", status(deployment.GetStatus()))
			t.addField("Reason", a.adviser(deployment.GetName()).advise(deployment.GetStatusReason(), deployment.GetRemedies()))
			t.addField("Last run", lastRunOf(deployment))
			t.addField("Its reason", a.reasonOf(deployment.GetLastRun()))
			t.addField("Operation", deployment.GetActiveOperationId())
			if deployment.GetSimulated() {
				t.addField("Simulated", "yes")
			}
			if deployment.GetProtected() {
				t.addField("Protected", "yes")
			}
			t.addField("Expires", localTime(deployment.GetExpireTime()))
			t.addField("Created", localTime(deployment.GetCreateTime()))
			a.stdout.table(t)
			inputs := map[string]string{}
			for name, input := range deployment.GetParameters() {
				inputs[name] = bare(input)
			}
			a.stdout.section("Targets", deployment.GetTargets())
			a.stdout.section("Workspaces", deployment.GetWorkspaces())
			a.stdout.section("Inputs", inputs)
			a.stdout.section("Outputs", outputTexts(&belayv1.Stack{Outputs: deployment.GetOutputs()}))
			return nil
		})
}

func (a *app) deploymentDestroy() *cobra.Command {
	var (
		request belayv1.DestroyDeploymentRequest
		pace    pacing
	)
	command := a.command("destroy NAME", "Cancel its jobs and uninstall it, from any state; its results are kept", `
belay deployment destroy wing
belay deployment destroy wing --delete-results
belay deployment destroy wing --force`,
		a.deploymentNames, func(ctx context.Context, args []string) error {
			deployment, err := a.getDeployment(ctx, args[0])
			if err != nil {
				return err
			}
			// By ID, so that a new deployment of the same name is not the one destroyed.
			request.Deployment = deployment.GetId()
			request.Timeout = pace.timeoutMessage()
			a.deployment = true
			a.stderr.printf("Destroying deployment %s, which is %s.\n", bold.of(deployment.GetName()), status(deployment.GetStatus()))
			if run := deployment.GetLastRun(); run != nil && !run.GetDone() {
				a.stderr.printf("This cancels the jobs of run %d, which is under way.\n", run.GetRun())
			}
			if len(deployment.GetResults()) > 0 && !request.GetKeepResults() && !request.GetDeleteResults() {
				question := "Jobs have run in " + strings.Join(deployment.GetResults(), ", ") + ". Delete their results too?"
				request.DeleteResults, err = a.askToDeleteResults(ctx, question)
				if err != nil {
					return err
				}
			}
			if err := a.previewUninstall(ctx, deployment, request.GetDeleteResults()); err != nil {
				return err
			}
			if err := a.confirm(ctx, fmt.Sprintf("Destroy %s?", deployment.GetName())); err != nil {
				return err
			}
			started, err := a.client.Deployments.DestroyDeployment(ctx, &request)
			if err := a.followStarted(ctx, started, err); err != nil || a.noWait {
				return err
			}
			leftovers, err := a.listLeftovers(ctx, deployment.GetId())
			if len(leftovers) > 0 {
				a.stderr.table(a.leftoverTable(leftovers))
			}
			return err
		})
	command.Flags().BoolVar(&request.Force, "force", false, "give up on what cannot be removed, and list it as leftovers")
	command.Flags().BoolVar(&request.KeepResults, "keep-results", false, "keep results without asking, which is what --yes does too")
	addDeleteResults(command, &request.DeleteResults)
	command.MarkFlagsMutuallyExclusive("keep-results", "delete-results")
	command.Flags().DurationVar(&pace.timeout, "timeout", 0, "stop trying after this long, such as 10m")
	return a.withStartFlags(command)
}
