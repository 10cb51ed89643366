package openstackmock

import (
	"cmp"
	"net/http"
)

const provisioning = "provisioning_status"

const (
	listenerFields = "name description admin_state_up tags protocol! #protocol_port! #connection_limit default_pool_id allowed_cidrs"
	poolFields     = "name description admin_state_up tags protocol! lb_algorithm! session_persistence"
	monitorFields  = "name admin_state_up tags type! #delay! #timeout! #max_retries! #max_retries_down url_path http_method expected_codes"
)

// busy applies a change to an object in a load balancer. Until the change is
// done, the balancer and all in it refuse other changes.
func (c *Cloud) busy(object Object, status string, then func()) {
	balancer := c.need("loadbalancers", cmp.Or(object.Text("loadbalancer_id"), object.id()))
	itself := balancer.id() == object.id()
	switch state := balancer[provisioning]; {
	case state == "ACTIVE", state == "ERROR" && itself && status == "PENDING_DELETE":
	case state == "ERROR" && itself:
		refuse(http.StatusConflict, "Invalid state ERROR of loadbalancer resource %s", balancer.id())
	default:
		refuse(http.StatusConflict, "Load Balancer %s is immutable and cannot be updated.", balancer.id())
	}
	then()
	balancer[provisioning] = "PENDING_UPDATE"
	object[provisioning] = status
	c.later("provision", func() {
		balancer[provisioning] = "ACTIVE"
		object[provisioning] = "ACTIVE"
	})
}

func (c *Cloud) routeBalancers() {
	const base = "/load-balancer/v2.0/lbaas/"
	// child adds an object to the balancer that its parent is in.
	child := func(kind string, parent, given Object, check func()) Object {
		object := defaults(given, Object{
			"description":     "",
			"tags":            []any{},
			"loadbalancer_id": cmp.Or(parent.Text("loadbalancer_id"), parent.id()),
		})
		c.busy(object, "PENDING_CREATE", func() { check(); c.add(kind, object) })
		return object
	}
	for _, k := range []kind{
		{
			path:    "loadbalancers",
			one:     "loadbalancer",
			many:    "loadbalancers",
			create:  plain(c.createBalancer),
			updates: "name description admin_state_up tags",
			creates: "name description admin_state_up tags vip_subnet_id vip_network_id vip_address listeners",
			show: func(balancer Object) Object {
				balancer = c.withIDs(balancer, "listeners", "listeners", "loadbalancer_id", true)
				return c.withIDs(balancer, "pools", "pools", "loadbalancer_id", true)
			},
		},
		{
			path: "listeners", one: "listener", many: "listeners", creates: listenerFields + " loadbalancer_id!",
			updates: "name description admin_state_up tags #connection_limit default_pool_id allowed_cidrs",
			create: plain(func(given Object) Object {
				return child("listeners", c.need("loadbalancers", given.Text("loadbalancer_id")), given, func() {
					c.refuseTwin("listeners", given, "loadbalancer_id", "protocol_port")
				})
			}),
		},
		{
			path: "pools", one: "pool", many: "pools", creates: poolFields + " listener_id loadbalancer_id",
			updates: "name description admin_state_up tags lb_algorithm session_persistence",
			create: plain(func(given Object) Object {
				if given["listener_id"] == nil {
					return child("pools", c.need("loadbalancers", given.Text("loadbalancer_id")), given, func() {})
				}
				return child("pools", c.need("listeners", given.Text("listener_id")), given, func() {
					c.refuseTwin("pools", given, "listener_id")
				})
			}),
			show: func(pool Object) Object {
				pool = c.withIDs(pool, "members", "members", "pool_id", true)
				delete(pool, "healthmonitor_id")
				for _, monitor := range c.where("healthmonitors", "pool_id", pool.id()) {
					pool["healthmonitor_id"] = monitor.id()
				}
				return pool
			},
		},
		{
			path:    "pools/{pool}/members",
			one:     "member",
			many:    "members",
			updates: "name admin_state_up tags #weight monitor_address #monitor_port",
			creates: "name admin_state_up tags address! #protocol_port! subnet_id #weight monitor_address #monitor_port",
			create: func(r request, given Object) Object {
				given["pool_id"] = r.PathValue("pool")
				return child("members", c.need("pools", r.PathValue("pool")), given, func() {
					c.refuseTwin("members", given, "pool_id", "address", "protocol_port")
				})
			},
		},
		{
			path: "healthmonitors", one: "healthmonitor", many: "healthmonitors", creates: monitorFields + " pool_id!",
			updates: "name admin_state_up tags #delay #timeout #max_retries url_path http_method expected_codes",
			create: plain(func(given Object) Object {
				return child("healthmonitors", c.need("pools", given.Text("pool_id")), given, func() {
					c.refuseTwin("healthmonitors", given, "pool_id")
				})
			}),
		},
	} {
		k.path = base + k.path
		k.update = func(object, _ Object) { c.busy(object, "PENDING_UPDATE", func() {}) }
		k.remove = func(r request, object Object) {
			c.busy(object, "PENDING_DELETE", func() {
				inside := append(c.where("listeners", "loadbalancer_id", object.id()), c.where("pools", "loadbalancer_id", object.id())...)
				if len(inside) > 0 && r.URL.Query().Get("cascade") != "true" {
					refuse(http.StatusBadRequest, "Cannot delete Load Balancer %s with children", object.id())
				}
				c.later("provision", func() { c.dropWithChildren(r, k.many, object) })
			})
		}
		c.routeKind(k)
	}
}

func (c *Cloud) refuseTwin(kind string, given Object, keys ...string) {
	for _, other := range c.objects[kind] {
		same := true
		for _, key := range keys {
			same = same && other.Text(key) == given.Text(key)
		}
		if same {
			refuse(http.StatusConflict, "Another of the %s has the same %v.", kind, keys)
		}
	}
}

func (c *Cloud) dropWithChildren(r request, kind string, object Object) {
	for _, inner := range []string{"listeners", "pools", "members", "healthmonitors"} {
		for _, child := range append(c.where(inner, "loadbalancer_id", object.id()), c.where(inner, "pool_id", object.id())...) {
			c.drop(inner, child.id())
		}
	}
	if port := c.find("ports", object.Text("vip_port_id")); port != nil {
		c.removePort(r, port)
	}
	c.drop(kind, object.id())
}

// createBalancer also takes a whole tree of listeners, pools and monitors.
func (c *Cloud) createBalancer(given Object) Object {
	networkID := given.Text("vip_network_id")
	if networkID == "" {
		networkID = c.valid("subnets", given.Text("vip_subnet_id")).Text("network_id")
	}
	tree := given.children("listeners")
	delete(given, "listeners")
	port := c.createPort(Object{
		"network_id":   networkID,
		"device_owner": "Octavia",
		"fixed_ips":    []any{Object{"subnet_id": given["vip_subnet_id"], "ip_address": given["vip_address"]}},
	})
	balancer := c.add("loadbalancers", defaults(given, Object{
		"description":   "",
		provisioning:    "PENDING_CREATE",
		"vip_port_id":   port.id(),
		"vip_subnet_id": subnetOf(port),
		"vip_address":   port.children("fixed_ips")[0]["ip_address"],
	}))
	inside := func(kind string, allowed schema, fields Object) Object {
		return c.add(kind, defaults(allowed.check(fields), Object{"loadbalancer_id": balancer.id(), provisioning: "ACTIVE"}))
	}
	for _, listener := range tree {
		pool := inside("listeners", listenerFields+" default_pool!", listener).child("default_pool")
		made := inside("pools", poolFields+" healthmonitor", pool)
		if monitor := pool.child("healthmonitor"); monitor != nil {
			inside("healthmonitors", monitorFields, monitor)["pool_id"] = made.id()
		}
	}
	c.later("provision", func() { balancer[provisioning] = "ACTIVE" })
	return balancer
}
