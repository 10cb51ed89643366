package harness

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/openstackmock"
	"github.com/belay-run/belay/integration/services"
)

// MockCloud is a mock OpenStack that servers know as the target "cloud".
type MockCloud struct {
	openstackmock.Remote
	T *testing.T
}

// StartMockCloud makes an empty cloud, and registers it with the server.
func StartMockCloud(s *Server) MockCloud {
	cloud := services.OpenStack(s.T)
	s.AddTarget("cloud", "openstack", openstackmock.Settings(cloud.URL))
	return MockCloud{cloud, s.T}
}

// WantEmpty ends the test if the cloud still holds an object.
func (c MockCloud) WantEmpty() {
	c.T.Helper()
	if left := c.Contents(); len(left) > 0 {
		c.T.Fatalf("the cloud still has %v:\n%v", slices.Sorted(maps.Keys(left)), left)
	}
}

// novaSite leaves unsaid that its port needs the subnet, and its address the router's interface.
const novaSite = `
heat_template_version: wallaby
parameters:
  image: {type: string, constraints: [custom_constraint: glance.image]}
  name: {type: string, default: site}
resources:
  address: {type: OS::Neutron::FloatingIP, properties: {floating_network: public, port_id: {get_resource: port}}}
  port: {type: OS::Neutron::Port, properties: {network: {get_resource: net}, security_groups: [get_resource: group]}}
  net: {type: Site::Network, properties: {name: {get_param: name}}}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.0.0.0/24}}
  router: {type: OS::Neutron::Router, properties: {external_gateway_info: {network: public}}}
  interface: {type: OS::Neutron::RouterInterface, properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}}
  group: {type: OS::Neutron::SecurityGroup, properties: {rules: [{protocol: tcp, port_range_min: 22, port_range_max: 22}]}}
  key: {type: OS::Nova::KeyPair, properties: {name: site, public_key: ssh-ed25519 AAAA}}
  script: {type: OS::Heat::SoftwareConfig, properties: {config: "#!/bin/sh\necho hello"}}
  packages: {type: OS::Heat::CloudConfig, properties: {cloud_config: {packages: [nginx]}}}
  boot: {type: OS::Heat::MultipartMime, properties: {parts: [config: {get_resource: script}, config: {get_resource: packages}]}}
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: m1.small
      key_name: {get_resource: key}
      networks: [port: {get_resource: port}]
      user_data_format: RAW
      user_data: {get_resource: boot}
  disk: {type: OS::Cinder::Volume, properties: {size: 1}}
  mount: {type: OS::Cinder::VolumeAttachment, properties: {volume_id: {get_resource: disk}, instance_uuid: {get_resource: server}}}
outputs:
  address: {value: {get_attr: [server, networks, {get_param: name}, 0]}}
  project: {value: {get_param: OS::project_id}}
`

// MockSiteFlags returns the flags that deploy a server and its network on a [MockCloud], with
// an environment from a folder beside its own.
func MockSiteFlags(t *testing.T) []string {
	file := Write(t, "templates/site.yaml", novaSite, "env/prod.yaml",
		"parameters: {image: cirros}\nresource_registry: {Site::Network: OS::Neutron::Net}")
	return []string{"--target", "cloud", "-f", file, "-e", strings.Replace(file, "templates/site", "env/prod", 1)}
}
