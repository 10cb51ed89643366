package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

var tagsProperty = provider.Property{Kind: provider.List}

func checkTags(properties value.Value) []provider.Problem {
	var problems []provider.Problem
	seen := make(map[string]bool)
	for _, tag := range properties.Get("Tags").Items() {
		key, content := tag.Get("Key"), tag.Get("Value")
		_, isText := provider.String.Convert(content)
		switch lower := strings.ToLower(key.Text()); {
		case tag.IsUnknown() || key.IsUnknown():
		case lower == "" || !isText && !content.IsNull() || len(without(tag.Keys(), []string{"Key", "Value"})) > 0:
			problems = append(problems, provider.Problemf("Tags", "each tag must be a Key and a Value, both strings, but one is %s.", tag))
		case strings.HasPrefix(lower, provider.TagPrefix) || strings.HasPrefix(lower, "aws:"):
			problems = append(problems, provider.Problemf("Tags", "the key %s is reserved. Choose one that starts with neither belay: nor aws:.", key))
		case seen[key.Text()]:
			problems = append(problems, provider.Problemf("Tags", "the key %s is given twice.", key))
		}
		seen[key.Text()] = true
	}
	return problems
}

// tagsFor returns every tag that a spec asks for, the mark included.
func tagsFor(spec provider.Spec) map[string]string {
	tags := make(map[string]string)
	maps.Copy(tags, spec.Tags)
	for _, tag := range spec.Properties.Get("Tags").Items() {
		tags[tag.Get("Key").Text()] = tag.Get("Value").Text()
	}
	maps.Copy(tags, spec.Mark.AsTags())
	return tags
}

// tagChanges returns what turns the current tags into the object's. Tags that
// we never set are someone else's, and stay.
func tagChanges(object provider.Object, current map[string]string) (set map[string]string, remove []string) {
	set = tagsFor(object.Spec)
	ours := map[string]string{provider.TagKeep: ""}
	for _, earlier := range object.Earlier {
		maps.Copy(ours, tagsFor(earlier))
	}
	for _, key := range slices.Sorted(maps.Keys(current)) {
		_, wasOurs := ours[key]
		switch wanted, isWanted := set[key]; {
		case isWanted && wanted == current[key]:
			delete(set, key)
		case !isWanted && wasOurs:
			remove = append(remove, key)
		}
	}
	return set, remove
}

func toEC2Tags(tags map[string]string) []types.Tag {
	var list []types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, types.Tag{Key: &key, Value: aws.String(tags[key])})
	}
	return list
}

func fromEC2Tags(list []types.Tag) map[string]string {
	tags := make(map[string]string, len(list))
	for _, tag := range list {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

// retagEC2 removes before it sets, to stay under the limit on tags.
func retagEC2(ctx context.Context, client *ec2.Client, id string, set map[string]string, remove []string) error {
	if len(remove) > 0 {
		input := &ec2.DeleteTagsInput{Resources: []string{id}}
		for _, key := range remove {
			input.Tags = append(input.Tags, types.Tag{Key: &key})
		}
		if _, err := client.DeleteTags(ctx, input); err != nil {
			return err
		}
	}
	if len(set) == 0 {
		return nil
	}
	_, err := client.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: toEC2Tags(set)})
	return err
}

func listTags(ctx context.Context, client *ec2.Client, s selector) ([]types.TagDescription, *string, error) {
	page, err := client.DescribeTags(ctx, &ec2.DescribeTagsInput{Filters: s.filters, NextToken: s.page})
	if err != nil {
		return nil, nil, err
	}
	return page.Tags, page.NextToken, nil
}
