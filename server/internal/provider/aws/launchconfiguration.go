package aws

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// A launch configuration has no tags, and no parent to be found through. So its
// name spells out the mark, and a template cannot choose it.
var launchConfigurationType = resource{
	name: "AWS::AutoScaling::LaunchConfiguration",
	takes: []shapes{
		from[autoscaling.CreateLaunchConfigurationInput](`AssociatePublicIpAddress BlockDeviceMappings EbsOptimized
			IamInstanceProfile ImageId
			InstanceType KernelId KeyName MetadataOptions PlacementTenancy RamDiskId SecurityGroups SpotPrice UserData`),
		as[bool]("InstanceMonitoring"),
	},
	naming:   naming{limit: 100},
	dataless: true,
	release:  5 * time.Minute,
	kind: marked{
		holder: func(_ context.Context, _ *connection, asked creation) (string, error) {
			return nameWithMark(asked), nil
		},
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			request := &autoscaling.CreateLaunchConfigurationInput{LaunchConfigurationName: new(nameWithMark(asked))}
			if monitoring := bound[*bool](asked.properties.Get("InstanceMonitoring")); monitoring != nil {
				request.InstanceMonitoring = &types.InstanceMonitoring{Enabled: monitoring}
			}
			return request.LaunchConfigurationName, errOf(c.scaling.CreateLaunchConfiguration(ctx, fill(request, asked.properties)))
		},
		read: func(ctx context.Context, c *connection, id string) (summary, error) {
			names, err := listLaunchConfigurations(ctx, c, []string{id})
			return summary{id: optional(first(names)), tags: markInName(id).AsTags()}, err
		},
		list: func(ctx context.Context, c *connection) ([]string, error) {
			names, err := listLaunchConfigurations(ctx, c, nil)
			return slices.DeleteFunc(names, func(name string) bool { return markInName(name).Token == "" }), err
		},
		siblings: func(ctx context.Context, c *connection, _ value.Value) ([]string, error) {
			return listLaunchConfigurations(ctx, c, nil)
		},
		delete: func(ctx context.Context, c *connection, _ provider.Object, found summary) error {
			request := &autoscaling.DeleteLaunchConfigurationInput{LaunchConfigurationName: found.id}
			return errOf(c.scaling.DeleteLaunchConfiguration(ctx, request))
		},
	},
}

const markInNamePrefix = "belay"

func nameWithMark(asked creation) string {
	return strings.Join([]string{asked.name, markInNamePrefix, asked.mark.Installation, asked.mark.StackID, asked.mark.Token}, ".")
}

// markInName has no stack name or path, for which a name has no room.
func markInName(name string) provider.Mark {
	if parts := strings.Split(name, "."); len(parts) == 5 && parts[1] == markInNamePrefix {
		return provider.Mark{Installation: parts[2], StackID: parts[3], Token: parts[4]}
	}
	return provider.Mark{}
}

func listLaunchConfigurations(ctx context.Context, c *connection, names []string) ([]string, error) {
	request := &autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: names}
	pages := autoscaling.NewDescribeLaunchConfigurationsPaginator(c.scaling, request)
	return allPages(ctx, pages, func(page *autoscaling.DescribeLaunchConfigurationsOutput) []string {
		return pluck(page.LaunchConfigurations, func(configuration types.LaunchConfiguration) *string {
			return configuration.LaunchConfigurationName
		})
	})
}
