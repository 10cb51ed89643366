package aws

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// queueSettings are the attributes that can change, with their defaults.
var queueSettings = args{
	"ContentBasedDeduplication":     false,
	"DeduplicationScope":            "queue",
	"DelaySeconds":                  0,
	"FifoThroughputLimit":           "perQueue",
	"KmsDataKeyReusePeriodSeconds":  300,
	"KmsMasterKeyId":                "",
	"MaximumMessageSize":            1 << 20,
	"MessageRetentionPeriod":        345600,
	"ReceiveMessageWaitTimeSeconds": 0,
	"RedriveAllowPolicy":            "",
	"RedrivePolicy":                 "",
	"SqsManagedSseEnabled":          true,
	"VisibilityTimeout":             30,
}

// unsetQueueSettings describes as unset the attributes that SQS leaves out once they are removed.
var unsetQueueSettings struct{ KmsMasterKeyID, RedriveAllowPolicy, RedrivePolicy *string }

var queueType = resource{
	name: "AWS::SQS::Queue",
	takes: []shapes{
		as[bool]("ContentBasedDeduplication FifoQueue SqsManagedSseEnabled"),
		as[int32]("DelaySeconds KmsDataKeyReusePeriodSeconds MaximumMessageSize MessageRetentionPeriod " +
			"ReceiveMessageWaitTimeSeconds VisibilityTimeout"),
		as[string]("DeduplicationScope FifoThroughputLimit KmsMasterKeyId QueueName"),
		as[document]("RedriveAllowPolicy RedrivePolicy"),
		tagsProperty,
	},
	gives:   "Arn QueueName QueueUrl",
	naming:  naming{property: "QueueName", limit: 75, fifo: "FifoQueue"},
	release: 2 * time.Minute, // SQS refuses a name for a minute after its queue is deleted
	kind: marked{
		holder: func(ctx context.Context, c *connection, asked creation) (string, error) {
			reply, err := c.sqs.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &asked.name})
			return aws.ToString(orZero(reply).QueueUrl), err
		},
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			request := &sqs.CreateQueueInput{Attributes: initialSettings(asked.properties, queueSettings, "FifoQueue")}
			made, err := c.sqs.CreateQueue(ctx, fill(request, asked.properties))
			return orZero(made).QueueUrl, err
		},
		read: func(ctx context.Context, c *connection, id string) (summary, error) {
			reply, err := c.sqs.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{
				QueueUrl:       &id,
				AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
			})
			if err != nil {
				return summary{}, err
			}
			tags, err := c.sqs.ListQueueTags(ctx, &sqs.ListQueueTagsInput{QueueUrl: &id})
			return summary{
				id: &id, tags: orZero(tags).Tags, descriptions: []any{reply.Attributes, unsetQueueSettings},
				state: outputs(args{"Arn": reply.Attributes["QueueArn"], "QueueName": path.Base(id), "QueueUrl": id}),
			}, err
		},
		retag: func(ctx context.Context, c *connection, found summary, change tagChange) error {
			return retag(ctx, change, c.sqs.TagQueue, c.sqs.UntagQueue, args{"QueueUrl": *found.id})
		},
		list: func(ctx context.Context, c *connection) ([]string, error) {
			// With no page size, SQS stops at a thousand and gives no token.
			return allPages(ctx, sqs.NewListQueuesPaginator(c.sqs, &sqs.ListQueuesInput{MaxResults: new(int32(1000))}),
				func(page *sqs.ListQueuesOutput) []string { return page.QueueUrls })
		},
		configure: func(ctx context.Context, c *connection, object provider.Object, found summary) error {
			changed := changedSettings(object, queueSettings)
			if len(changed) == 0 {
				return nil
			}
			// SQS encrypts with its own key just when there is no other.
			if object.Properties.Get("SqsManagedSseEnabled").IsNull() && object.Changed("KmsMasterKeyId", "SqsManagedSseEnabled") {
				changed["SqsManagedSseEnabled"] = "true"
				if object.Properties.Get("KmsMasterKeyId").Text() != "" {
					delete(changed, "SqsManagedSseEnabled")
				}
			}
			return errOf(c.sqs.SetQueueAttributes(ctx, &sqs.SetQueueAttributesInput{QueueUrl: found.id, Attributes: changed}))
		},
		children: queuePolicies.children,
		delete: func(ctx context.Context, c *connection, _ provider.Object, found summary) error {
			return errOf(c.sqs.DeleteQueue(ctx, &sqs.DeleteQueueInput{QueueUrl: found.id}))
		},
	},
}

// initialSettings returns the attributes of a new queue, topic or subscription.
// One that is not FIFO refuses even to be told so.
func initialSettings(properties value.Value, settings args, fifo string) map[string]string {
	attributes := make(map[string]string)
	for _, name := range given(properties, slices.Collect(maps.Keys(settings))...) {
		attributes[name] = textOf(properties.Get(name))
	}
	if flag(properties, fifo) {
		attributes[fifo] = "true"
	} else if !flag(properties, "ContentBasedDeduplication") {
		delete(attributes, "ContentBasedDeduplication")
	}
	return attributes
}

func changedSettings(object provider.Object, settings args) map[string]string {
	attributes := make(map[string]string)
	for name, reset := range settings {
		if object.Changed(name) {
			attributes[name] = cmp.Or(textOf(object.Properties.Get(name)), textOf(value.Of(reset)))
		}
	}
	return attributes
}
