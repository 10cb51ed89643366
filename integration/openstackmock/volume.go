package openstackmock

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// disk is an entry of a server's block device mapping.
type disk struct {
	// volume is nil if Nova is to make one.
	volume Object
	given  Object
	boots  bool
}

// checkDisks reads both forms of mapping. One must be to boot from, unless there is an image.
func (c *Cloud) checkDisks(server Object) (disks []disk) {
	for _, given := range server.children("block_device_mapping") {
		schema("volume_id! device_name! #volume_size delete_on_termination").check(given)
		disks = append(disks, disk{
			volume: c.valid("volumes", given.Text("volume_id")),
			given:  given,
			boots:  given["device_name"] == "vda" || given["device_name"] == "/dev/vda",
		})
	}
	for _, given := range server.children("block_device_mapping_v2") {
		const fields schema = "source_type! destination_type uuid #boot_index #volume_size device_name " +
			"delete_on_termination disk_bus device_type"
		fields.check(given)
		d := disk{given: given, boots: given["boot_index"] == 0.0}
		switch source := given.Text("source_type"); {
		case source == "volume":
			d.volume = c.valid("volumes", given.Text("uuid"))
		case source != "blank":
			c.valid(source+"s", given.Text("uuid"))
		}
		if d.volume == nil && given["volume_size"] == nil {
			refuse(http.StatusBadRequest, "Block Device Mapping is Invalid: a new volume needs a non-zero size.")
		}
		disks = append(disks, d)
	}
	roots := 0
	for _, d := range disks {
		if d.volume != nil {
			c.availableVolume(d.volume.id())
		}
		if !d.boots {
			continue
		}
		roots++
		if d.volume != nil && d.volume["bootable"] != "true" {
			refuse(http.StatusBadRequest, "Block Device %s is not bootable.", d.volume.id())
		}
	}
	if roots > 1 || roots == 0 && server.Text("imageRef") == "" {
		refuse(http.StatusBadRequest,
			"Block Device Mapping is Invalid: Boot sequence for the instance and image/block device mapping combination is not valid.")
	}
	return disks
}

func (c *Cloud) mount(server Object, d disk) {
	if d.volume == nil {
		d.volume = c.addVolume(Object{
			"name":   "",
			"size":   d.given["volume_size"],
			"status": "available",
		}, d.given.Text("source_type") != "blank")
	}
	c.attach(server, d.volume.id())
	c.mounts[d.volume.id()] = d
}

// showVolumes lists a server's volumes. Nova says which go with it from microversion 2.3 on.
func (c *Cloud) showVolumes(r request, server Object) {
	minor, _ := strconv.Atoi(strings.TrimPrefix(r.Header.Get("X-OpenStack-Nova-API-Version"), "2."))
	attached := []any{}
	for _, volume := range c.objects["volumes"] {
		if !slices.ContainsFunc(volume.children("attachments"), func(a Object) bool { return a.Text("server_id") == server.id() }) {
			continue
		}
		entry := Object{"id": volume.id()}
		if minor >= 3 {
			entry["delete_on_termination"] = c.mounts[volume.id()].given["delete_on_termination"] == true
		}
		attached = append(attached, entry)
	}
	server["os-extended-volumes:volumes_attached"] = attached
}

// unmount frees or deletes the volumes of a server that has gone.
func (c *Cloud) unmount(server Object) {
	for _, volume := range slices.Clone(c.objects["volumes"]) {
		if !slices.ContainsFunc(volume.children("attachments"), func(a Object) bool { return a.Text("server_id") == server.id() }) {
			continue
		}
		volume["status"] = "available"
		volume["attachments"] = []any{}
		if c.mounts[volume.id()].given["delete_on_termination"] == true {
			c.drop("volumes", volume.id())
		}
	}
}

func (c *Cloud) addVolume(given Object, bootable bool) Object {
	given["metadata"] = checkMetadata(given)
	given["bootable"] = fmt.Sprint(bootable)
	return c.add("volumes", defaults(given, Object{"attachments": []any{}, "availability_zone": "nova", "description": ""}))
}

func (c *Cloud) attach(server Object, volumeID string) {
	volume := c.availableVolume(volumeID)
	volume["status"] = "attaching"
	delete(c.mounts, volumeID)
	c.later("attach", func() {
		volume["status"] = "available"
		if c.find("servers", server.id()) != nil {
			volume["status"] = "in-use"
			volume["attachments"] = []any{Object{"server_id": server.id()}}
		}
	})
}

func (c *Cloud) availableVolume(id string) Object {
	volume := c.need("volumes", id)
	if volume["status"] != "available" {
		refuse(http.StatusBadRequest, "Invalid volume: its status must be available, not %s.", volume["status"])
	}
	return volume
}

func (c *Cloud) routeVolumes() {
	const path = "/volume/v3/" + Project + "/volumes"
	pass := func(volume Object, status string, then func()) {
		volume["status"] = status
		c.later(status, func() { volume["status"] = "available"; then() })
	}
	c.routeKind(kind{
		path: path, list: path + "/detail", one: "volume", many: "volumes",
		creates: "name description #size! metadata availability_zone volume_type imageRef", updates: "name description",
		create: plain(func(given Object) Object {
			volume := c.addVolume(given, given["imageRef"] != nil && c.valid("images", given.Text("imageRef")) != nil)
			pass(volume, "creating", func() {})
			return volume
		}),
		remove: func(_ request, volume Object) {
			pass(c.availableVolume(volume.id()), "deleting", func() { c.drop("volumes", volume.id()) })
		},
	})
	c.route("PUT "+path+"/{id}/metadata", http.StatusOK, func(r request) Object {
		c.need("volumes", r.PathValue("id"))["metadata"] = checkMetadata(r.body)
		return r.body
	})
	c.route("POST "+path+"/{id}/action", http.StatusAccepted, func(r request) Object {
		volume := c.availableVolume(r.PathValue("id"))
		size := schema("#new_size!").check(r.body.child("os-extend"))["new_size"]
		if size.(float64) <= volume["size"].(float64) {
			refuse(http.StatusBadRequest, "New size for extend must be greater than current size %s.", fmt.Sprint(volume["size"]))
		}
		pass(volume, "extending", func() { volume["size"] = size })
		return nil
	})
}
