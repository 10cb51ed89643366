package openstack

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// neutronFields are those that most of Neutron's types have.
var neutronFields = map[string]field{
	"name": mutable("name", provider.String), "tags": tagsField, "value_specs": fixed("", provider.Map),
}

var adminState = map[string]field{"admin_state_up": mutable("admin_state_up", provider.Bool).or(true)}

var network = resource{
	name: "OS::Neutron::Net", at: networks,
	fields: with(neutronFields, adminState, map[string]field{
		"shared":                mutable("shared", provider.Bool).or(false),
		"port_security_enabled": mutable("port_security_enabled", provider.Bool).resetTo(true),
		"dns_domain":            mutable("dns_domain", provider.String).resetTo(""),
	}),
	lacks:  []string{"availability_zone_hints", "dhcp_agent_ids", "qos_policy", "tenant_id"},
	copied: []string{"admin_state_up", "mtu", "name", "port_security_enabled", "show", "status", "subnets", "tenant_id"},
}

var subnet = resource{
	name: "OS::Neutron::Subnet", at: subnets,
	fields: with(neutronFields, map[string]field{
		"network":           fixed("network_id", provider.String).naming(networks),
		"network_id":        fixed("network_id", provider.String).naming(networks),
		"cidr":              fixed("cidr", provider.String).required(),
		"ip_version":        fixed("ip_version", provider.Integer).or(4),
		"gateway_ip":        fixed("gateway_ip", provider.String),
		"allocation_pools":  mutable("allocation_pools", provider.List),
		"ipv6_address_mode": fixed("ipv6_address_mode", provider.String),
		"ipv6_ra_mode":      fixed("ipv6_ra_mode", provider.String),
		"dns_nameservers":   mutable("dns_nameservers", provider.StringList),
		"enable_dhcp":       mutable("enable_dhcp", provider.Bool).or(true),
		"host_routes":       mutable("host_routes", provider.List),
	}),
	either: [][]string{{"network", "network_id"}},
	lacks:  []string{"prefixlen", "segment", "subnetpool", "tenant_id"},
	alters: []string{"OS::Neutron::Net"}, replaces: whenRemoved("allocation_pools"),
	copied: []string{
		"allocation_pools", "cidr", "dns_nameservers", "enable_dhcp", "gateway_ip", "host_routes",
		"ip_version", "name", "network_id", "show", "tenant_id",
	},
	build: func(_ context.Context, _ *connection, _ provider.Object, body fields) error {
		if gateway, given := body["gateway_ip"]; given && gateway.Text() == "" {
			body["gateway_ip"] = value.Null() // no gateway at all
		}
		return nil
	},
}

var fixedIPFields = map[string]field{
	"subnet":     fixed("subnet_id", provider.String).naming(subnets),
	"subnet_id":  fixed("subnet_id", provider.String).naming(subnets),
	"ip_address": fixed("ip_address", provider.String),
}

var port = resource{
	name: "OS::Neutron::Port", at: ports,
	fields: with(neutronFields, adminState, map[string]field{
		"network":               fixed("network_id", provider.String).naming(networks),
		"network_id":            fixed("network_id", provider.String).naming(networks),
		"fixed_ips":             mutable("fixed_ips", provider.List).through(eachOf(mapOf(fixedIPFields))),
		"mac_address":           fixed("mac_address", provider.String),
		"binding:vnic_type":     fixed("binding:vnic_type", provider.String),
		"device_id":             fixed("device_id", provider.String),
		"device_owner":          fixed("device_owner", provider.String),
		"dns_name":              mutable("dns_name", provider.String).resetTo(""),
		"security_groups":       mutable("security_groups", provider.StringList).naming(securityGroups).resetTo([]any{"default"}),
		"allowed_address_pairs": mutable("allowed_address_pairs", provider.List),
		"port_security_enabled": mutable("port_security_enabled", provider.Bool).resetTo(true),
	}),
	either:   [][]string{{"network", "network_id"}},
	lacks:    []string{"no_fixed_ips", "propagate_uplink_status", "qos_policy", "replacement_policy"},
	replaces: whenRemoved("fixed_ips"),
	computed: []string{"subnets"},
	describe: func(ctx context.Context, c *connection, document value.Value, outputs *provider.Outputs) error {
		var all []value.Value
		for _, address := range document.Get("fixed_ips").Items() {
			found, err := c.get(ctx, subnets, address.Get("subnet_id").Text())
			if err != nil && !provider.NotFound.Is(err) { // another project's subnet may be hidden
				return err
			}
			all = append(all, subnets.shown(found))
		}
		outputs.Attributes["subnets"] = value.List(all...)
		return nil
	},
	check: func(properties value.Value) []provider.Problem {
		return provider.CheckEntries(properties, "fixed_ips", nil, keysOf(fixedIPFields)...)
	},
	copied: []string{
		"admin_state_up", "allowed_address_pairs", "device_id", "device_owner", "dns_assignment", "fixed_ips",
		"mac_address", "name", "network_id",
		"port_security_enabled", "security_groups", "show", "status", "tenant_id",
	},
}

var router = resource{
	name: "OS::Neutron::Router", at: routers,
	fields: with(neutronFields, adminState, map[string]field{
		"external_gateway_info": mutable("external_gateway_info", provider.Map).through(mapOf(map[string]field{
			"network":            fixed("network_id", provider.String).naming(networks),
			"enable_snat":        fixed("enable_snat", provider.Bool),
			"external_fixed_ips": fixed("external_fixed_ips", provider.List).through(eachOf(mapOf(fixedIPFields))),
		})),
		"distributed": fixed("distributed", provider.Bool),
		"ha":          fixed("ha", provider.Bool),
	}),
	lacks:  []string{"availability_zone_hints", "l3_agent_id", "l3_agent_ids"},
	copied: []string{"admin_state_up", "external_gateway_info", "name", "show", "status", "tenant_id"},
}

// routerInterface makes the port that Neutron would make, at the subnet's gateway address, and then adds
// it to the router. Belay makes the port itself so that the port can carry a mark.
var routerInterface = resource{
	name: "OS::Neutron::RouterInterface", at: ports, alias: true,
	fields: map[string]field{
		"router": fixed("", provider.String), "router_id": fixed("", provider.String),
		"subnet": fixed("", provider.String), "subnet_id": fixed("", provider.String),
	},
	either: [][]string{{"router", "router_id"}, {"subnet", "subnet_id"}},
	lacks:  []string{"port", "port_id"},
	copied: []string{"show"},
	build: func(ctx context.Context, c *connection, object provider.Object, body fields) error {
		found, err := c.resolve(ctx, subnets, first(object.Properties, "subnet", "subnet_id").Text())
		if err != nil {
			return err
		}
		if found.Get("gateway_ip").IsNull() {
			return provider.Permanent.Errorf("its subnet has no gateway_ip for the router to take")
		}
		// On a network with a SLAAC or stateless DHCPv6 subnet, only a router's port may
		// choose its address in that subnet, or go without one.
		siblings, err := c.list(ctx, subnets, "", url.Values{"network_id": {found.Get("network_id").Text()}})
		if slices.ContainsFunc(siblings, hasAutomaticAddresses) {
			body["device_owner"] = value.String("network:router_interface")
		}
		body["network_id"] = found.Get("network_id")
		body["fixed_ips"] = value.List(value.Map(fields{"subnet_id": found.Get("id"), "ip_address": found.Get("gateway_ip")}))
		return err
	},
	complete: func(ctx context.Context, c *connection, object provider.Object, document value.Value) error {
		if document.Get("device_id").Text() != "" {
			return nil
		}
		found, err := c.resolve(ctx, routers, first(object.Properties, "router", "router_id").Text())
		if err == nil {
			path := routers.pathOf(found.Get("id").Text()) + "/add_router_interface"
			_, err = c.call(ctx, neutron, http.MethodPut, path, wrap("port_id", object.ID))
		}
		return err
	},
	remove: func(ctx context.Context, c *connection, object provider.Object, document value.Value) error {
		holder := document.Get("device_id").Text()
		if holder == "" {
			return c.delete(ctx, ports, object.ID)
		}
		_, err := c.call(ctx, neutron, http.MethodPut, routers.pathOf(holder)+"/remove_router_interface", wrap("port_id", object.ID))
		return err
	},
}

func hasAutomaticAddresses(subnet value.Value) bool {
	mode := first(subnet, "ipv6_address_mode", "ipv6_ra_mode").Text()
	return mode == "slaac" || mode == "dhcpv6-stateless"
}

var floatingIP = resource{
	name: "OS::Neutron::FloatingIP", at: floatingIPs,
	fields: map[string]field{
		"floating_network":    fixed("floating_network_id", provider.String).naming(networks),
		"floating_network_id": fixed("floating_network_id", provider.String).naming(networks),
		"floating_subnet":     fixed("subnet_id", provider.String).naming(subnets),
		"floating_ip_address": fixed("floating_ip_address", provider.String),
		"port_id":             mutable("port_id", provider.String).naming(ports),
		"fixed_ip_address":    mutable("fixed_ip_address", provider.String),
		"dns_domain":          fixed("dns_domain", provider.String),
		"dns_name":            fixed("dns_name", provider.String),
		"value_specs":         fixed("", provider.Map),
	},
	either:          [][]string{{"floating_network", "floating_network_id"}},
	survivesRestart: true, follows: true,
	copied: []string{"fixed_ip_address", "floating_ip_address", "floating_network_id", "port_id", "router_id", "show", "tenant_id"},
}

func portOfInstance(ctx context.Context, c *connection, given value.Value) (value.Value, error) {
	id, err := addressJoiner{}.peerOf(ctx, c, given.Text())
	return value.String(id), err
}

var awsAddress = resource{
	name: "Heat::EC2::EIP", at: floatingIPs, alias: true, survivesRestart: true, follows: true,
	fields: map[string]field{
		"Domain":     mutable("", provider.String),
		"InstanceId": mutable("port_id", provider.String).through(portOfInstance),
	},
	check: func(properties value.Value) []provider.Problem {
		return provider.CheckChoice(properties, "Domain", "vpc")
	},
	computed: []string{"AllocationId"},
	build: func(ctx context.Context, c *connection, _ provider.Object, body fields) (err error) {
		body["floating_network_id"], err = c.onlyNetwork(ctx, true)
		return err
	},
	describe: func(_ context.Context, _ *connection, document value.Value, outputs *provider.Outputs) error {
		outputs.Ref = document.Get("floating_ip_address")
		outputs.Attributes["AllocationId"] = document.Get("id")
		return nil
	},
}
