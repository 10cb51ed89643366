package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var (
	_ provider.Observer   = controlledHandler{}
	_ provider.Identifier = controlledHandler{}
	_ provider.Adopter    = controlledHandler{}
)

func (h controlledHandler) survey(ctx context.Context) ([]provider.Found, error) {
	if !h.kind.carriesMark() {
		return nil, errUnlistable
	}
	pages := cloudcontrol.NewListResourcesPaginator(h.c.cloudControl, &cloudcontrol.ListResourcesInput{TypeName: h.typeName})
	ids, err := allPages(ctx, pages,
		func(page *cloudcontrol.ListResourcesOutput) []string {
			return pluck(page.ResourceDescriptions, func(object types.ResourceDescription) *string { return object.Identifier })
		})
	// Many types are not in the region, have no list handler, or are listed only by parent.
	for _, code := range []string{"InvalidRequestException", "TypeNotFoundException", "UnsupportedActionException", "ValidationException"} {
		if hasCode(err, code) {
			return nil, errUnlistable
		}
	}
	if err != nil {
		return nil, err
	}
	return confirm(ids, func(id string) (provider.Mark, error) {
		model, err := h.model(ctx, id)
		return provider.MarkOf(tagsOfModel(model)), err
	})
}

func (h controlledHandler) Observe(ctx context.Context, object provider.Object) (provider.Observation, error) {
	model, err := h.model(ctx, object.ID)
	if err != nil {
		return provider.Observation{}, err
	}
	return h.kind.observe(object.Properties, model), nil
}

func (kind controlled) observe(properties, model value.Value) provider.Observation {
	var description args
	_ = json.Unmarshal([]byte(model.JSON()), &description) // it was parsed from JSON
	tags := observedTags(properties, tagsOfModel(model))
	if kind.hidesTags {
		tags = args{"Tags": unreadable}
	}
	return observe(properties, []any{tags, description})
}

func (h controlledHandler) Identify(ctx context.Context, _ provider.Object, given string) (provider.Identity, error) {
	if given == "" {
		return provider.Identity{}, provider.Permanent.Errorf("the properties do not single out one %s. Give its ID", *h.typeName)
	}
	return provider.Identity{ID: given}, errOf(h.model(ctx, given))
}

func (h controlledHandler) Adopt(ctx context.Context, object provider.Object) error {
	return h.changeMark(ctx, object, func(mark provider.Mark) (tagChange, error) {
		switch {
		case mark == object.Mark:
			return tagChange{}, nil
		case mark.Token != "" && !mark.SameObject(object.Mark):
			return tagChange{}, errAnothersMark(*h.typeName, object.ID, mark)
		}
		return tagChange{set: object.Mark.AsTags()}, nil
	})
}

func (h controlledHandler) Disown(ctx context.Context, object provider.Object) error {
	return h.changeMark(ctx, object, func(mark provider.Mark) (tagChange, error) {
		if !mark.SameObject(object.Mark) {
			return tagChange{}, nil
		}
		return tagChange{remove: slices.Collect(maps.Keys(mark.AsTags()))}, nil
	})
}

// changeMark changes the mark's tags as decide says. It returns Unfinished until the object shows the change.
func (h controlledHandler) changeMark(ctx context.Context, object provider.Object, decide func(provider.Mark) (tagChange, error)) error {
	model, err := h.model(ctx, object.ID)
	if err != nil || !h.kind.carriesMark() {
		return err
	}
	change, err := decide(provider.MarkOf(tagsOfModel(model)))
	if err != nil || change.empty() {
		return err
	}
	object.Earlier = nil
	return cmp.Or(h.patch(ctx, object, nil, func(map[string]string) tagChange { return change }),
		provider.Unfinished.Errorf("the tags of %s %s are still changing", *h.typeName, object.ID))
}
