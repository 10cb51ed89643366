package openstackmock

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
)

const routerOwner = "network:router_interface"

func plain(create func(Object) Object) func(request, Object) Object {
	return func(_ request, given Object) Object { return create(given) }
}

func (c *Cloud) routeNetwork() {
	const base = "/network/v2.0/"
	for _, k := range []kind{
		{
			path: "networks", one: "network", many: "networks", create: plain(c.createNetwork), remove: c.removeNetwork,
			creates: "name description admin_state_up shared port_security_enabled dns_domain #mtu",
			updates: "name description admin_state_up shared port_security_enabled dns_domain",
			show:    func(network Object) Object { return c.withIDs(network, "subnets", "subnets", "network_id", false) },
		},
		{
			path: "subnets", one: "subnet", many: "subnets", create: plain(c.createSubnet), remove: c.removeSubnet,
			creates: "name description network_id! cidr! #ip_version! gateway_ip allocation_pools " +
				"dns_nameservers enable_dhcp host_routes ipv6_address_mode ipv6_ra_mode",
			updates: "name description allocation_pools dns_nameservers enable_dhcp host_routes",
		},
		{
			path: "ports", one: "port", many: "ports", create: plain(c.createPort), remove: c.removePort, update: c.updatePort,
			creates: "name description network_id! admin_state_up fixed_ips mac_address device_id device_owner " +
				"security_groups allowed_address_pairs port_security_enabled",
			updates: "name description admin_state_up fixed_ips security_groups allowed_address_pairs port_security_enabled",
		},
		{
			path:    "routers",
			one:     "router",
			many:    "routers",
			create:  plain(c.createRouter),
			remove:  c.removeRouter,
			creates: "name description admin_state_up external_gateway_info",
			updates: "name description admin_state_up external_gateway_info",
		},
		{
			path: "floatingips", one: "floatingip", many: "floatingips", create: plain(c.createFloatingIP), update: c.associate,
			remove:  func(_ request, address Object) { c.drop("floatingips", address.id()) },
			creates: "description floating_network_id! port_id fixed_ip_address", updates: "description port_id fixed_ip_address",
		},
		{
			path: "security-groups", one: "security_group", many: "security_groups", create: plain(c.createGroup), remove: c.removeGroup,
			creates: "name description", updates: "name description",
			show: func(group Object) Object {
				return defaults(Object{"security_group_rules": c.where("security_group_rules", "security_group_id", group.id())}, group)
			},
		},
		{
			path: "security-group-rules", one: "security_group_rule", many: "security_group_rules", create: plain(c.createRule),
			remove:  func(_ request, rule Object) { c.drop("security_group_rules", rule.id()) },
			creates: "security_group_id! direction! ethertype protocol #port_range_min #port_range_max remote_ip_prefix remote_group_id",
		},
	} {
		k.path = base + k.path
		c.routeKind(k)
		c.route("PUT "+k.path+"/{id}/tags", http.StatusOK, func(r request) Object {
			c.need(k.many, r.PathValue("id"))["tags"] = schema("tags!").check(r.body)["tags"]
			return r.body
		})
	}
	c.route("PUT "+base+"routers/{id}/add_router_interface", http.StatusOK, func(r request) Object {
		c.plug(c.need("routers", r.PathValue("id")), c.need("ports", r.body.Text("port_id")))
		return r.body
	})
	c.route("PUT "+base+"routers/{id}/remove_router_interface", http.StatusOK, func(r request) Object {
		router := c.need("routers", r.PathValue("id"))
		port := c.need("ports", r.body.Text("port_id"))
		for _, address := range c.where("floatingips", "router_id", router.id()) {
			if subnetOf(c.need("ports", address.Text("port_id"))) == subnetOf(port) {
				refuse(http.StatusConflict,
					"Router interface for subnet %s cannot be deleted, as it is required by one or more floating IPs.", subnetOf(port))
			}
		}
		c.drop("ports", port.id())
		return r.body
	})
}

// withIDs lists under a key the objects of a kind that refer to this one.
func (c *Cloud) withIDs(object Object, key, kind, reference string, wrapped bool) Object {
	ids := []any{}
	for _, other := range c.where(kind, reference, object.id()) {
		if wrapped {
			ids = append(ids, Object{"id": other.id()})
		} else {
			ids = append(ids, other.id())
		}
	}
	object[key] = ids
	return object
}

func neutronDefaults(given, base Object) Object {
	return defaults(given, defaults(base, Object{"name": "", "description": "", "tags": []any{}}))
}

func (c *Cloud) createNetwork(given Object) Object {
	return c.add("networks", neutronDefaults(given, Object{
		"status":                "ACTIVE",
		"admin_state_up":        true,
		"shared":                false,
		"router:external":       false,
		"mtu":                   1450,
		"port_security_enabled": true,
	}))
}

func (c *Cloud) removeNetwork(_ request, network Object) {
	if len(c.where("ports", "network_id", network.id())) > 0 {
		refuse(http.StatusConflict, "There are one or more ports still in use on the network %s.", network.id())
	}
	for _, subnet := range c.where("subnets", "network_id", network.id()) {
		c.drop("subnets", subnet.id())
	}
	c.drop("networks", network.id())
}

func (c *Cloud) createSubnet(given Object) Object {
	c.need("networks", given.Text("network_id"))
	block, err := netip.ParsePrefix(given.Text("cidr"))
	if err != nil {
		refuse(http.StatusBadRequest, "'%s' is not a valid IP subnet.", given.Text("cidr"))
	}
	for _, other := range c.where("subnets", "network_id", given.Text("network_id")) {
		if netip.MustParsePrefix(other.Text("cidr")).Overlaps(block) {
			refuse(http.StatusBadRequest, "Requested subnet with cidr %s overlaps with another subnet.", block)
		}
	}
	return c.add("subnets", neutronDefaults(given, Object{
		"gateway_ip":       block.Masked().Addr().Next().String(),
		"enable_dhcp":      true,
		"dns_nameservers":  []any{},
		"host_routes":      []any{},
		"allocation_pools": []any{},
	}))
}

func subnetOf(port Object) string {
	if addresses := port.children("fixed_ips"); len(addresses) > 0 {
		return addresses[0].Text("subnet_id")
	}
	return ""
}

func (c *Cloud) removeSubnet(_ request, subnet Object) {
	if slices.ContainsFunc(c.objects["ports"], func(port Object) bool { return subnetOf(port) == subnet.id() }) {
		refuse(http.StatusConflict, "One or more ports have an IP allocation from the subnet %s.", subnet.id())
	}
	c.drop("subnets", subnet.id())
}

// allocate completes the addresses that a port asks for.
func (c *Cloud) allocate(networkID, portID string, asked []Object) []any {
	subnets := c.where("subnets", "network_id", networkID)
	if len(asked) == 0 && len(subnets) > 0 {
		asked = []Object{{}}
	}
	addresses := []any{}
	for _, wish := range asked {
		schema("subnet_id ip_address").check(wish)
		at := slices.IndexFunc(subnets, func(subnet Object) bool {
			return wish["subnet_id"] == nil || subnet.id() == wish.Text("subnet_id")
		})
		if at < 0 {
			refuse(http.StatusBadRequest, "The subnet %s is not on the network %s.", wish.Text("subnet_id"), networkID)
		}
		block := netip.MustParsePrefix(subnets[at].Text("cidr"))
		taken := func(address netip.Addr) bool {
			return slices.ContainsFunc(c.where("ports", "network_id", networkID), func(port Object) bool {
				hasAddress := func(other Object) bool { return other.Text("ip_address") == address.String() }
				return port.id() != portID && slices.ContainsFunc(port.children("fixed_ips"), hasAddress)
			})
		}
		address, err := netip.ParseAddr(wish.Text("ip_address"))
		if err != nil {
			for address = block.Masked().Addr().Next(); taken(address) || address.String() == subnets[at].Text("gateway_ip"); {
				address = address.Next()
			}
		}
		if taken(address) || !block.Contains(address) {
			refuse(http.StatusConflict, "The IP address %s is allocated already, or is outside %s.", address, block)
		}
		addresses = append(addresses, Object{"subnet_id": subnets[at].id(), "ip_address": address.String()})
	}
	return addresses
}

func (c *Cloud) createPort(given Object) Object {
	for _, wish := range given.children("fixed_ips") {
		mode := c.find("subnets", wish.Text("subnet_id")).Text("ipv6_address_mode")
		if (mode == "slaac" || mode == "dhcpv6-stateless") && wish["ip_address"] != nil && given["device_owner"] != routerOwner {
			refuse(http.StatusBadRequest,
				"IPv6 address %s cannot be directly assigned to a port on subnet %s as the subnet is configured for automatic addresses",
				wish["ip_address"], wish["subnet_id"])
		}
	}
	given["fixed_ips"] = c.allocate(c.need("networks", given.Text("network_id")).id(), "", given.children("fixed_ips"))
	if given["security_groups"] == nil {
		given["security_groups"] = []any{c.where("security_groups", "name", "default")[0].id()}
	}
	for _, id := range given.items("security_groups") {
		c.need("security_groups", fmt.Sprint(id))
	}
	c.serial++
	return c.add("ports", neutronDefaults(given, Object{
		"status": "DOWN", "admin_state_up": true, "device_id": "", "device_owner": "", "allowed_address_pairs": []any{},
		"port_security_enabled": true, "mac_address": fmt.Sprintf("fa:16:3e:00:%02x:%02x", c.serial>>8&0xff, c.serial&0xff),
	}))
}

func (c *Cloud) updatePort(port, fields Object) {
	if fields["fixed_ips"] != nil {
		fields["fixed_ips"] = c.allocate(port.Text("network_id"), port.id(), fields.children("fixed_ips"))
	}
}

func (c *Cloud) removePort(_ request, port Object) {
	if port.Text("device_owner") == routerOwner && c.find("routers", port.Text("device_id")) != nil {
		refuse(http.StatusConflict, "Port %s cannot be deleted directly via the port API: has device owner %s.", port.id(), routerOwner)
	}
	for _, address := range c.where("floatingips", "port_id", port.id()) {
		address["port_id"] = nil
		address["router_id"] = nil
		address["fixed_ip_address"] = nil
	}
	c.drop("ports", port.id())
}

func (c *Cloud) createRouter(given Object) Object {
	if gateway := given.child("external_gateway_info"); gateway != nil {
		c.needExternal(schema("network_id! enable_snat").check(gateway).Text("network_id"))
	}
	return c.add("routers", neutronDefaults(given, Object{"status": "ACTIVE", "admin_state_up": true, "external_gateway_info": nil}))
}

func (c *Cloud) needExternal(id string) {
	if c.need("networks", id)["router:external"] != true {
		refuse(http.StatusBadRequest, "Network %s is not an external network.", id)
	}
}

func (c *Cloud) plug(router, port Object) {
	if port.Text("device_id") != "" {
		refuse(http.StatusConflict, "Port %s already has an attached device.", port.id())
	}
	port["device_id"] = router.id()
	port["device_owner"] = routerOwner
}

func (c *Cloud) removeRouter(_ request, router Object) {
	if len(c.where("ports", "device_id", router.id())) > 0 {
		refuse(http.StatusConflict, "Router %s still has ports.", router.id())
	}
	c.drop("routers", router.id())
}

func (c *Cloud) createFloatingIP(given Object) Object {
	c.needExternal(given.Text("floating_network_id"))
	c.serial++
	address := Object{"description": "", "tags": []any{}, "floating_ip_address": fmt.Sprintf("198.18.%d.%d", c.serial>>8, c.serial&0xff)}
	given = defaults(given, Object{"port_id": nil})
	c.associate(address, given)
	return c.add("floatingips", defaults(given, address))
}

// associate needs a router with a gateway on the port's subnet.
func (c *Cloud) associate(address, fields Object) {
	if _, mentioned := fields["port_id"]; !mentioned {
		return
	}
	fields["router_id"] = nil
	fields["fixed_ip_address"] = nil
	if fields["port_id"] == nil {
		return
	}
	port := c.need("ports", fields.Text("port_id"))
	if slices.ContainsFunc(c.where("floatingips", "port_id", port.id()), func(other Object) bool { return other.id() != address.id() }) {
		refuse(http.StatusConflict, "Port %s already has a floating IP on this external network.", port.id())
	}
	for _, link := range c.where("ports", "device_owner", routerOwner) {
		router := c.find("routers", link.Text("device_id"))
		if subnetOf(link) == subnetOf(port) && router.child("external_gateway_info") != nil {
			fields["router_id"] = router.id()
			fields["fixed_ip_address"] = port.children("fixed_ips")[0]["ip_address"]
			return
		}
	}
	refuse(http.StatusNotFound, "The external network is not reachable from subnet %s.", subnetOf(port))
}

func (c *Cloud) createGroup(given Object) Object {
	group := c.add("security_groups", neutronDefaults(given, Object{}))
	for _, ethertype := range []string{"IPv4", "IPv6"} {
		c.createRule(Object{"security_group_id": group.id(), "direction": "egress", "ethertype": ethertype})
	}
	return group
}

func (c *Cloud) removeGroup(_ request, group Object) {
	usesGroup := func(port Object) bool { return slices.Contains(port.items("security_groups"), group["id"]) }
	if slices.ContainsFunc(c.objects["ports"], usesGroup) {
		refuse(http.StatusConflict, "Security Group %s in use.", group.id())
	}
	own := c.where("security_group_rules", "security_group_id", group.id())
	referring := c.where("security_group_rules", "remote_group_id", group.id())
	for _, rule := range append(own, referring...) {
		c.drop("security_group_rules", rule.id())
	}
	c.drop("security_groups", group.id())
}

// respell changes a rule as Neutron does before it stores one.
func respell(rule Object) {
	if rule["port_range_min"] == 1.0 && rule["port_range_max"] == 65535.0 && rule["protocol"] != nil {
		rule["port_range_min"] = nil
		rule["port_range_max"] = nil
	}
	ipv6Protocols := map[string]string{"icmp": "ipv6-icmp", "icmpv6": "ipv6-icmp", "1": "58"}
	if protocol, ok := ipv6Protocols[rule.Text("protocol")]; ok && rule["ethertype"] == "IPv6" {
		rule["protocol"] = protocol
	}
	if address, err := netip.ParseAddr(rule.Text("remote_ip_prefix")); err == nil {
		rule["remote_ip_prefix"] = netip.PrefixFrom(address, address.BitLen()).String()
	} else if block, err := netip.ParsePrefix(rule.Text("remote_ip_prefix")); err == nil {
		rule["remote_ip_prefix"] = block.String()
	}
}

func (c *Cloud) createRule(given Object) Object {
	respell(given)
	keys := []string{"direction", "ethertype", "protocol", "port_range_min", "port_range_max", "remote_ip_prefix", "remote_group_id"}
	group := c.need("security_groups", given.Text("security_group_id"))
	for _, other := range c.where("security_group_rules", "security_group_id", group.id()) {
		if !slices.ContainsFunc(keys, func(key string) bool { return other.Text(key) != given.Text(key) }) {
			refuse(http.StatusConflict, "Security group rule already exists. Rule id is %s.", other.id())
		}
	}
	if given["port_range_min"] != nil && given["protocol"] == nil {
		refuse(http.StatusBadRequest, "Must also specify protocol if port range is given.")
	}
	return c.add("security_group_rules", given)
}
