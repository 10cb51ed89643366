package openstack

import (
	"context"
	"net/http"
	"regexp"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var octaviaFields = with(adminState, map[string]field{
	"name":        mutable("name", provider.String),
	"description": mutable("description", provider.String),
})

var loadBalancer = resource{
	name: "OS::Octavia::LoadBalancer", at: balancers, survivesRestart: true,
	fields: with(octaviaFields, map[string]field{
		"vip_subnet":        fixed("vip_subnet_id", provider.String).naming(subnets).required(),
		"vip_address":       fixed("vip_address", provider.String),
		"provider":          fixed("provider", provider.String),
		"availability_zone": fixed("availability_zone", provider.String),
	}),
	lacks:  []string{"flavor", "tenant_id"},
	copied: []string{"flavor_id", "pools", "show", "vip_address", "vip_port_id", "vip_subnet_id"},
}

var listener = resource{
	name: "OS::Octavia::Listener", at: listeners,
	fields: with(octaviaFields, map[string]field{
		"loadbalancer":              fixed("loadbalancer_id", provider.String).naming(balancers).required(),
		"protocol":                  fixed("protocol", provider.String).required(),
		"protocol_port":             fixed("protocol_port", provider.Integer).required(),
		"default_pool":              mutable("default_pool_id", provider.String).naming(pools),
		"connection_limit":          mutable("connection_limit", provider.Integer).or(-1),
		"default_tls_container_ref": mutable("default_tls_container_ref", provider.String),
		"sni_container_refs":        mutable("sni_container_refs", provider.StringList),
		"allowed_cidrs":             mutable("allowed_cidrs", provider.StringList),
	}),
	lacks: []string{"tenant_id"},
	check: func(properties value.Value) []provider.Problem {
		return provider.CheckRange(properties, "protocol_port", 1, 65535)
	},
	copied: []string{"default_pool_id", "loadbalancers", "show"},
}

var pool = resource{
	name: "OS::Octavia::Pool", at: pools,
	fields: with(octaviaFields, map[string]field{
		"listener":            fixed("listener_id", provider.String).naming(listeners),
		"loadbalancer":        fixed("loadbalancer_id", provider.String).naming(balancers),
		"protocol":            fixed("protocol", provider.String).required(),
		"lb_algorithm":        mutable("lb_algorithm", provider.String).required(),
		"session_persistence": mutable("session_persistence", provider.Map),
	}),
	lacks: []string{"tls_enabled"},
	check: func(properties value.Value) []provider.Problem {
		if first(properties, "listener", "loadbalancer").IsNull() {
			return []provider.Problem{provider.Problemf("", "it needs a listener or a loadbalancer.")}
		}
		return nil
	},
	copied: []string{"healthmonitor_id", "listeners", "members", "show"},
}

var poolMember = resource{
	name: "OS::Octavia::PoolMember", at: members, dataless: true,
	fields: with(adminState, map[string]field{
		"pool":            fixed("", provider.String).required(),
		"address":         fixed("address", provider.String).required(),
		"protocol_port":   fixed("protocol_port", provider.Integer).required(),
		"subnet":          fixed("subnet_id", provider.String).naming(subnets),
		"weight":          mutable("weight", provider.Integer).or(1),
		"monitor_address": mutable("monitor_address", provider.String),
		"monitor_port":    mutable("monitor_port", provider.Integer),
		"tags":            tagsField,
	}),
	check: func(properties value.Value) []provider.Problem {
		return provider.CheckRange(properties, "protocol_port", 1, 65535)
	},
	copied: []string{"show"},
	parent: func(ctx context.Context, c *connection, properties value.Value) (string, error) {
		found, err := c.resolve(ctx, pools, properties.Get("pool").Text())
		return found.Get("id").Text(), err
	},
}

var healthMonitor = resource{
	name: "OS::Octavia::HealthMonitor", at: healthMonitors,
	fields: with(adminState, map[string]field{
		"pool":           fixed("pool_id", provider.String).naming(pools).required(),
		"type":           fixed("type", provider.String).required(),
		"delay":          mutable("delay", provider.Integer).required(),
		"timeout":        mutable("timeout", provider.Integer).required(),
		"max_retries":    mutable("max_retries", provider.Integer).required(),
		"expected_codes": mutable("expected_codes", provider.String),
		"http_method":    mutable("http_method", provider.String),
		"url_path":       mutable("url_path", provider.String),
	}),
	lacks:  []string{"tenant_id"},
	copied: []string{"pools", "show"},
}

// portLabel is a label on an AWS-named balancer. It holds the port that the balancer's members serve on.
const portLabel = "belay-instance-port"

var healthTarget = regexp.MustCompile(`^(HTTP|HTTPS|TCP):(\d+)(/.*)?$`)

// awsBalancer is a balancer with its listener, pool and monitor, made in one call
// and deleted in one.
var awsBalancer = resource{
	name: "Heat::ElasticLoadBalancing::LoadBalancer", at: balancers, alias: true, survivesRestart: true,
	fields: map[string]field{
		"Listeners":         fixed("", provider.List).required(),
		"HealthCheck":       fixed("", provider.Map),
		"Subnets":           fixed("", provider.StringList),
		"AvailabilityZones": mutable("", provider.StringList), // ignored: an Octavia balancer reaches every zone
	},
	lacks:    []string{"AppCookieStickinessPolicy", "Instances", "LBCookieStickinessPolicy", "SecurityGroups"},
	check:    checkAWSBalancer,
	computed: []string{"DNSName"},
	build:    buildAWSBalancer,
	describe: func(_ context.Context, _ *connection, document value.Value, outputs *provider.Outputs) error {
		outputs.Attributes["DNSName"] = document.Get("vip_address")
		return nil
	},
	remove: func(ctx context.Context, c *connection, object provider.Object, document value.Value) error {
		if document.Get("listeners").Len() > 1 || document.Get("pools").Len() > 1 {
			return provider.Permanent.Errorf("a listener or a pool has been added to it, and would be deleted with it. Delete that first")
		}
		_, err := c.call(ctx, octavia, http.MethodDelete, balancers.pathOf(object.ID)+"?cascade=true", value.Null())
		return err
	},
}

func checkAWSBalancer(properties value.Value) []provider.Problem {
	given := properties.Get("Listeners")
	check := properties.Get("HealthCheck")
	problems := provider.CheckEntries(properties, "Listeners", []string{"LoadBalancerPort", "InstancePort", "Protocol"})
	if given.Len() != 1 && !given.IsUnknown() || properties.Get("Subnets").Len() > 1 {
		problems = append(problems, provider.Problemf("Listeners",
			"it takes one listener and at most one subnet. For more, use the OS::Octavia types."))
	}
	if check.IsNull() || !check.Known() || !given.Known() {
		return problems
	}
	target := healthTarget.FindStringSubmatch(check.Get("Target").Text())
	if target == nil || target[2] != head(given).Get("InstancePort").Text() {
		problems = append(problems, provider.Problemf("HealthCheck",
			"its Target must be such as HTTP:80/ or TCP:80, with the listener's InstancePort."))
	}
	return append(problems, provider.CheckEntries(wrap("HealthCheck", value.List(check)), "HealthCheck",
		[]string{"Target", "Interval", "Timeout", "HealthyThreshold", "UnhealthyThreshold"})...)
}

func buildAWSBalancer(ctx context.Context, c *connection, object provider.Object, body fields) (err error) {
	if given := head(object.Properties.Get("Subnets")); given.IsNull() {
		body["vip_network_id"], err = c.onlyNetwork(ctx, false)
	} else {
		body["vip_subnet_id"], err = idOf(subnets)(ctx, c, given)
	}
	if err != nil {
		return err
	}
	given := head(object.Properties.Get("Listeners"))
	check := object.Properties.Get("HealthCheck")
	front, err := c.convert(ctx, map[string]field{
		"Protocol":         fixed("protocol", provider.String),
		"LoadBalancerPort": fixed("protocol_port", provider.Integer),
	}, given)
	if err != nil {
		return err
	}
	back := fields{"name": body["name"], "protocol": front["protocol"], "lb_algorithm": value.String("ROUND_ROBIN")}
	if target := healthTarget.FindStringSubmatch(check.Get("Target").Text()); target != nil {
		monitor, err := c.convert(ctx, map[string]field{
			"Interval": fixed("delay", provider.Integer), "Timeout": fixed("timeout", provider.Integer),
			"HealthyThreshold": fixed("max_retries", provider.Integer), "UnhealthyThreshold": fixed("max_retries_down", provider.Integer),
		}, check)
		if err != nil {
			return err
		}
		monitor["type"] = value.String(target[1])
		if target[3] != "" {
			monitor["url_path"] = value.String(target[3])
		}
		back["healthmonitor"] = value.Map(monitor)
	}
	front["default_pool"] = value.Map(back)
	body["listeners"] = value.List(value.Map(front))
	instancePort := balancers.label(portLabel, given.Get("InstancePort").Text())
	_, body["tags"] = balancers.field(append(balancers.labelsOf(value.Map(body)), instancePort))
	return nil
}

// awsMember is an instance's membership of an awsBalancer. A scaling group makes one for each of its members.
var awsMember = resource{
	name: "Heat::ElasticLoadBalancing::Member", at: members, dataless: true, alias: true,
	fields: map[string]field{
		"LoadBalancerName": fixed("", provider.String).required(),
		"InstanceId":       fixed("", provider.String).required(),
	},
	parent: func(ctx context.Context, c *connection, properties value.Value) (string, error) {
		found, err := c.resolve(ctx, balancers, properties.Get("LoadBalancerName").Text())
		if err == nil && (found.Get("pools").Len() != 1 || balancers.labelled(found, portLabel) == "") {
			err = provider.Permanent.Errorf("%s is no AWS::ElasticLoadBalancing::LoadBalancer. Refer to one", found.Get("id"))
		}
		return head(found.Get("pools")).Get("id").Text(), err
	},
	build: func(ctx context.Context, c *connection, object provider.Object, body fields) error {
		found, err := c.resolve(ctx, balancers, object.Properties.Get("LoadBalancerName").Text())
		if err != nil {
			return err
		}
		instance, err := c.resolve(ctx, servers, object.Properties.Get("InstanceId").Text())
		body["address"] = firstAddress(instance)
		body["protocol_port"], _ = provider.Integer.Convert(value.String(balancers.labelled(found, portLabel)))
		return err
	},
}
