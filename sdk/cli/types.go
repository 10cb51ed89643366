package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

func (a *app) typesCommand() *cobra.Command {
	return a.command("types [PREFIX]", "List the resource types that the server deploys, or describe one", `
belay types AWS::EC2
belay types Belay::Local::File`,
		a.typeNames, func(ctx context.Context, args []string) error {
			request := &belayv1.ListResourceTypesRequest{NamePrefix: strings.Join(args, ""), PageSize: pageSize}
			all := belay.All(ctx, a.client.Stacks.ListResourceTypes, request, (*belayv1.ListResourceTypesResponse).GetTypes)
			types, err := collect(all, 0)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return a.printJSON(&belayv1.ListResourceTypesResponse{Types: types})
			}
			t := newTable("TYPE", "TARGET", "THROUGH")
			hidden := 0
			for _, resourceType := range types {
				if resourceType.GetName() == request.GetNamePrefix() {
					a.printType(resourceType)
					return nil
				}
				switch {
				case !resourceType.GetFallback():
					t.add(resourceType.GetName(), resourceType.GetTargetKind())
				case len(args) > 0:
					t.add(resourceType.GetName(), resourceType.GetTargetKind(), "Cloud Control")
				default:
					hidden++
				}
			}
			a.printList(t, "such types")
			if hidden > 0 {
				a.stderr.printf("%d more go through AWS's Cloud Control API. Give a prefix to list them.\n", hidden)
			}
			return nil
		})
}

func (a *app) printType(resourceType *belayv1.ResourceType) {
	t := &table{}
	t.addField("Type", resourceType.GetName())
	t.addField("Target", resourceType.GetTargetKind())
	t.addField("Attributes", strings.Join(resourceType.GetAttributes(), ", "))
	a.stdout.table(t)

	properties := map[string]string{}
	for _, property := range resourceType.GetProperties() {
		var traits []string
		if property.GetRequired() {
			traits = append(traits, "required")
		}
		if property.GetReplaces() {
			traits = append(traits, "a change replaces")
		}
		properties[property.GetName()] = strings.Join(traits, ", ")
	}
	a.stdout.section("Properties", properties)
}
