package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func addDeleteResults(command *cobra.Command, deleteResults *bool) {
	command.Flags().BoolVar(deleteResults, "delete-results", false, "remove workspaces in which a job has run, and run the reverts there")
}

// askToDeleteResults is the one question that --yes does not answer. With --yes, or
// with no terminal, results are kept.
func (a *app) askToDeleteResults(ctx context.Context, question string) (bool, error) {
	if a.yes || !a.interactive {
		return false, nil
	}
	err := a.confirm(ctx, question)
	if errors.Is(err, errDeclined) {
		return false, nil
	}
	return err == nil, err
}

// callConfirmingResults makes a call. If the call is refused because it would destroy results, and
// the user then agrees to lose them, it sets deleteResults and calls again.
func (a *app) callConfirmingResults(ctx context.Context, deleteResults *bool, call func() error) error {
	err := call()
	refusal := belay.RefusalOf(err)
	if refusal.GetSubjectKind() != "results" {
		return err
	}
	agreed, failed := a.askToDeleteResults(ctx, "This could destroy the results in "+refusal.GetSubject()+". Go ahead?")
	if failed != nil {
		return failed
	}
	if !agreed {
		return err
	}
	*deleteResults = true
	return call()
}

// previewUninstall says which workspaces a destroy keeps, and which reverts it runs.
func (a *app) previewUninstall(ctx context.Context, deployment *belayv1.Deployment, deleteResults bool) error {
	resources, err := a.listResources(ctx, &belayv1.ListResourcesRequest{Stack: deployment.GetId()})
	if err != nil {
		return err
	}
	stays := func(folder string) bool { return !deleteResults && slices.Contains(deployment.GetResults(), folder) }
	kept, removed := map[string]string{}, map[string]string{}
	for id, folder := range deployment.GetWorkspaces() {
		if stays(folder) {
			kept[id] = folder
		} else {
			removed[id] = folder
		}
	}
	putOff, run := map[string]string{}, map[string]string{}
	for _, resource := range resources {
		properties := resource.GetProperties().GetFields()
		folder := properties["Workspace"].GetStringValue()
		switch {
		case properties["Revert"].GetStringValue() == "":
		case stays(folder):
			putOff[resource.GetLogicalId()] = "in " + folder
		default:
			run[resource.GetLogicalId()] = "in " + folder
		}
	}
	a.stderr.section("These stay, as leftovers, since jobs have run in them", kept)
	a.stderr.section("These reverts are put off", putOff)
	a.stderr.section("These reverts will run", run)
	a.stderr.section("These go with all that is in them, unless the app keeps them", removed)
	return nil
}
