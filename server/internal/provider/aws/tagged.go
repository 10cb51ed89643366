package aws

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// tagged describes a kind of EC2 object that takes tags in its create call. T
// is the SDK's description of one. See [marked] for the functions.
type tagged[T any] struct {
	resourceType types.ResourceType
	create       func(context.Context, *ec2.Client, creation, []types.TagSpecification) (id *string, err error)
	list         lister[T]
	summarize    func(T) summary
	delete       ec2Step[T]

	complete  completer[T]
	inspect   func(context.Context, *ec2.Client, provider.Object, T) ([]any, error)
	configure ec2Step[T]
	finishes  bool
	resets    args
	children  func(context.Context, *ec2.Client, T) ([]provider.Child, error)
	sever     ec2Step[T]
}

type (
	ec2Step[T any]   func(context.Context, *ec2.Client, provider.Object, T) error
	completer[T any] func(context.Context, *ec2.Client, T, *provider.State) error
)

func (f ec2Step[T]) step() step {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, c *connection, object provider.Object, found summary) error {
		return f(ctx, c.ec2, object, described[T](found))
	}
}

func (kind tagged[T]) marked() marked {
	general := marked{
		create: func(ctx context.Context, c *connection, asked creation) (*string, error) {
			tags := []types.TagSpecification{{ResourceType: kind.resourceType, Tags: bound[[]types.Tag](asked.properties.Get("Tags"))}}
			return kind.create(ctx, c.ec2, asked, tags)
		},
		read: kind.read,
		retag: func(ctx context.Context, c *connection, found summary, change tagChange) error {
			return retagEC2(ctx, c, *found.id, change)
		},
		list: func(ctx context.Context, c *connection) ([]string, error) { return kind.markedIDs(ctx, c, selector{}) },
		search: func(ctx context.Context, c *connection, token string) ([]string, error) {
			return kind.markedIDs(ctx, c, where("tag:"+provider.TagToken, token))
		},
		configure: kind.configure.step(),
		finishes:  kind.finishes,
		resets:    kind.resets,
		sever:     kind.sever.step(),
		delete:    kind.delete.step(),
	}
	if kind.complete != nil {
		general.complete = func(ctx context.Context, c *connection, _ provider.Object, found *summary) error {
			return kind.complete(ctx, c.ec2, described[T](*found), &found.state)
		}
	}
	if kind.children != nil {
		general.children = func(ctx context.Context, c *connection, found summary) ([]provider.Child, error) {
			return kind.children(ctx, c.ec2, described[T](found))
		}
	}
	if kind.inspect != nil {
		general.inspect = func(ctx context.Context, c *connection, object provider.Object, found summary) ([]any, error) {
			return kind.inspect(ctx, c.ec2, object, described[T](found))
		}
	}
	return general
}

func (kind tagged[T]) read(ctx context.Context, c *connection, id string) (summary, error) {
	descriptions, err := listAll(ctx, c.ec2, kind.list, withID(id))
	for _, description := range descriptions {
		if found := kind.summarize(description); aws.ToString(found.id) == id {
			found.descriptions = append(found.descriptions, description)
			return found, nil
		}
	}
	return summary{}, err
}

func (kind tagged[T]) markedIDs(ctx context.Context, c *connection, s selector) ([]string, error) {
	descriptions, err := listAll(ctx, c.ec2, kind.list, s)
	var ids []string
	for _, description := range descriptions {
		if found := kind.summarize(description); found.id != nil && found.mark().Token != "" {
			ids = append(ids, *found.id)
		}
	}
	return ids, err
}

func retagEC2(ctx context.Context, c *connection, id string, change tagChange) error {
	return retag(ctx, change, c.ec2.CreateTags, c.ec2.DeleteTags, args{"Resources": value.Strings(id)})
}

// ec2Tags returns the tags of each of the objects.
func ec2Tags(ctx context.Context, c *connection, ids []string) (map[string]map[string]string, error) {
	pages := ec2.NewDescribeTagsPaginator(c.ec2, &ec2.DescribeTagsInput{Filters: where("resource-id", ids...).filters})
	descriptions, err := allPages(ctx, pages,
		func(page *ec2.DescribeTagsOutput) []types.TagDescription { return page.Tags })
	tags := make(map[string]map[string]string)
	for _, id := range ids {
		ofOther := func(tag types.TagDescription) bool { return aws.ToString(tag.ResourceId) != id }
		tags[id] = tagMap(slices.DeleteFunc(slices.Clone(descriptions), ofOther))
	}
	return tags, err
}
