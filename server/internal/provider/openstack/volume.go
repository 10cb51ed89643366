package openstack

import (
	"context"
	"net/http"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var volume = resource{
	name: "OS::Cinder::Volume", at: volumes, survivesRestart: true,
	fields: map[string]field{
		"name":              mutable("name", provider.String),
		"description":       mutable("description", provider.String),
		"size":              mutable("", provider.Integer),
		"metadata":          metadataField,
		"availability_zone": fixed("availability_zone", provider.String).through(optionalText),
		"volume_type":       fixed("volume_type", provider.String).through(optionalText),
		"image":             fixed("imageRef", provider.String).naming(images),
		"snapshot_id":       fixed("snapshot_id", provider.String).through(optionalText),
		"source_volid":      fixed("source_volid", provider.String).naming(volumes),
	},
	lacks: []string{"backup_id", "imageRef", "multiattach", "read_only", "scheduler_hints"},
	check: func(properties value.Value) []provider.Problem {
		if first(properties, "size", "snapshot_id", "source_volid").IsNull() {
			return []provider.Problem{provider.Problemf("", "it needs a size, a snapshot_id or a source_volid.")}
		}
		return provider.CheckRange(properties, "size", 1, 1e9)
	},
	copied: []string{
		"availability_zone", "bootable", "created_at", "encrypted", "name", "show", "size", "snapshot_id",
		"source_volid", "status", "volume_type",
	},
	replaces: shrinks, build: setSize, complete: extend, observe: observeSize, remove: removeVolume,
	// Heat refuses to shrink a volume, and retypes one in place.
	replacesOnRequest: []string{"size", "volume_type"},
}

var awsVolume = resource{
	name: "Heat::EC2::Volume", at: volumes, alias: true, survivesRestart: true,
	fields: map[string]field{
		"Size":             mutable("", provider.Integer).required(),
		"Tags":             awsTagsField,
		"AvailabilityZone": fixed("availability_zone", provider.String).through(optionalText).required(),
	},
	lacks: []string{"SnapshotId"},
	check: func(properties value.Value) []provider.Problem {
		return append(
			provider.CheckRange(properties, "Size", 1, 1e9),
			provider.CheckEntries(properties, "Tags", []string{"Key", "Value"})...,
		)
	},
	replaces: shrinks, build: setSize, complete: extend, observe: observeSize, remove: removeVolume,
	// Heat refuses to change either.
	replacesOnRequest: []string{"AvailabilityZone", "Size"},
}

// shrinks returns the size property if it has become smaller, which replaces the volume.
func shrinks(before, after value.Value) (names []string) {
	for _, name := range []string{"size", "Size"} {
		old, _ := before.Get(name).AsInt()
		if wanted, known := after.Get(name).AsInt(); known && wanted < old {
			names = append(names, name)
		}
	}
	return names
}

func setSize(_ context.Context, _ *connection, object provider.Object, body fields) error {
	if size := first(object.Properties, "size", "Size"); !size.IsNull() {
		body["size"] = size
	}
	return nil
}

// extend grows a volume to its wanted size. It never shrinks one, so a
// rollback leaves the volume at its new size, with its data.
func extend(ctx context.Context, c *connection, object provider.Object, document value.Value) error {
	sizeOf := func(properties value.Value) int64 {
		size, _ := first(properties, "size", "Size").AsInt()
		return size
	}
	switch wanted, live := sizeOf(object.Properties), sizeOf(document); {
	case wanted > live && document.Get("status").Text() == "in-use":
		return provider.Permanent.Errorf("a volume cannot grow while it is attached. Remove its attachment first")
	case wanted > live:
		request := wrap("os-extend", wrap("new_size", value.Int(wanted)))
		_, err := c.call(ctx, cinder, http.MethodPost, volumes.pathOf(object.ID)+"/action", request)
		return err
	}
	return nil
}

func observeSize(_ context.Context, _ *connection, document value.Value, properties fields) ([]string, error) {
	names := []string{"size", "Size"}
	for _, name := range names {
		if !properties[name].IsNull() {
			properties[name] = document.Get("size")
		}
	}
	return names, nil
}

func removeVolume(ctx context.Context, c *connection, object provider.Object, document value.Value) error {
	switch status := document.Get("status").Text(); status {
	case "in-use":
		return provider.InUse.Errorf("it is attached to the server %s", head(document.Get("attachments")).Get("server_id").Text())
	case "creating", "downloading", "extending", "reserved", "attaching", "detaching":
		return provider.Unfinished.Errorf("it is %s", status)
	}
	return c.delete(ctx, volumes, object.ID)
}
