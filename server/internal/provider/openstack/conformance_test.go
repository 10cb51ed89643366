package openstack_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/openstackmock"
	"github.com/belay-run/belay/integration/services"
	"github.com/belay-run/belay/server/internal/provider/openstack"
	"github.com/belay-run/belay/server/internal/provider/providertest"
)

func TestMain(m *testing.M) { os.Exit(services.Run(m)) }

type properties = providertest.Properties

// world is a stack on a mock of its own.
type world struct {
	providertest.Stack
	openstackmock.Remote
	t *testing.T
}

func newWorld(t *testing.T) world {
	cloud := services.OpenStack(t)
	return world{providertest.NewStack(t, openstack.New(), openstackmock.Settings(cloud.URL)), cloud, t}
}

func (w world) id(typeName string, given properties) string { return w.Create(w.t, typeName, given).ID }

func (w world) network() string { return w.id("OS::Neutron::Net", nil) }
func (w world) volume() string  { return w.id("OS::Cinder::Volume", properties{"size": 1}) }
func (w world) port() string    { return w.id("OS::Neutron::Port", properties{"network": "private"}) }
func (w world) address() string {
	return w.id("OS::Neutron::FloatingIP", properties{"floating_network": "public"})
}

func (w world) server() string {
	return w.id("OS::Nova::Server", properties{"image": "cirros", "flavor": "m1.tiny"})
}

func (w world) balancer() string {
	return w.id("OS::Octavia::LoadBalancer", properties{"vip_subnet": "private-subnet"})
}

func (w world) pool() string {
	return w.id("OS::Octavia::Pool", properties{"loadbalancer": w.balancer(), "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"})
}

func list(items ...any) []any { return items }

var classicBalancer = properties{
	"Listeners":   list(properties{"LoadBalancerPort": "80", "InstancePort": "8080", "Protocol": "HTTP"}),
	"HealthCheck": properties{"Target": "HTTP:8080/up", "Interval": "30", "Timeout": "5", "HealthyThreshold": "3", "UnhealthyThreshold": "5"},
}

// cases give each type's properties, and those of them that then change in place.
//
//nolint:unparam // nothing of some types changes in place
var cases = map[string]func(w world) (given, changed properties){
	"OS::Neutron::Net": func(world) (_, _ properties) {
		return properties{"name": "a", "tags": list("blue")}, properties{"name": "b", "tags": list("green"), "admin_state_up": false}
	},
	"OS::Neutron::Subnet": func(w world) (_, _ properties) {
		return properties{"network": w.network(), "cidr": "10.0.0.0/24"}, properties{"dns_nameservers": list("10.0.0.9"), "enable_dhcp": false}
	},
	"OS::Neutron::Port": func(w world) (_, _ properties) {
		return properties{"network": "private", "fixed_ips": list(properties{"subnet": "private-subnet", "ip_address": "10.99.0.7"})},
			properties{"security_groups": list(w.id("OS::Neutron::SecurityGroup", nil)), "fixed_ips": list(properties{"ip_address": "10.99.0.8"})}
	},
	"OS::Neutron::Router": func(world) (_, _ properties) {
		return properties{"name": "a"}, properties{"name": "b", "external_gateway_info": properties{"network": "public"}}
	},
	"OS::Neutron::RouterInterface": func(w world) (_, _ properties) {
		return properties{"router": "edge", "subnet": w.id("OS::Neutron::Subnet", properties{"network": w.network(), "cidr": "10.0.0.0/24"})}, nil
	},
	"OS::Neutron::SecurityGroup": func(world) (_, _ properties) {
		return properties{"description": "web", "rules": list(properties{"protocol": "icmp"}, properties{"remote_mode": "remote_group_id"})},
			properties{"description": "db", "rules": list(properties{"protocol": "tcp", "port_range_min": "22", "port_range_max": 22}, properties{"direction": "egress", "protocol": "udp"})}
	},
	"OS::Neutron::FloatingIP": func(w world) (_, _ properties) {
		return properties{"floating_network": "public", "port_id": w.port()}, properties{"port_id": w.port()}
	},
	"OS::Neutron::FloatingIPAssociation": func(w world) (_, _ properties) {
		return properties{"floatingip_id": w.address(), "port_id": w.port()}, nil
	},
	"OS::Nova::KeyPair": func(world) (_, _ properties) {
		return properties{"name": "mine", "public_key": "ssh-ed25519 AAAA me"}, nil
	},
	"OS::Nova::Server": func(w world) (_, _ properties) {
		return properties{
			"name": "a.b", "image": "cirros", "flavor": "m1.tiny", "key_name": "default", "user_data": "#!/bin/sh", "metadata": properties{"role": "a"},
			"networks": list(properties{"port": w.port()}, properties{"subnet": "private-subnet"}),
		}, properties{"name": "c", "flavor": "m1.large", "metadata": properties{"tier": 2}}
	},
	"OS::Cinder::Volume": func(world) (_, _ properties) {
		return properties{"size": 1, "name": "a"}, properties{"name": "b", "description": "logs", "metadata": properties{"role": "a"}}
	},
	"OS::Cinder::VolumeAttachment": func(w world) (_, _ properties) {
		return properties{"volume_id": w.volume(), "instance_uuid": w.server(), "mountpoint": "/dev/vdb"}, nil
	},
	"OS::Octavia::LoadBalancer": func(world) (_, _ properties) {
		return properties{"vip_subnet": "private-subnet", "name": "a"}, properties{"name": "b"}
	},
	"OS::Octavia::Listener": func(w world) (_, _ properties) {
		return properties{"loadbalancer": w.balancer(), "protocol": "HTTP", "protocol_port": "80"}, properties{"connection_limit": 5}
	},
	"OS::Octavia::Pool": func(w world) (_, _ properties) {
		return properties{"loadbalancer": w.balancer(), "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}, properties{"lb_algorithm": "SOURCE_IP"}
	},
	"OS::Octavia::PoolMember": func(w world) (_, _ properties) {
		return properties{"pool": w.pool(), "address": "10.99.0.9", "protocol_port": 80}, properties{"weight": 5}
	},
	"OS::Octavia::HealthMonitor": func(w world) (_, _ properties) {
		return properties{"pool": w.pool(), "type": "TCP", "delay": 5, "timeout": 5, "max_retries": 3}, properties{"delay": 9}
	},
	"Heat::EC2::Instance": func(w world) (_, _ properties) {
		return properties{
			"ImageId": "cirros", "InstanceType": "m1.tiny", "SubnetId": "private-subnet", "NovaSchedulerHints": list(properties{"Key": "a", "Value": "b"}),
			"Volumes": list(properties{"VolumeId": w.volume(), "Device": "/dev/vdc"}),
		}, properties{"InstanceType": "m1.small", "Tags": list(properties{"Key": "role", "Value": "web"})}
	},
	"Heat::EC2::SecurityGroup": func(world) (_, _ properties) {
		return properties{"GroupDescription": "web", "SecurityGroupIngress": list(properties{"IpProtocol": "icmp", "FromPort": "-1", "ToPort": "-1"})},
			properties{"SecurityGroupIngress": list(properties{"SourceSecurityGroupName": "default"})}
	},
	"Heat::EC2::EIP": func(w world) (_, _ properties) {
		return properties{"InstanceId": w.server()}, properties{"InstanceId": w.server()}
	},
	"Heat::EC2::EIPAssociation": func(w world) (_, _ properties) {
		return properties{"AllocationId": w.address(), "InstanceId": w.server()}, nil
	},
	"Heat::EC2::Volume": func(world) (_, _ properties) { return properties{"Size": "1", "AvailabilityZone": "nova"}, nil },
	"Heat::EC2::VolumeAttachment": func(w world) (_, _ properties) {
		return properties{"VolumeId": w.volume(), "InstanceId": w.server(), "Device": "/dev/vdc"}, nil
	},
	"Heat::ElasticLoadBalancing::LoadBalancer": func(world) (_, _ properties) { return classicBalancer, nil },
	"Heat::ElasticLoadBalancing::Member": func(w world) (_, _ properties) {
		return properties{"LoadBalancerName": w.id("Heat::ElasticLoadBalancing::LoadBalancer", classicBalancer), "InstanceId": w.server()}, nil
	},
}

// contents leaves out the IDs and order of rules, which an undone change does not restore.
func (w world) contents(testing.TB) any {
	contents := w.Contents()
	for _, rule := range contents["security_group_rules"] {
		delete(rule, "id")
	}
	slices.SortFunc(contents["security_group_rules"], func(a, b openstackmock.Object) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return contents
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, declare := range openstack.New().Types() {
		declared := declare()
		t.Run(declared.Name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			given, changed := cases[declared.Name](w)
			c := providertest.Case{Type: declared.Name, Properties: given, Contents: w.contents}
			if changed != nil {
				c.Updated = maps.Clone(given)
				maps.Copy(c.Updated, changed)
			}
			providertest.Conform(t, w.Stack, c)
		})
	}
}
