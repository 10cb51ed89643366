package aws

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/belay-run/belay/server/internal/provider"
)

const parameterSettings = "AllowedPattern DataType Description Policies Tier Type Value"

var parameterType = resource{
	name:     "AWS::SSM::Parameter",
	takes:    []shapes{from[ssm.PutParameterInput]("Name " + parameterSettings), as[map[string]string]("Tags")},
	gives:    "Arn",
	volatile: "Type Value",
	naming:   naming{property: "Name", limit: 128, reserved: "aws ssm"},
	check:    oneOf("Type", "String", "StringList"),
	kind: marked{
		holder: byName,
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			return &asked.name, errOf(c.ssm.PutParameter(ctx, fill(&ssm.PutParameterInput{}, asked.properties)))
		},
		read: func(ctx context.Context, c *connection, id string) (summary, error) {
			reply, err := c.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: &id})
			if err != nil {
				return summary{}, err
			}
			parameter := orZero(reply.Parameter)
			tags, err := c.ssm.ListTagsForResource(ctx, &ssm.ListTagsForResourceInput{
				ResourceType: types.ResourceTypeForTaggingParameter,
				ResourceId:   &id,
			})
			if hasCode(err, "InvalidResourceId") {
				return summary{}, nil // it was deleted between the calls
			}
			return summary{
				id: &id, tags: tagMap(orZero(tags).TagList), descriptions: []any{parameter},
				state: outputs(args{"Arn": parameter.ARN, "Type": string(parameter.Type), "Value": parameter.Value}),
			}, err
		},
		retag: func(ctx context.Context, c *connection, found summary, change tagChange) error {
			return retag(ctx, change, c.ssm.AddTagsToResource, c.ssm.RemoveTagsFromResource, args{
				"ResourceType": "Parameter",
				"ResourceId":   *found.id,
			})
		},
		list: func(ctx context.Context, c *connection) ([]string, error) {
			pages := ssm.NewDescribeParametersPaginator(c.ssm, &ssm.DescribeParametersInput{})
			return allPages(ctx, pages, func(page *ssm.DescribeParametersOutput) []string {
				return pluck(page.Parameters, func(parameter types.ParameterMetadata) *string { return parameter.Name })
			})
		},
		resets: args{"AllowedPattern": "", "Description": "", "Policies": "[{}]"},
		configure: func(ctx context.Context, c *connection, object provider.Object, found summary) error {
			if !object.Changed(strings.Fields(parameterSettings)...) {
				return nil
			}
			request := fill(&ssm.PutParameterInput{Name: found.id, Overwrite: new(true)}, with(object.Properties, args{"Tags": nil}))
			return errOf(c.ssm.PutParameter(ctx, request))
		},
		delete: func(ctx context.Context, c *connection, _ provider.Object, found summary) error {
			return errOf(c.ssm.DeleteParameter(ctx, &ssm.DeleteParameterInput{Name: found.id}))
		},
	},
}
