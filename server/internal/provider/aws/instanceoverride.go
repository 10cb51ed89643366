package aws

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// overrides are settings of an instance that have no one default: at its launch they
// come from the launch template, the account or the image, all of which can change.
// So before an update first overrides one, its value is noted in a tag on the instance.
// Taking the override away, as a rollback does, then puts that value back.
type overrides struct {
	// property names the tag.
	property string
	// declared returns the settings that a spec's properties override.
	declared func(properties value.Value) map[string]string
	live     map[string]string
	// atLaunch works out what a launch would give a setting. It serves one with no
	// note, such as one that has been overridden since the instance was made.
	atLaunch func(setting string) (string, error)
}

const notePrefix = provider.TagPrefix + "was:"

// changes returns the settings that have to change, once it has noted their values.
func (o overrides) changes(
	ctx context.Context, client *ec2.Client, object provider.Object, instance types.Instance,
) (map[string]string, error) {
	noted := tagMap(instance.Tags)[notePrefix+o.property]
	notes := parseNotes(noted)
	wanted := o.declared(object.Properties)
	changes := map[string]string{}
	for setting, live := range o.live {
		target, declared := wanted[setting]
		original, hasNote := notes[setting]
		overridden := slices.ContainsFunc(object.Earlier, func(spec provider.Spec) bool {
			earlier, ok := o.declared(spec.Properties)[setting]
			return ok && earlier == live
		})
		switch {
		case declared:
			// On a repeat of the update, live is the override and the note must stay.
			if !overridden && o.isNew(object, setting) && (!hasNote || live != target) {
				notes[setting] = live
			}
		case !overridden:
			continue // the stack did not set this value
		case hasNote:
			target = original
		default:
			var err error
			target, err = o.atLaunch(setting)
			if err != nil {
				return nil, err
			}
		}
		if target != live {
			changes[setting] = target
		}
	}
	if formatNotes(notes) == noted {
		return changes, nil
	}
	note := types.Tag{Key: new(notePrefix + o.property), Value: new(formatNotes(notes))}
	_, err := client.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{object.ID}, Tags: []types.Tag{note}})
	if hasCode(err, "TagLimitExceeded") {
		return changes, nil // atLaunch will stand in for the note
	}
	return changes, err
}

// isNew reports whether the object may have had no override of a setting so far.
func (o overrides) isNew(object provider.Object, setting string) bool {
	return slices.ContainsFunc(object.Earlier, func(spec provider.Spec) bool {
		_, declared := o.declared(spec.Properties)[setting]
		return !declared
	})
}

func parseNotes(text string) map[string]string {
	notes := map[string]string{}
	for note := range strings.FieldsSeq(text) {
		setting, content, _ := strings.Cut(note, "=")
		notes[setting] = content
	}
	return notes
}

func formatNotes(notes map[string]string) string {
	var words []string
	for _, setting := range slices.Sorted(maps.Keys(notes)) {
		words = append(words, setting+"="+notes[setting])
	}
	return strings.Join(words, " ")
}

// launchTemplateOf returns what an instance's launch template says, which is nothing if it has none.
func launchTemplateOf(ctx context.Context, client *ec2.Client, properties value.Value) (*types.ResponseLaunchTemplateData, error) {
	named := properties.Get("LaunchTemplate")
	if named.IsNull() {
		return &types.ResponseLaunchTemplateData{}, nil
	}
	request := &ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{"$Default"}}
	if version := named.Get("Version").Text(); version != "" {
		request.Versions = []string{version}
	}
	reply, err := client.DescribeLaunchTemplateVersions(ctx, fill(request, named))
	if isMissing(err) {
		return nil, errOriginGone("launch template")
	}
	return orZero(first(orZero(reply).LaunchTemplateVersions).LaunchTemplateData), err
}

func imageOf(ctx context.Context, client *ec2.Client, instance types.Instance) (types.Image, error) {
	request := &ec2.DescribeImagesInput{ImageIds: []string{*orZero(instance.ImageId)}, IncludeDisabled: new(true)}
	reply, err := client.DescribeImages(ctx, request)
	if isMissing(err) || hasCode(err, "InvalidAMIID.Unavailable") || err == nil && len(reply.Images) == 0 {
		return types.Image{}, errOriginGone("image")
	}
	return first(orZero(reply).Images), err
}

func errOriginGone(origin string) error {
	return provider.Permanent.Errorf("a setting that was removed takes its default from the instance's %s, which no longer exists. "+
		"Write the value that it should have, instead of removing it", origin)
}
