package aws

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

// tagged describes a kind of EC2 object that takes tags in its create call. T
// is the SDK's description of one. The functions return the SDK's own errors.
type tagged[T any] struct {
	resourceType types.ResourceType
	create       func(context.Context, *ec2.Client, creation) (id *string, err error)
	list         lister[T]
	summarize    func(T) summary
	complete     completer[T] // optional
	// configure sets the properties that change in place. Optional.
	configure func(context.Context, *ec2.Client, provider.Object, T) error
	// needsFinish says that create leaves some properties to configure.
	needsFinish bool
	delete      func(context.Context, *ec2.Client, T) error
}

// completer adds what takes further calls to a ready object's state.
type completer[T any] func(context.Context, *ec2.Client, T, *provider.State) error

// creation is what a create call is made from.
type creation struct {
	properties  value.Value
	tags        []types.TagSpecification
	clientToken *string
}

// summary is what a description says of an object.
type summary struct {
	id   *string
	tags []types.Tag
	// gone is for objects that stay listed for a while after their deletion.
	gone bool
	// inert objects hold nothing and vanish by themselves, so deleting one is
	// over at once.
	inert bool
	state provider.State
}

func readyIf(ready bool) provider.Phase {
	if ready {
		return provider.Ready
	}
	return provider.Pending
}

func (kind tagged[T]) handler(c *connection) provider.Handler {
	h := taggedHandler[T]{kind, c.ec2}
	if kind.needsFinish {
		return finishingHandler[T]{h}
	}
	return h
}

type taggedHandler[T any] struct {
	kind   tagged[T]
	client *ec2.Client
}

func (h taggedHandler[T]) Create(ctx context.Context, object provider.Object) (provider.Identity, error) {
	id, err := h.kind.create(ctx, h.client, creation{
		properties:  object.Properties,
		tags:        []types.TagSpecification{{ResourceType: h.kind.resourceType, Tags: toEC2Tags(tagsFor(object.Spec))}},
		clientToken: aws.String(fmt.Sprintf("%s-%d", object.Mark.Token, object.Step)),
	})
	if err == nil && aws.ToString(id) == "" {
		err = errNoID
	}
	return provider.Identity{ID: aws.ToString(id)}, classifyChange(object, err)
}

var errNoID = provider.Unsure.Errorf("the reply to the create call held no ID")

func (h taggedHandler[T]) Find(ctx context.Context, object provider.Object) (provider.Identity, error) {
	candidates, err := listAll(ctx, h.client, h.kind.list, where("tag:"+provider.TagToken, object.Mark.Token))
	if err != nil {
		return provider.Identity{}, err
	}
	for _, candidate := range candidates {
		// The filter only narrows the search. Ownership is never left to it.
		if found := h.kind.summarize(candidate); !found.gone && found.mark().SameObject(object.Mark) {
			return provider.Identity{ID: aws.ToString(found.id)}, nil
		}
	}
	return provider.Identity{}, provider.NotFound.Errorf("no %s carries the token %s", h.kind.resourceType, object.Mark.Token)
}

func (s summary) mark() provider.Mark { return provider.MarkOf(fromEC2Tags(s.tags)) }

func (h taggedHandler[T]) describe(ctx context.Context, object provider.Object) (description T, found summary, err error) {
	candidates, err := listAll(ctx, h.client, h.kind.list, withID(object.ID))
	if err != nil {
		return description, found, err
	}
	for _, candidate := range candidates {
		found := h.kind.summarize(candidate)
		if aws.ToString(found.id) == object.ID && !found.gone && (!found.inert || object.Action != provider.Delete) {
			return candidate, found, nil
		}
	}
	return description, found, provider.NotFound.Errorf("%s %s does not exist", h.kind.resourceType, object.ID)
}

func (h taggedHandler[T]) Read(ctx context.Context, object provider.Object) (provider.State, error) {
	description, found, err := h.describe(ctx, object)
	if err != nil {
		return provider.State{}, err
	}
	state := found.state
	state.Mark = found.mark()
	if object.Action == provider.Delete {
		state.Phase = provider.Pending
	}
	if state.Phase == provider.Ready && h.kind.complete != nil {
		err = h.kind.complete(ctx, h.client, description, &state)
	}
	return state, harmless(err)
}

func (h taggedHandler[T]) Update(ctx context.Context, object provider.Object) error {
	description, found, err := h.describe(ctx, object)
	if err != nil {
		return err
	}
	set, remove := tagChanges(object, fromEC2Tags(found.tags))
	err = retagEC2(ctx, h.client, object.ID, set, remove)
	if err == nil && h.kind.configure != nil {
		err = h.kind.configure(ctx, h.client, object, description)
	}
	return classifyChange(object, err)
}

func (h taggedHandler[T]) Delete(ctx context.Context, object provider.Object) error {
	description, _, err := h.describe(ctx, object)
	if err != nil {
		return err
	}
	return classify(h.kind.delete(ctx, h.client, description))
}

type finishingHandler[T any] struct{ taggedHandler[T] }

func (h finishingHandler[T]) Finish(ctx context.Context, object provider.Object) error {
	description, _, err := h.describe(ctx, object)
	if err == nil {
		err = h.kind.configure(ctx, h.client, object, description)
	}
	// One server of EC2 may have shown the object while another has yet to hear.
	return classifyChange(object, err)
}
