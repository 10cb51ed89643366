package integration

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/openstackmock"
	"github.com/belay-run/belay/integration/services"
)

const (
	createServer = "POST /compute/v2.1/servers"
	deleteServer = "DELETE /compute/v2.1/servers/{id}"
)

// mockCloud is a mock OpenStack that servers know as the target "cloud".
type mockCloud struct {
	openstackmock.Remote
	t *testing.T
}

func startMockCloud(s *server) mockCloud {
	cloud := services.OpenStack(s.t)
	s.addTarget("cloud", "openstack", openstackmock.Settings(cloud.URL))
	return mockCloud{cloud, s.t}
}

// values returns one field of each object of a kind, sorted.
func (c mockCloud) values(kind, key string) (texts []string) {
	for _, object := range c.Contents()[kind] {
		texts = append(texts, object.Text(key))
	}
	slices.Sort(texts)
	return texts
}

func (c mockCloud) servers() []string { return c.values("servers", "id") }

func (c mockCloud) awaitServers(n int) {
	c.t.Helper()
	eventually(c.t, "the number of servers to be right", func() bool { return len(c.servers()) == n })
}

func (c mockCloud) wantEmpty() {
	c.t.Helper()
	if left := c.Contents(); len(left) > 0 {
		c.t.Fatalf("the cloud still has %v:\n%v", slices.Sorted(maps.Keys(left)), left)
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

// siteFlags deploy it with an environment from a folder beside its own.
func siteFlags(t *testing.T) []string {
	file := write(t, "templates/site.yaml", novaSite, "env/prod.yaml", "parameters: {image: cirros}\nresource_registry: {Site::Network: OS::Neutron::Net}")
	return []string{"--target", "cloud", "-f", file, "-e", strings.Replace(file, "templates/site", "env/prod", 1)}
}

func TestOpenStackSiteLivesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	cloud := startMockCloud(s)
	up := append([]string{"stack", "up", "site", "--yes"}, siteFlags(t)...)
	wantText(t, s.exits(2, append(up, "-p", "image=nonesuch")...).stderr, `there is no glance.image "nonesuch"`)

	for _, route := range []string{createServer, "POST /network/v2.0/networks", "POST /volume/v3/" + openstackmock.Project + "/volumes"} {
		cloud.LoseReply(route)
	}
	s.ok(up...)
	if made := cloud.Contents(); len(made["servers"]) != 1 || len(made["networks"]) != 1 || len(made["volumes"]) != 1 {
		t.Fatalf("lost replies made duplicates: %v", made)
	}
	if outputs := s.outputs("site"); outputs["address"] != "10.0.0.2" || outputs["project"] != openstackmock.Project {
		t.Errorf("outputs = %v", outputs)
	}
	wantText(t, cloud.values("servers", "user_data")[0], "multipart/mixed", "echo hello", "#cloud-config", "nginx")
	if shown := s.resources("site")["net"].GetType(); shown != "Site::Network" {
		t.Errorf("the network's type is shown as %s", shown)
	}
	if plan := get(s, &belayv1.Plan{}, "stack", "plan", "site"); !plan.GetNoChanges() {
		t.Errorf("a second plan has changes: %v", plan.GetChanges())
	}

	// The port is in use until the server is really gone, so nothing may go before it.
	cloud.ExpireTokens()
	cloud.Hold("delete", true)
	op := s.begin("stack", "destroy", "site")
	eventually(t, "the server's deletion to start", func() bool { return cloud.Requests(deleteServer) > 0 })
	if status := s.resources("site")["server"].GetStatus(); status != belayv1.Resource_DELETE_IN_PROGRESS {
		t.Errorf("the server is %s while Nova still has it", status)
	}
	cloud.Hold("delete", false)
	s.await(op, belayv1.Operation_SUCCEEDED)
	cloud.wantEmpty()
}

func TestOpenStackCreateThatOutlastsItsReplyIsNotRepeated(t *testing.T) {
	t.Parallel()
	s := start(t)
	cloud := startMockCloud(s)
	routes := []string{createServer, "POST /compute/v2.1/os-keypairs", "POST /network/v2.0/routers", "POST /volume/v3/" + openstackmock.Project + "/volumes"}
	for _, route := range routes {
		cloud.ServeLate(route)
	}
	s.ok(append([]string{"stack", "up", "site", "--yes"}, siteFlags(t)...)...)
	for _, route := range routes {
		if sent := cloud.Requests(route); sent != 1 {
			t.Errorf("%s was sent %d times", route, sent)
		}
	}
	s.ok("stack", "destroy", "site", "--yes")
	cloud.wantEmpty()
}

func TestOpenStackCreateFailsAndRollsBack(t *testing.T) {
	t.Parallel()
	s := start(t)
	cloud := startMockCloud(s)
	up := append([]string{"stack", "up", "site", "--yes"}, siteFlags(t)...)
	wantText(t, s.exits(1, append(up, "-p", "image=broken")...).stderr, "No valid host was found")
	cloud.wantEmpty()

	cloud.Hold("build", true)
	op := s.begin(append(up, "-p", "image=cirros")...)
	cloud.awaitServers(1)
	s.ok("stack", "destroy", "site", "--yes")
	s.await(op, belayv1.Operation_CANCELLED)
	cloud.wantEmpty()

	cloud.SetQuota("volumes", 0)
	wantText(t, s.exits(1, up...).stderr, "disk", "Quota exceeded")
	cloud.wantEmpty()
}

func TestExternalResourceIsOnlyRead(t *testing.T) {
	t.Parallel()
	s := start(t)
	cloud := startMockCloud(s)
	owned := "heat_template_version: wallaby\nresources:\n  net: {type: OS::Neutron::Net, properties: {name: theirs}}"
	s.ok("stack", "up", "owner", "--yes", "--target", "cloud", "-f", template(t, owned))
	before := cloud.values("networks", "tags")
	external := func(id string) string {
		return template(t, "heat_template_version: wallaby\nresources:\n  net: {type: OS::Neutron::Net, external_id: "+id+"}\noutputs: {name: {value: {get_attr: [net, name]}}}")
	}
	file := external(cloud.values("networks", "id")[0])

	s.ok("stack", "up", "guest", "--yes", "--target", "cloud", "-f", file)
	if name := s.outputs("guest")["name"]; name != "theirs" {
		t.Errorf("name = %v", name)
	}
	s.ok("stack", "destroy", "guest", "--yes")
	wantText(t, s.exits(2, "stack", "up", "owner", "--yes", "-f", file).stderr, "would delete it")
	wantText(t, s.exits(1, "stack", "up", "guest", "--yes", "--target", "cloud", "-f", external("nonesuch")).stderr, "the target has no object")
	if after := cloud.values("networks", "tags"); len(before) != 1 || !slices.Equal(before, after) {
		t.Errorf("the network's tags were %q, and are %q", before, after)
	}
}

func TestOpenStackDriftRecoverAndReap(t *testing.T) {
	t.Parallel()
	first := start(t)
	cloud := startMockCloud(first)
	flags := siteFlags(t)
	first.ok(append([]string{"stack", "up", "site", "--yes"}, flags...)...)
	first.deployFarm()
	first.ok("stack", "signal", "farm", "grow", "--yes")
	first.ok("stack", "drift", "site")
	cloud.Edit("networks", first.resources("site")["net"].GetPhysicalId(), openstackmock.Object{"name": "renamed"})
	wantText(t, first.try("stack", "drift", "site").String(), "net", "renamed")
	first.ok("stack", "drift", "site", "--repair", "--yes")
	if names := cloud.values("networks", "name"); !slices.Equal(names, []string{"site"}) {
		t.Errorf("after the repair the networks are %v", names)
	}
	first.kill()

	// successor has lost the database, and returns how to name each stack that it finds.
	successor := func() (*server, map[string][]string) {
		s, lost := start(t), map[string][]string{}
		s.addTarget("cloud", "openstack", openstackmock.Settings(cloud.URL))
		for _, stack := range get(s, &belayv1.ListOrphansResponse{}, "admin", "orphans", "--target", "cloud").GetStacks() {
			lost[stack.GetStackName()] = []string{"--stack-id", stack.GetStackId(), "--from-installation", stack.GetInstallation(), "--yes"}
		}
		return s, lost
	}
	second, lost := successor()
	before := cloud.Contents()
	second.ok(slices.Concat([]string{"stack", "recover", "site"}, flags, lost["site"])...)
	second.ok(append([]string{"stack", "recover", "farm", "--target", "cloud", "-f", write(t, "farm.yaml", farm, "member.yaml", farmMember)}, lost["farm"]...)...)
	if diff := cmp.Diff(before, cloud.Contents()); diff != "" {
		t.Errorf("recovering changed the cloud:\n%s", diff)
	}
	if plan := get(second, &belayv1.Plan{}, "stack", "plan", "site"); len(plan.GetChanges()) > 0 {
		t.Errorf("the plan after recovery has changes: %v", plan.GetChanges())
	}
	second.wantFarm(cloud, 3)
	second.kill()

	third, lost := successor()
	for _, name := range []string{"site", "farm"} {
		third.ok(append([]string{"admin", "reap", "--target", "cloud", "--delete-unmarked"}, lost[name]...)...)
	}
	cloud.wantEmpty()
}
