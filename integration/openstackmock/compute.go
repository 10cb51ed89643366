package openstackmock

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

const taskState = "OS-EXT-STS:task_state"

func (c *Cloud) routeCompute() {
	const base = "/compute/v2.1/"
	c.routeKind(kind{path: base + "flavors", list: base + "flavors/detail", one: "flavor", many: "flavors"})
	c.routeKind(kind{
		path: base + "servers", list: base + "servers/detail", one: "server", many: "servers",
		create: plain(c.createServer), remove: c.removeServer, show: c.showServer, updates: "name",
		creates: "name! imageRef flavorRef! key_name availability_zone adminPass config_drive metadata networks security_groups user_data " +
			"block_device_mapping block_device_mapping_v2",
	})
	c.route("PUT "+base+"servers/{id}/metadata", http.StatusOK, func(r request) Object {
		c.idleServer(r)["metadata"] = checkMetadata(r.body)
		return r.body
	})
	c.route("POST "+base+"servers/{id}/action", http.StatusAccepted, c.resize)
	c.route("POST "+base+"servers/{id}/os-volume_attachments", http.StatusOK, func(r request) Object {
		c.attach(c.idleServer(r), schema("volumeId! device").check(r.body.child("volumeAttachment")).Text("volumeId"))
		return r.body
	})
	c.route("DELETE "+base+"servers/{id}/os-volume_attachments/{volume}", http.StatusAccepted, func(r request) Object {
		c.idleServer(r)
		volume := c.need("volumes", r.PathValue("volume"))
		if volume["status"] != "in-use" {
			refuse(http.StatusBadRequest, "Invalid volume: its status must be in-use, not %s.", volume["status"])
		}
		volume["status"] = "detaching"
		c.later("detach", func() { volume["status"], volume["attachments"] = "available", []any{} })
		return nil
	})
	c.route("GET "+base+"os-availability-zone", http.StatusOK, func(request) Object {
		return Object{"availabilityZoneInfo": []any{Object{"zoneName": "nova", "zoneState": Object{"available": true}}}}
	})
	c.routeKeyPairs(base + "os-keypairs")
	c.route("GET /image/v2/images", http.StatusOK, func(r request) Object { return c.page(r, "images", func(image Object) Object { return image }) })
	c.route("GET /image/v2/images/{id}", http.StatusOK, func(r request) Object { return c.need("images", r.PathValue("id")) })
}

func (c *Cloud) routeKeyPairs(path string) {
	c.route("GET "+path, http.StatusOK, func(request) Object {
		listed := []any{}
		for _, pair := range c.objects["keypairs"] {
			listed = append(listed, Object{"keypair": pair})
		}
		return Object{"keypairs": listed}
	})
	c.route("POST "+path, http.StatusOK, func(r request) Object {
		given := schema("name! public_key!").check(r.body.child("keypair"))
		if c.find("keypairs", given.Text("name")) != nil {
			refuse(http.StatusConflict, "Key pair '%s' already exists.", given["name"])
		}
		if !strings.HasPrefix(given.Text("public_key"), "ssh-") {
			refuse(http.StatusBadRequest, "Keypair data is invalid: failed to generate fingerprint")
		}
		return Object{"keypair": c.add("keypairs", defaults(given, Object{"id": given["name"]}))}
	})
	c.route("GET "+path+"/{id}", http.StatusOK, func(r request) Object { return Object{"keypair": c.need("keypairs", r.PathValue("id"))} })
	c.route("DELETE "+path+"/{id}", http.StatusAccepted, func(r request) Object {
		c.drop("keypairs", c.need("keypairs", r.PathValue("id")).id())
		return nil
	})
}

var metadataKey = regexp.MustCompile(`^[a-zA-Z0-9_:. -]{1,255}$`)

func checkMetadata(given Object) Object {
	for key, entry := range given.child("metadata") {
		if text, isText := entry.(string); !isText || len(text) > 255 || !metadataKey.MatchString(key) {
			refuse(http.StatusBadRequest, "Invalid input for field/attribute metadata: %s", key)
		}
	}
	return defaults(given.child("metadata"), Object{})
}

func (c *Cloud) idleServer(r request) Object {
	server := c.need("servers", r.PathValue("id"))
	if server[taskState] != nil || server["status"] == "ERROR" {
		refuse(http.StatusConflict, "Cannot change instance %s while it is in state %s.", server.id(), server["status"])
	}
	return server
}

// valid is need for Nova, which answers 400 for what a create refers to.
func (c *Cloud) valid(kind, id string) Object {
	if c.find(kind, id) == nil {
		refuse(http.StatusBadRequest, "Invalid %s: %q could not be found.", kind, id)
	}
	return c.find(kind, id)
}

func (c *Cloud) createServer(given Object) Object {
	image, flavor := c.valid("images", given.Text("imageRef")), c.valid("flavors", given.Text("flavorRef"))
	if given["key_name"] != nil {
		c.valid("keypairs", given.Text("key_name"))
	}
	userData, err := base64.StdEncoding.DecodeString(given.Text("user_data"))
	if err != nil || len(given.Text("user_data")) > 65535 {
		refuse(http.StatusBadRequest, "Invalid input for field/attribute user_data.")
	}
	groups := []any{}
	for _, group := range given.children("security_groups") {
		groups = append(groups, c.valid("security_groups", group.Text("name"))["id"])
	}
	nics := c.checkNICs(given.children("networks"))
	server := c.add("servers", Object{
		"name": given["name"], "status": "BUILD", taskState: "spawning", "metadata": checkMetadata(given), "key_name": given["key_name"],
		"flavor": Object{"id": flavor.id()}, "image": Object{"id": image.id()}, "accessIPv4": "", "accessIPv6": "",
		"OS-EXT-AZ:availability_zone": cmp.Or(given.Text("availability_zone"), "nova"), "user_data": string(userData),
	})
	for _, nic := range nics {
		port := c.find("ports", nic.Text("port"))
		if port == nil {
			port = c.createPort(Object{"network_id": nic["uuid"], "security_groups": groups, "made_by_nova": true, "fixed_ips": []any{Object{"ip_address": nic["fixed_ip"]}}})
		}
		port["device_id"], port["device_owner"] = server.id(), "compute:nova"
	}
	for _, disk := range append(given.children("block_device_mapping"), given.children("block_device_mapping_v2")...) {
		c.attach(server, cmp.Or(disk.Text("volume_id"), disk.Text("uuid")))
	}
	c.later("build", func() {
		if server[taskState] != "spawning" {
			return
		}
		if server["status"], server[taskState] = "ACTIVE", nil; image["name"] == BrokenImage {
			server["status"], server["fault"] = "ERROR", Object{"code": 500, "message": "No valid host was found."}
		}
	})
	return server
}

func (c *Cloud) checkNICs(nics []Object) []Object {
	if len(nics) == 0 {
		choices := c.where("networks", "router:external", "false")
		if len(choices) > 1 {
			refuse(http.StatusConflict, "Multiple possible networks found, use a Network ID to be more specific.")
		}
		return []Object{{"uuid": choices[0].id()}}
	}
	for _, nic := range nics {
		switch schema("uuid port fixed_ip").check(nic); {
		case nic["port"] != nil && c.valid("ports", nic.Text("port")).Text("device_id") != "":
			refuse(http.StatusConflict, "Port %s is still in use.", nic["port"])
		case nic["port"] == nil && len(c.where("subnets", "network_id", c.valid("networks", nic.Text("uuid")).id())) == 0:
			refuse(http.StatusBadRequest, "Network %s requires a subnet in order to boot instances on.", nic["uuid"])
		}
	}
	return nics
}

func (c *Cloud) showServer(server Object) Object {
	addresses := Object{}
	for _, port := range c.where("ports", "device_id", server.id()) {
		name := c.need("networks", port.Text("network_id")).Text("name")
		for _, fixed := range port.children("fixed_ips") {
			addresses[name] = append(addresses.items(name),
				Object{"addr": fixed["ip_address"], "version": 4, "OS-EXT-IPS:type": "fixed", "OS-EXT-IPS-MAC:mac_addr": port["mac_address"]})
		}
	}
	if server["status"] == "BUILD" {
		addresses = Object{}
	}
	server["addresses"] = addresses
	delete(server, "user_data")
	return server
}

// removeServer leaves the server as it is, with its ports and volumes, until later.
func (c *Cloud) removeServer(r request, server Object) {
	server[taskState] = "deleting"
	c.later("delete", func() {
		for _, port := range c.where("ports", "device_id", server.id()) {
			if port["device_id"], port["device_owner"] = "", ""; port["made_by_nova"] == true {
				c.removePort(r, port)
			}
		}
		for _, volume := range c.objects["volumes"] {
			if slices.ContainsFunc(volume.children("attachments"), func(a Object) bool { return a.Text("server_id") == server.id() }) {
				volume["status"], volume["attachments"] = "available", []any{}
			}
		}
		c.drop("servers", server.id())
	})
}

func (c *Cloud) resize(r request) Object {
	server := c.idleServer(r)
	if _, confirms := r.body["confirmResize"]; confirms != (server["status"] == "VERIFY_RESIZE") {
		refuse(http.StatusConflict, "Cannot do that to instance %s while it is in state %s.", server.id(), server["status"])
	} else if confirms {
		server["status"] = "ACTIVE"
		return nil
	}
	flavor := c.valid("flavors", r.body.child("resize").Text("flavorRef"))
	if flavor.id() == server.child("flavor").id() {
		refuse(http.StatusBadRequest, "When resizing, instances must change flavor!")
	}
	server["status"], server[taskState] = "RESIZE", "resize_prep"
	c.later("resize", func() {
		if server[taskState] == "resize_prep" {
			server["status"], server[taskState], server["flavor"] = "VERIFY_RESIZE", nil, Object{"id": flavor.id()}
		}
	})
	return nil
}

func (c *Cloud) attach(server Object, volumeID string) {
	volume := c.availableVolume(volumeID)
	volume["status"] = "attaching"
	c.later("attach", func() {
		if volume["status"] = "available"; c.find("servers", server.id()) != nil {
			volume["status"], volume["attachments"] = "in-use", []any{Object{"server_id": server.id()}}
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
			given["metadata"] = checkMetadata(given)
			volume := c.add("volumes", defaults(given, Object{"attachments": []any{}, "availability_zone": "nova", "description": ""}))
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
		volume, size := c.availableVolume(r.PathValue("id")), schema("#new_size!").check(r.body.child("os-extend"))["new_size"]
		if size.(float64) <= volume["size"].(float64) {
			refuse(http.StatusBadRequest, "New size for extend must be greater than current size %s.", fmt.Sprint(volume["size"]))
		}
		pass(volume, "extending", func() { volume["size"] = size })
		return nil
	})
}

// Boot adds a running server to the baseline, and returns its ID.
func (c *Cloud) Boot() (id string) {
	c.locked(func() {
		server := c.createServer(Object{"name": "outsider", "imageRef": c.where("images", "name", Image)[0].id(), "flavorRef": "1"})
		id, server["status"], server[taskState] = server.id(), "ACTIVE", nil
	})
	c.Baseline()
	return id
}
