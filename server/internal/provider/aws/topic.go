package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// These are the attributes that can change, with their defaults.
var (
	topicSettings        = args{"ContentBasedDeduplication": false, "DisplayName": "", "KmsMasterKeyId": "", "SignatureVersion": "1", "TracingConfig": "PassThrough"}
	subscriptionSettings = args{
		"DeliveryPolicy": "", "FilterPolicy": "{}", "FilterPolicyScope": "MessageAttributes",
		"RawMessageDelivery": false, "RedrivePolicy": "", "SubscriptionRoleArn": "",
	}
)

type subscriber struct{ Protocol, Endpoint string }

var topicType = resource{
	name: "AWS::SNS::Topic",
	takes: []shapes{
		as[bool]("ContentBasedDeduplication FifoTopic"),
		as[string]("DisplayName KmsMasterKeyId SignatureVersion TopicName TracingConfig"),
		as[[]subscriber]("Subscription"),
		tagsProperty,
	},
	gives:  "TopicArn TopicName",
	naming: naming{property: "TopicName", limit: 251, fifo: "FifoTopic"},
	kind:   topics,
}

var topics = marked{
	children: topicChildren,
	holder: func(ctx context.Context, c *connection, asked creation) (string, error) {
		return c.arn(ctx, "sns", asked.name)
	},
	create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
		request := &sns.CreateTopicInput{Name: &asked.name, Attributes: initialSettings(asked.properties, topicSettings, "FifoTopic")}
		made, err := c.sns.CreateTopic(ctx, fill(request, asked.properties))
		return orZero(made).TopicArn, err
	},
	read: func(ctx context.Context, c *connection, id string) (summary, error) {
		reply, err := c.sns.GetTopicAttributes(ctx, &sns.GetTopicAttributesInput{TopicArn: &id})
		if err != nil {
			return summary{}, err
		}
		tags, err := c.sns.ListTagsForResource(ctx, &sns.ListTagsForResourceInput{ResourceArn: &id})
		return summary{
			id: &id, tags: tagMap(orZero(tags).Tags), descriptions: []any{reply.Attributes},
			state: outputs(args{"TopicArn": id, "TopicName": id[strings.LastIndex(id, ":")+1:]}),
		}, err
	},
	retag: func(ctx context.Context, c *connection, found summary, change tagChange) error {
		return retag(ctx, change, c.sns.TagResource, c.sns.UntagResource, args{"ResourceArn": *found.id})
	},
	list: func(ctx context.Context, c *connection) ([]string, error) {
		return drain(ctx, sns.NewListTopicsPaginator(c.sns, &sns.ListTopicsInput{}), func(page *sns.ListTopicsOutput) []string {
			return column(page.Topics, func(topic types.Topic) *string { return topic.TopicArn })
		})
	},
	configure: configureTopic,
	finishes:  true,
	delete: func(ctx context.Context, c *connection, _ provider.Object, found summary) error {
		return errOf(c.sns.DeleteTopic(ctx, &sns.DeleteTopicInput{TopicArn: found.id}))
	},
}

func configureTopic(ctx context.Context, c *connection, object provider.Object, found summary) error {
	for name, content := range changedSettings(object, topicSettings) {
		if _, err := c.sns.SetTopicAttributes(ctx, &sns.SetTopicAttributesInput{TopicArn: found.id, AttributeName: &name, AttributeValue: &content}); err != nil {
			return err
		}
	}
	if !due(object, "Subscription") {
		return nil
	}
	current, err := subscribersOf(ctx, c, found.id)
	if err != nil {
		return err
	}
	wanted := bound[[]subscriber](object.Properties.Get("Subscription"))
	return each(bound[[]subscriber](value.List(everListed(object, "Subscription")...)), func(who subscriber) error {
		switch id, exists := current[who]; {
		case !exists && slices.Contains(wanted, who):
			return errOf(c.sns.Subscribe(ctx, &sns.SubscribeInput{TopicArn: found.id, Protocol: &who.Protocol, Endpoint: &who.Endpoint}))
		case arn.IsARN(id) && !slices.Contains(wanted, who):
			return unlessMissing(c.sns.Unsubscribe(ctx, &sns.UnsubscribeInput{SubscriptionArn: &id}))
		}
		return nil
	})
}

// subscribersOf maps to each subscription's ARN, or to a word while it is unconfirmed.
func subscribersOf(ctx context.Context, c *connection, topic *string) (map[subscriber]string, error) {
	all, err := drain(ctx, sns.NewListSubscriptionsByTopicPaginator(c.sns, &sns.ListSubscriptionsByTopicInput{TopicArn: topic}),
		func(page *sns.ListSubscriptionsByTopicOutput) []types.Subscription { return page.Subscriptions })
	subscribers := make(map[subscriber]string)
	for _, one := range all {
		if aws.ToString(one.SubscriptionArn) != "Deleted" {
			subscribers[subscriber{aws.ToString(one.Protocol), aws.ToString(one.Endpoint)}] = aws.ToString(one.SubscriptionArn)
		}
	}
	return subscribers, err
}

var subscriptionType = resource{
	name: "AWS::SNS::Subscription",
	takes: []shapes{
		as[string]("Endpoint FilterPolicyScope Protocol SubscriptionRoleArn TopicArn"),
		as[document]("DeliveryPolicy FilterPolicy RedrivePolicy"),
		as[bool]("RawMessageDelivery"),
	},
	gives:    "Arn",
	required: "Endpoint",
	unique:   "TopicArn Protocol Endpoint",
	dataless: true,
	kind:     subscriptions{},
}

// subscriptions are created as a [link] is. After that their ARN tells them apart.
type subscriptions struct{}

func (subscriptions) carriesMark() bool { return false }

func (subscriptions) handler(c *connection, _ *resource) provider.Handler {
	return subscriptionHandler{linkHandler{c: c, kind: link{
		slot:   named("the subscription of", "Endpoint"),
		target: oneText("Protocol"),
		ends:   textsOf("TopicArn"),
		parent: &topics,
		observe: func(ctx context.Context, c *connection, properties value.Value) (*occupant, error) {
			who := *fill(&subscriber{}, properties)
			current, err := subscribersOf(ctx, c, text(properties, "TopicArn"))
			// An unconfirmed one cannot be removed, and asking again only renews it.
			if !arn.IsARN(current[who]) {
				return nil, err
			}
			return &occupant{id: current[who], targets: []string{who.Protocol}}, nil
		},
		connect: func(ctx context.Context, c *connection, properties value.Value) (string, error) {
			request := &sns.SubscribeInput{ReturnSubscriptionArn: true, Attributes: initialSettings(properties, subscriptionSettings, "")}
			made, err := c.sns.Subscribe(ctx, fill(request, properties))
			return aws.ToString(orZero(made).SubscriptionArn), err
		},
	}}}
}

type subscriptionHandler struct{ linkHandler }

func (h subscriptionHandler) Read(ctx context.Context, object provider.Object) (provider.State, error) {
	reply, err := h.c.sns.GetSubscriptionAttributes(ctx, &sns.GetSubscriptionAttributesInput{SubscriptionArn: &object.ID})
	if object.Action == provider.Delete && orZero(reply).Attributes["PendingConfirmation"] == "true" {
		return provider.State{}, h.missing(object) // it delivers nothing, and expires in days
	}
	return outputs(args{"Arn": object.ID}), harmless(err)
}

func (h subscriptionHandler) Update(ctx context.Context, object provider.Object) (*provider.Result, error) {
	changed := changedSettings(object, subscriptionSettings)
	names := slices.Sorted(maps.Keys(changed))
	// Only a filter on the body may be nested, so that scope comes before its filter, and goes after it.
	if changed["FilterPolicyScope"] == "MessageBody" {
		slices.Reverse(names)
	}
	return nil, classifyChange(object, each(names, func(name string) error {
		return errOf(h.c.sns.SetSubscriptionAttributes(ctx,
			&sns.SetSubscriptionAttributesInput{SubscriptionArn: &object.ID, AttributeName: &name, AttributeValue: new(changed[name])}))
	}))
}

func (h subscriptionHandler) Delete(ctx context.Context, object provider.Object, _ provider.Deletion) (*provider.Result, error) {
	if err := cmp.Or(h.dropClaim(ctx, object), errOf(h.Read(ctx, object))); err != nil {
		return nil, err
	}
	return nil, classify(errOf(h.c.sns.Unsubscribe(ctx, &sns.UnsubscribeInput{SubscriptionArn: &object.ID})))
}
