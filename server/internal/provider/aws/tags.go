package aws

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

type tag struct{ Key, Value string }

// tagsProperty is in the form that most types have.
var tagsProperty = as[[]tag]("Tags")

// ownTags returns the tags that a resource's properties give it, as a list.
func ownTags(properties value.Value) (property string, tags []value.Value) {
	if listed := properties.Get("HostedZoneTags"); !listed.IsNull() {
		return "HostedZoneTags", listed.Items()
	}
	for _, specification := range properties.Get("TagSpecifications").Items() {
		property = "TagSpecifications"
		tags = append(tags, specification.Get("Tags").Items()...)
	}
	for _, key := range properties.Get("Tags").Keys() {
		tags = append(tags, value.Of(args{"Key": key, "Value": properties.Get("Tags").Get(key)}))
	}
	return cmp.Or(property, "Tags"), append(tags, properties.Get("Tags").Items()...)
}

func checkTags(properties value.Value) []provider.Problem {
	var problems []provider.Problem
	seen := make(map[string]bool)
	property, tags := ownTags(properties)
	for _, tag := range tags {
		key := tag.Get("Key")
		switch lower := strings.ToLower(key.Text()); {
		case tag.IsUnknown() || key.IsUnknown():
		case lower == "":
			problems = append(problems, provider.Problemf(property, "each tag needs a Key, but one is %s.", tag))
		case strings.HasPrefix(lower, provider.TagPrefix) || strings.HasPrefix(lower, "aws:"):
			problems = append(problems, provider.Problemf(property,
				"the key %s is reserved. Choose one that starts with neither belay: nor aws:.", key))
		case seen[key.Text()]:
			problems = append(problems, provider.Problemf(property, "the key %s is given twice.", key))
		}
		seen[key.Text()] = true
	}
	return problems
}

// checkTagLimits has the limits that all the services of the native types share.
func checkTagLimits(properties value.Value) (problems []provider.Problem) {
	const most, longestKey, longestValue = 50, 128, 256
	property, tags := ownTags(properties)
	if room := most - len(provider.Mark{Keep: true}.AsTags()); len(tags) > room {
		problems = append(problems, provider.Problemf(property,
			"has %d tags. AWS takes %d, which leaves room for %d beside the stack's mark.", len(tags), most, room))
	}
	for _, tag := range tags {
		if utf8.RuneCountInString(tag.Get("Key").Text()) > longestKey || utf8.RuneCountInString(tag.Get("Value").Text()) > longestValue {
			problems = append(problems, provider.Problemf(property,
				"the tag %s is too long. AWS takes keys of %d characters and values of %d.", tag.Get("Key"), longestKey, longestValue))
		}
	}
	return problems
}

// tagsFor returns every tag that a spec asks for, the mark included.
func tagsFor(spec provider.Spec) map[string]string {
	tags := make(map[string]string)
	maps.Copy(tags, spec.Tags)
	_, own := ownTags(spec.Properties)
	for _, tag := range own {
		tags[tag.Get("Key").Text()] = tag.Get("Value").Text()
	}
	maps.Copy(tags, spec.Mark.AsTags())
	return tags
}

type tagChange struct {
	set    map[string]string
	remove []string
}

func (c tagChange) empty() bool { return len(c.set)+len(c.remove) == 0 }

// tagChanges returns what turns the current tags into the object's. Tags that
// we never set are someone else's, and stay.
func tagChanges(object provider.Object, current map[string]string) tagChange {
	change := tagChange{set: tagsFor(object.Spec)}
	ours := map[string]string{provider.TagKeep: ""}
	for _, earlier := range object.Earlier {
		maps.Copy(ours, tagsFor(earlier))
	}
	for _, key := range slices.Sorted(maps.Keys(current)) {
		_, wasOurs := ours[key]
		switch wanted, isWanted := change.set[key]; {
		case isWanted && wanted == current[key]:
			delete(change.set, key)
		case !isWanted && wasOurs:
			change.remove = append(change.remove, key)
		}
	}
	return change
}

// operation is any method of an SDK client.
type operation[Request, Reply, Option any] = func(context.Context, *Request, ...Option) (*Reply, error)

// retag serves every API that has a call to tag and one to untag. It removes
// before it sets, to stay under the limit on tags. subject names the object.
func retag[Set, SetReply, Remove, RemoveReply, Option any](ctx context.Context, change tagChange,
	set operation[Set, SetReply, Option], remove operation[Remove, RemoveReply, Option], subject args,
) error {
	if len(change.remove) > 0 {
		var keys []value.Value
		for _, key := range change.remove {
			keys = append(keys, value.Of(args{"Key": key}))
		}
		request := with(value.Of(subject), args{"TagKeys": value.Strings(change.remove...), "Tags": value.List(keys...)})
		if _, err := remove(ctx, fill(new(Remove), request)); err != nil {
			return err
		}
	}
	if len(change.set) == 0 {
		return nil
	}
	return errOf(set(ctx, fill(new(Set), with(value.Of(subject), args{"Tags": tagList(change.set)}))))
}

func tagList(tags map[string]string) value.Value {
	var list []value.Value
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, value.Of(args{"Key": key, "Value": tags[key]}))
	}
	return value.List(list...)
}

// tagFields returns tags as a map, whichever form they are in.
func tagFields(tags value.Value) value.Value {
	fields := tags.Fields()
	for _, tag := range tags.Items() {
		fields[tag.Get("Key").Text()] = value.String(tag.Get("Value").Text())
	}
	return value.Map(fields)
}

// tagMap reads any service's list of keys and values.
func tagMap[Tag any](list []Tag) map[string]string {
	return bound[map[string]string](tagFields(valueOf(reflect.ValueOf(list))))
}

// observedTags describes the tags that the properties name. Others are no drift.
func observedTags(properties value.Value, current map[string]string) args {
	property, declared := ownTags(properties)
	list, fields := []tag{}, map[string]string{}
	for _, wanted := range declared {
		key := wanted.Get("Key").Text()
		if content, ok := current[key]; ok {
			list = append(list, tag{key, content})
			fields[key] = content
		}
	}
	switch {
	case property == "TagSpecifications":
		return nil
	case properties.Get(property).Kind() == value.KindMap:
		return args{property: fields}
	}
	return args{property: list}
}
