package aws

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// fixedDevices returns the part of an instance's BlockDeviceMappings that only a
// launch can set, which is all but DeleteOnTermination.
func fixedDevices(properties value.Value) value.Value {
	mappings := properties.Get("BlockDeviceMappings")
	if mappings.IsUnknown() {
		return mappings
	}
	var fixed []value.Value
	for _, mapping := range mappings.Items() {
		if mapping.Get("Ebs").Kind() == value.KindMap {
			volume := with(mapping.Get("Ebs"), args{"DeleteOnTermination": nil})
			if volume.Len() == 0 {
				continue // it makes no volume, and only refers to one that the instance has anyway
			}
			mapping = with(mapping, args{"Ebs": volume})
		}
		fixed = append(fixed, mapping)
	}
	return value.List(fixed...)
}

// declaredDeletions returns DeleteOnTermination by device. As at a launch, it is true unless it is given.
func declaredDeletions(properties value.Value) map[string]string {
	deletions := map[string]string{}
	for _, mapping := range bound[[]deviceMapping](properties.Get("BlockDeviceMappings")) {
		if mapping.Ebs != nil {
			deletes := mapping.Ebs.DeleteOnTermination == nil || *mapping.Ebs.DeleteOnTermination
			deletions[aws.ToString(mapping.DeviceName)] = strconv.FormatBool(deletes)
		}
	}
	return deletions
}

func setDeleteOnTermination(ctx context.Context, client *ec2.Client, object provider.Object, instance types.Instance) error {
	deletions := overrides{
		property: "DeleteOnTermination",
		declared: declaredDeletions,
		live:     map[string]string{},
		atLaunch: func(device string) (string, error) {
			deletes, err := deletionAtLaunch(ctx, client, object, instance, device)
			return strconv.FormatBool(deletes), err
		},
	}
	for _, mapping := range instance.BlockDeviceMappings {
		deletions.live[aws.ToString(mapping.DeviceName)] = strconv.FormatBool(aws.ToBool(orZero(mapping.Ebs).DeleteOnTermination))
	}
	wanted := declaredDeletions(object.Properties)
	for _, device := range slices.Sorted(maps.Keys(wanted)) {
		changed := slices.ContainsFunc(object.Earlier, func(spec provider.Spec) bool {
			return declaredDeletions(spec.Properties)[device] != wanted[device]
		})
		if !changed {
			// Someone may have chosen to keep this volume, and the update is not about it.
			delete(deletions.live, device)
		} else if deletions.live[device] == "" {
			return provider.Permanent.Errorf("instance %s has no volume at %s, so DeleteOnTermination cannot be set for it",
				object.ID, device)
		}
	}
	changes, err := deletions.changes(ctx, client, object, instance)
	if err != nil || len(changes) == 0 {
		return err
	}
	request := &ec2.ModifyInstanceAttributeInput{InstanceId: instance.InstanceId}
	for _, device := range slices.Sorted(maps.Keys(changes)) {
		request.BlockDeviceMappings = append(request.BlockDeviceMappings, types.InstanceBlockDeviceMappingSpecification{
			DeviceName: &device,
			Ebs:        &types.EbsInstanceBlockDeviceSpecification{DeleteOnTermination: new(changes[device] == "true")},
		})
	}
	return errOf(client.ModifyInstanceAttribute(ctx, request))
}

// deletionAtLaunch returns what the launch template or else the image says of a
// device. A volume that neither has was attached later, and those are kept.
func deletionAtLaunch(
	ctx context.Context, client *ec2.Client, object provider.Object, instance types.Instance, device string,
) (bool, error) {
	launch, err := launchTemplateOf(ctx, client, object.Properties)
	if err != nil {
		return false, err
	}
	for _, mapping := range launch.BlockDeviceMappings {
		if deletes := orZero(mapping.Ebs).DeleteOnTermination; aws.ToString(mapping.DeviceName) == device && deletes != nil {
			return *deletes, nil
		}
	}
	image, err := imageOf(ctx, client, instance)
	for _, mapping := range image.BlockDeviceMappings {
		if aws.ToString(mapping.DeviceName) == device {
			return aws.ToBool(orZero(mapping.Ebs).DeleteOnTermination), nil
		}
	}
	return false, err
}
