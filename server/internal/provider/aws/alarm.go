package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/belay-run/belay/server/internal/provider"
)

var alarmType = resource{
	name: "AWS::CloudWatch::Alarm",
	takes: []shapes{from[cloudwatch.PutMetricAlarmInput](`ActionsEnabled AlarmActions AlarmDescription AlarmName
		ComparisonOperator DatapointsToAlarm
		Dimensions EvaluateLowSampleCountPercentile EvaluationPeriods ExtendedStatistic InsufficientDataActions MetricName Metrics Namespace
		OKActions Period Statistic Threshold ThresholdMetricId TreatMissingData Unit`), tagsProperty},
	gives:    "Arn",
	required: "ComparisonOperator EvaluationPeriods",
	defaults: args{"ActionsEnabled": true},
	naming:   naming{property: "AlarmName", limit: 255},
	check: rules(
		atMostOne("ExtendedStatistic", "Statistic"),
		atMostOne("MetricName", "Metrics"),
		atMostOne("Threshold", "ThresholdMetricId"),
	),
	dataless: true,
	kind: marked{
		holder: byName,
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			return &asked.name, errOf(c.cloudWatch.PutMetricAlarm(ctx, fill(&cloudwatch.PutMetricAlarmInput{}, asked.properties)))
		},
		read: func(ctx context.Context, c *connection, id string) (summary, error) {
			alarms, err := listAlarms(ctx, c, []string{id})
			if len(alarms) == 0 {
				return summary{}, err
			}
			alarm := alarms[0]
			tags, err := c.cloudWatch.ListTagsForResource(ctx, &cloudwatch.ListTagsForResourceInput{ResourceARN: alarm.AlarmArn})
			return summary{
				id: alarm.AlarmName, arn: alarm.AlarmArn, tags: tagMap(orZero(tags).Tags),
				state: outputs(args{"Arn": alarm.AlarmArn}), descriptions: []any{alarm},
			}, err
		},
		retag: func(ctx context.Context, c *connection, found summary, change tagChange) error {
			return retag(ctx, change, c.cloudWatch.TagResource, c.cloudWatch.UntagResource, args{"ResourceARN": *found.arn})
		},
		list: func(ctx context.Context, c *connection) ([]string, error) {
			alarms, err := listAlarms(ctx, c, nil)
			return pluck(alarms, func(alarm types.MetricAlarm) *string { return alarm.AlarmName }), err
		},
		configure: func(ctx context.Context, c *connection, object provider.Object, found summary) error {
			// The call replaces the whole alarm, and on AWS ignores the tags.
			request := fill(&cloudwatch.PutMetricAlarmInput{AlarmName: found.id}, with(object.Properties, args{"Tags": nil}))
			return errOf(c.cloudWatch.PutMetricAlarm(ctx, request))
		},
		delete: func(ctx context.Context, c *connection, _ provider.Object, found summary) error {
			return errOf(c.cloudWatch.DeleteAlarms(ctx, &cloudwatch.DeleteAlarmsInput{AlarmNames: []string{*found.id}}))
		},
	},
}

func listAlarms(ctx context.Context, c *connection, names []string) ([]types.MetricAlarm, error) {
	return allPages(ctx, cloudwatch.NewDescribeAlarmsPaginator(c.cloudWatch, &cloudwatch.DescribeAlarmsInput{AlarmNames: names}),
		func(page *cloudwatch.DescribeAlarmsOutput) []types.MetricAlarm { return page.MetricAlarms })
}
