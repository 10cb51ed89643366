package openstackmock

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/google/uuid"
)

const taskState = "OS-EXT-STS:task_state"

func (c *Cloud) routeCompute() {
	const base = "/compute/v2.1/"
	c.routeKind(kind{path: base + "flavors", list: base + "flavors/detail", one: "flavor", many: "flavors"})
	c.routeKind(kind{
		path: base + "servers", list: base + "servers/detail", one: "server", many: "servers",
		create: plain(c.createServer), remove: c.removeServer, show: c.showServer, detail: c.showVolumes, updates: "name",
		creates: "name! imageRef flavorRef! key_name availability_zone adminPass config_drive metadata networks " +
			"security_groups user_data " +
			"block_device_mapping block_device_mapping_v2",
	})
	c.route("PUT "+base+"servers/{id}/metadata", http.StatusOK, func(r request) Object {
		c.idleServer(r)["metadata"] = checkMetadata(r.body)
		return r.body
	})
	c.route("POST "+base+"servers/{id}/action", http.StatusAccepted, c.resize)
	c.route("GET "+base+"servers/{id}/os-instance-actions", http.StatusOK, func(r request) Object {
		return Object{"instanceActions": c.actions[c.need("servers", r.PathValue("id")).id()]}
	})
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
		if c.mounts[volume.id()].boots {
			refuse(http.StatusBadRequest, "Cannot detach a root device volume.")
		}
		volume["status"] = "detaching"
		c.later("detach", func() {
			volume["status"] = "available"
			volume["attachments"] = []any{}
		})
		return nil
	})
	c.route("GET "+base+"os-availability-zone", http.StatusOK, func(request) Object {
		return Object{"availabilityZoneInfo": []any{Object{"zoneName": "nova", "zoneState": Object{"available": true}}}}
	})
	c.routeKeyPairs(base + "os-keypairs")
	c.routeInterfaces(base + "servers/{id}/os-interface")
	c.route("GET /image/v2/images", http.StatusOK, func(r request) Object {
		return c.page(r, "images", func(image Object) Object { return image })
	})
	c.route("GET /image/v2/images/{id}", http.StatusOK, func(r request) Object { return c.need("images", r.PathValue("id")) })
}

func (c *Cloud) routeInterfaces(path string) {
	c.route("POST "+path, http.StatusOK, func(r request) Object {
		server := c.idleServer(r)
		port := c.need("ports", schema("port_id!").check(r.body.child("interfaceAttachment")).Text("port_id"))
		if port.Text("device_id") != "" {
			refuse(http.StatusConflict, "Port %s is still in use.", port.id())
		}
		port["device_id"] = server.id()
		port["device_owner"] = "compute:nova"
		return r.body
	})
	c.route("DELETE "+path+"/{port}", http.StatusAccepted, func(r request) Object {
		server := c.idleServer(r)
		port := c.need("ports", r.PathValue("port"))
		if port.Text("device_id") != server.id() {
			refuse(http.StatusNotFound, "Port %s is not attached.", port.id())
		}
		c.later("unplug", func() {
			if port.Text("device_id") == server.id() {
				c.unplug(r, port)
			}
		})
		return nil
	})
}

func (c *Cloud) unplug(r request, port Object) {
	port["device_id"] = ""
	port["device_owner"] = ""
	if port["made_by_nova"] == true {
		c.removePort(r, port)
	}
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

// valid is the method need for Nova, which answers 400 and not 404 if a create refers to something missing.
func (c *Cloud) valid(kind, id string) Object {
	if c.find(kind, id) == nil {
		refuse(http.StatusBadRequest, "Invalid %s: %q could not be found.", kind, id)
	}
	return c.find(kind, id)
}

func (c *Cloud) createServer(given Object) Object {
	flavor := c.valid("flavors", given.Text("flavorRef"))
	disks := c.checkDisks(given)
	// A server that boots from a volume shows its image as "".
	image := Object{}
	shownImage := any("")
	if given.Text("imageRef") != "" {
		image = c.valid("images", given.Text("imageRef"))
		shownImage = Object{"id": image.id()}
	}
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
		"flavor": Object{"id": flavor.id()}, "image": shownImage, "accessIPv4": "", "accessIPv6": "",
		"OS-EXT-AZ:availability_zone": cmp.Or(given.Text("availability_zone"), "nova"), "user_data": string(userData),
	})
	for _, nic := range nics {
		port := c.find("ports", nic.Text("port"))
		if port == nil {
			port = c.createPort(Object{
				"network_id":      nic["uuid"],
				"security_groups": groups,
				"made_by_nova":    true,
				"fixed_ips":       []any{Object{"ip_address": nic["fixed_ip"]}},
			})
		}
		port["device_id"] = server.id()
		port["device_owner"] = "compute:nova"
	}
	for _, d := range disks {
		c.mount(server, d)
	}
	c.later("build", func() {
		if server[taskState] != "spawning" {
			return
		}
		server["status"] = "ACTIVE"
		server[taskState] = nil
		if image["name"] == BrokenImage {
			server["status"] = "ERROR"
			server["fault"] = Object{"code": 500, "message": "No valid host was found."}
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
		schema("uuid port fixed_ip").check(nic)
		switch {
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
				Object{
					"addr":                    fixed["ip_address"],
					"version":                 4,
					"OS-EXT-IPS:type":         "fixed",
					"OS-EXT-IPS-MAC:mac_addr": port["mac_address"],
				})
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
	if server["denied"] == true { // a test's stand-in for a policy of the cloud
		refuse(http.StatusForbidden, "Policy doesn't allow os_compute_api:servers:delete to be performed.")
	}
	server[taskState] = "deleting"
	c.later("delete", func() {
		for _, port := range c.where("ports", "device_id", server.id()) {
			c.unplug(r, port)
		}
		c.unmount(server)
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
	server["status"] = "RESIZE"
	server[taskState] = "resize_prep"
	action := Object{
		"action":     "resize",
		"message":    nil,
		"request_id": "req-" + uuid.NewString(),
		"start_time": time.Now().UTC().Format("2006-01-02T15:04:05.000000"),
	}
	c.actions[server.id()] = append([]Object{action}, c.actions[server.id()]...)
	c.later("resize", func() {
		switch {
		case server[taskState] != "resize_prep":
		case flavor["name"] == HugeFlavor:
			server["status"] = "ACTIVE"
			server[taskState] = nil
			action["message"] = "Error"
		default:
			server["status"] = "VERIFY_RESIZE"
			server[taskState] = nil
			server["flavor"] = Object{"id": flavor.id()}
		}
	})
	return nil
}
