package openstack

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var _ provider.Leaver = marked{}

// withVolumeFates asks Nova to say which volumes it deletes with their server.
var withVolumeFates = map[string]string{"X-OpenStack-Nova-API-Version": "2.3"}

// Survivors implements provider.Leaver. As under Heat, a volume that Nova made for
// a server stays unless its mapping has delete_on_termination.
func (m marked) Survivors(ctx context.Context, object provider.Object) (survivors []string, err error) {
	disks := slices.Concat(object.Properties.Get("block_device_mapping").Items(), object.Properties.Get("block_device_mapping_v2").Items())
	// With no record there are no properties to go by.
	if m.at != servers || object.Properties.Len() > 0 && !slices.ContainsFunc(disks, makesLastingVolume) {
		return nil, nil
	}
	reply, err := m.callWith(ctx, nova, http.MethodGet, servers.pathOf(object.ID), value.Null(), withVolumeFates)
	if err != nil {
		return nil, harmless(err)
	}
	for _, attached := range reply.Get(servers.one).Get("os-extended-volumes:volumes_attached").Items() {
		if goes, _ := attached.Get("delete_on_termination").AsBool(); goes {
			continue
		}
		volume, err := m.get(ctx, volumes, attached.Get("id").Text())
		if provider.NotFound.Is(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		given := slices.ContainsFunc(disks, func(disk value.Value) bool {
			name := disk.Get("volume_id").Text()
			return name != "" && (name == volume.Get("id").Text() || name == volume.Get("name").Text())
		})
		if !given && volumes.markOf(volume).Token == "" {
			survivors = append(survivors, fmt.Sprintf("The volume %s (%s GiB) outlives its server, and is no stack's. "+
				"If its data is not needed, run `openstack volume delete %[1]s`.", volume.Get("id").Text(), volume.Get("size").Text()))
		}
	}
	return survivors, nil
}

func makesLastingVolume(disk value.Value) bool {
	goes, _ := disk.Get("delete_on_termination").AsBool()
	return !goes && disk.Get("volume_id").Text() == ""
}
