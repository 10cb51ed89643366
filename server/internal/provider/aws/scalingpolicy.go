package aws

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// A policy's generated name is its mark. Its Ref is its ARN.
var scalingPolicyType = resource{
	name: "AWS::AutoScaling::ScalingPolicy",
	takes: []shapes{from[autoscaling.PutScalingPolicyInput](`AdjustmentType AutoScalingGroupName Cooldown
		EstimatedInstanceWarmup MetricAggregationType
		MinAdjustmentMagnitude PolicyType PredictiveScalingConfiguration ScalingAdjustment StepAdjustments TargetTrackingConfiguration`)},
	gives:    "Arn PolicyName",
	defaults: args{"PolicyType": "SimpleScaling"},
	naming:   naming{limit: 255},
	dataless: true,
	kind: marked{
		holder: func(_ context.Context, _ *connection, asked creation) (string, error) {
			return scalingPolicyID(asked.properties, asked.name), nil
		},
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			_, err := c.scaling.PutScalingPolicy(ctx, fill(&autoscaling.PutScalingPolicyInput{PolicyName: &asked.name}, asked.properties))
			return new(scalingPolicyID(asked.properties, asked.name)), err
		},
		read: func(ctx context.Context, c *connection, id string) (summary, error) {
			name, group, _ := strings.Cut(id, "|")
			policies, err := listScalingPolicies(ctx, c, &group)
			isOther := func(policy types.ScalingPolicy) bool { return aws.ToString(policy.PolicyName) != name }
			policy := first(slices.DeleteFunc(policies, isOther))
			found := summary{
				id:           &id,
				gone:         policy.PolicyName == nil,
				state:        outputs(args{"Arn": policy.PolicyARN, "PolicyName": name}),
				descriptions: []any{policy},
			}
			found.state.Ref = attribute(policy.PolicyARN)
			return found, err
		},
		siblings: func(ctx context.Context, c *connection, properties value.Value) ([]string, error) {
			policies, err := listScalingPolicies(ctx, c, text(properties, "AutoScalingGroupName"))
			return pluck(policies, func(policy types.ScalingPolicy) *string {
				return new(scalingPolicyID(properties, aws.ToString(policy.PolicyName)))
			}), err
		},
		configure: func(ctx context.Context, c *connection, object provider.Object, found summary) error {
			request := &autoscaling.PutScalingPolicyInput{PolicyName: described[types.ScalingPolicy](found).PolicyName}
			return errOf(c.scaling.PutScalingPolicy(ctx, fill(request, object.Properties)))
		},
		delete: func(ctx context.Context, c *connection, _ provider.Object, found summary) error {
			name, group, _ := strings.Cut(*found.id, "|")
			return errOf(c.scaling.DeletePolicy(ctx, &autoscaling.DeletePolicyInput{AutoScalingGroupName: &group, PolicyName: &name}))
		},
	},
}

func scalingPolicyID(properties value.Value, name string) string {
	return name + "|" + properties.Get("AutoScalingGroupName").Text()
}

func listScalingPolicies(ctx context.Context, c *connection, group *string) ([]types.ScalingPolicy, error) {
	pages := autoscaling.NewDescribePoliciesPaginator(c.scaling, &autoscaling.DescribePoliciesInput{AutoScalingGroupName: group})
	policies, err := allPages(ctx, pages,
		func(page *autoscaling.DescribePoliciesOutput) []types.ScalingPolicy { return page.ScalingPolicies })
	if hasCode(err, "ValidationError") && says(err, "not found") {
		return nil, nil // the policies were deleted with their group
	}
	return policies, err
}
