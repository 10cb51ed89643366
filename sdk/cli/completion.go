package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// completionTimeout is how long a shell may hang on a server that is slow.
const completionTimeout = 2 * time.Second

// completer asks the server for candidates. It may use the prefix typed so far
// to ask for fewer.
type completer func(ctx context.Context, prefix string) ([]cobra.Completion, error)

func (a *app) completeArgument(complete completer) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if complete == nil || len(args) > 0 && !strings.HasSuffix(command.Use, "...") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.completeLive(complete)(command, args, prefix)
	}
}

// completeLive offers nothing if the server does not answer: an error would
// land in the middle of the user's command line.
func (a *app) completeLive(complete completer) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if a.connect() != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		candidates, _ := complete(ctx, prefix)
		var matches []cobra.Completion
		for _, candidate := range candidates {
			if strings.HasPrefix(candidate, prefix) && !strings.Contains(candidate, "\n") {
				matches = append(matches, escapeControls(candidate))
			}
		}
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, complete))
}

func completeEnum(known map[string]int32) cobra.CompletionFunc {
	return cobra.FixedCompletions(enumNames(known), cobra.ShellCompDirectiveNoFileComp)
}

func (a *app) stackNames(ctx context.Context, prefix string) ([]cobra.Completion, error) {
	page, err := a.client.Stacks.ListStacks(ctx, &belayv1.ListStacksRequest{NamePrefix: prefix, PageSize: pageSize})
	var names []cobra.Completion
	for _, stack := range page.GetStacks() {
		names = append(names, cobra.CompletionWithDesc(stack.GetName(), stack.GetStatus().String()))
	}
	return names, err
}

func (a *app) targetNames(ctx context.Context, _ string) ([]cobra.Completion, error) {
	page, err := a.client.Targets.ListTargets(ctx, &belayv1.ListTargetsRequest{PageSize: pageSize})
	var names []cobra.Completion
	for _, target := range page.GetTargets() {
		names = append(names, cobra.CompletionWithDesc(target.GetName(), target.GetKind()))
	}
	return names, err
}

func (a *app) operationIDs(ctx context.Context, _ string) ([]cobra.Completion, error) {
	page, err := a.client.Operations.ListOperations(ctx, &belayv1.ListOperationsRequest{})
	var ids []cobra.Completion
	for _, operation := range page.GetOperations() {
		ids = append(ids, cobra.CompletionWithDesc(operation.GetId(), describe(operation)+", "+words(operation.GetState())))
	}
	return ids, err
}

func (a *app) leftoverIDs(ctx context.Context, _ string) ([]cobra.Completion, error) {
	page, err := a.client.Stacks.ListLeftovers(ctx, &belayv1.ListLeftoversRequest{PageSize: pageSize})
	var ids []cobra.Completion
	for _, leftover := range page.GetLeftovers() {
		resource := leftover.GetResource()
		ids = append(ids, cobra.CompletionWithDesc(resource.GetId(), resource.GetLogicalId()+" of "+leftover.GetStackName()))
	}
	return ids, err
}

func (a *app) typeNames(ctx context.Context, prefix string) ([]cobra.Completion, error) {
	page, err := a.client.Stacks.ListResourceTypes(ctx, &belayv1.ListResourceTypesRequest{NamePrefix: prefix, PageSize: pageSize})
	var names []cobra.Completion
	for _, resourceType := range page.GetTypes() {
		names = append(names, resourceType.GetName())
	}
	return names, err
}
