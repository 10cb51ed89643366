package openstack

import (
	"slices"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/openstackmock"
)

func TestReplacedServerHandsOverItsPorts(t *testing.T) {
	t.Parallel()
	s, cloud := deployOnMock(t, harness.HOT(`
  front: {type: OS::Neutron::Port, properties: {network: private}}
  back: {type: OS::Neutron::Port, properties: {network: private}}
  address: {type: OS::Neutron::FloatingIP, properties: {floating_network: public, port_id: {get_resource: front}}}
  server:
    type: OS::Nova::Server
    properties: {image: {get_param: image}, flavor: m1.tiny, user_data: {get_param: script}, networks: [port: {get_resource: front}, port: {get_resource: back}]}
  trap: {type: OS::Heat::TestResource, depends_on: server, properties: {fail: {get_param: fail}}}
parameters: {image: {type: string, default: cirros}, script: {type: string, default: one}, fail: {type: boolean, default: false}}`))
	first, ports := servers(cloud)[0], values(cloud, "ports", "id")
	// holder returns the only server, once it is seen to have both ports.
	holder := func() string {
		t.Helper()
		servers, holders := servers(cloud), values(cloud, "ports", "device_id")
		if len(servers) != 1 || !slices.Equal(holders, []string{servers[0], servers[0]}) || !slices.Equal(values(cloud, "ports", "id"),
			ports) {
			t.Fatalf("there are the servers %v, and the ports are on %q", servers, holders)
		}
		return servers[0]
	}
	const detach = "DELETE /compute/v2.1/servers/{id}/os-interface/{port}"
	up := []string{"stack", "up", "s", "--yes", "-p", "script=two"}
	rollsBack := func(cause string, flags ...string) {
		t.Helper()
		detached := cloud.Requests(detach)
		harness.WantText(t, s.Exits(1, append(up, flags...)...).Stderr, cause)
		if slices.Contains(flags, "hold") {
			s.OK("stack", "rollback", "s", "--yes")
		}
		s.WantStatus("s", belayv1.Stack_UPDATE_ROLLBACK_COMPLETE)
		if holder() != first || cloud.Requests(detach) == detached {
			t.Fatalf("after %q the ports should have left %s and come back", cause, first)
		}
	}
	harness.WantText(t, s.OK("stack", "plan", "s", "-p", "script=two"), "takes the port")
	rollsBack("trap", "-p", "fail=true")
	rollsBack("No valid host", "-p", "image=broken", "--on-failure", "hold")
	cloud.SetQuota("servers", 1)
	rollsBack("Quota exceeded")
	cloud.SetQuota("servers", 2)

	cloud.Hold("unplug", true)
	detached := cloud.Requests(detach)
	op := s.Begin(up...)
	harness.Eventually(t, "a port to be coming off", func() bool { return cloud.Requests(detach) > detached })
	s.Kill()
	cloud.Hold("unplug", false)
	s.Restart()
	s.Await(op, belayv1.Operation_SUCCEEDED)
	second := holder()
	if second == first || !slices.Contains(ports, values(cloud, "floatingips", "port_id")[0]) {
		t.Errorf("the server is still %s, or its address has gone", first)
	}

	// Nova takes no port off a broken server.
	cloud.Edit("servers", second, openstackmock.Object{"status": "ERROR"})
	harness.WantText(t, s.Exits(1, "stack", "up", "s", "--yes", "-p", "script=three").Stderr, "--delete-first server")
	s.WantStatus("s", belayv1.Stack_UPDATE_ROLLBACK_COMPLETE)
	s.OK("stack", "up", "s", "--yes", "-p", "script=three", "--delete-first", "server")
	s.OK("stack", "destroy", "s", "--yes")
	cloud.WantEmpty()
}

func TestDestroyNamesTheWayPastABrokenServer(t *testing.T) {
	t.Parallel()
	s, cloud := deployOnMock(t, harness.HOT(`
  server: `+tiny("")+`
  disk: {type: OS::Cinder::Volume, properties: {size: 1}}
  mount: {type: OS::Cinder::VolumeAttachment, properties: {volume_id: {get_resource: disk}, instance_uuid: {get_resource: server}}}`))
	id := servers(cloud)[0]
	cloud.Edit("servers", id, openstackmock.Object{"status": "ERROR"})
	harness.WantText(t, s.Exits(1, "stack", "destroy", "s", "--yes").Stderr, "openstack server delete "+id, "--force")
	if tries := cloud.Requests("DELETE /compute/v2.1/servers/{id}/os-volume_attachments/{volume}"); tries != 1 {
		t.Errorf("the volume's detachment was tried %d times", tries)
	}
	harness.WantText(t, s.Exits(0, "stack", "destroy", "s", "--yes", "--force").String(), "1 object left in place")
	cloud.WantEmpty()
}

func TestServersBootFromVolumes(t *testing.T) {
	t.Parallel()
	s, cloud := deployOnMock(t, harness.HOT(`
  root: {type: OS::Cinder::Volume, properties: {size: 1, image: cirros}}
  server: {type: OS::Nova::Server, properties: {flavor: m1.tiny, user_data: {get_param: script}, block_device_mapping_v2: [volume_id: {get_resource: root}]}}
  restarter: {type: OS::Heat::HARestarter, properties: {InstanceId: {get_resource: server}}}
  old_root: {type: OS::Cinder::Volume, properties: {size: 1, image: cirros}}
  legacy: {type: OS::Nova::Server, properties: {flavor: m1.tiny, block_device_mapping: [{device_name: vda, volume_id: {get_resource: old_root}}]}}
  imaged: {type: OS::Nova::Server, properties: {flavor: m1.tiny, block_device_mapping_v2: [{image: cirros, volume_size: 2, delete_on_termination: true}]}}
parameters: {script: {type: string, default: one}}`))
	if images, volumes := values(cloud, "servers", "image"), values(cloud, "volumes", "status"); !slices.Equal(images,
		[]string{"", "", ""}) ||
		!slices.Equal(volumes, []string{"in-use", "in-use", "in-use"}) {
		t.Errorf("the servers have the images %q, and the volumes are %v", images, volumes)
	}
	s.OK("stack", "drift", "s")
	if _, replaced := react(s, "restarter", belayv1.Operation_SUCCEEDED); !slices.Equal(replaced, []string{"server"}) {
		t.Errorf("the restart replaced %v", replaced)
	}
	harness.WantText(t, s.Exits(2, "stack", "up", "s", "--yes", "-p", "script=two").Stderr, "both need the volume", "--delete-first server")
	s.OK("stack", "up", "s", "--yes", "-p", "script=two", "--delete-first", "server")
	s.OK("stack", "destroy", "s", "--yes")
	cloud.WantEmpty()

	harness.WantText(t, s.Exits(1, "stack", "up", "s", "--yes", "--target", "cloud", "-f", harness.Template(t, harness.HOT(`
  blank: {type: OS::Cinder::Volume, properties: {size: 1}}
  server: {type: OS::Nova::Server, properties: {flavor: m1.tiny, block_device_mapping_v2: [volume_id: {get_resource: blank}]}}`))).Stderr,
		"not bootable")
	cloud.WantEmpty()
}

func TestADestroyListsTheVolumeThatOutlivesItsServer(t *testing.T) {
	t.Parallel()
	s, cloud := deployOnMock(t, harness.HOT(`
  server: {type: OS::Nova::Server, properties: {flavor: m1.tiny, block_device_mapping_v2: [{image: cirros, volume_size: 2}]}}`))
	told := s.Exits(0, "stack", "destroy", "s", "--yes").Stderr
	left := values(cloud, "volumes", "id")
	if len(left) != 1 {
		t.Fatalf("the volumes are %v", left)
	}
	harness.WantText(t, told, "openstack volume delete "+left[0])
	harness.WantText(t, s.Exits(0, "leftover", "list").Stdout, left[0])
}

func TestAServerWhoseDeleteIsDeniedStaysWholeWithItsVolume(t *testing.T) {
	t.Parallel()
	s, cloud := deployOnMock(t, harness.HOT(`
  server: {type: OS::Nova::Server, properties: {flavor: m1.tiny, block_device_mapping_v2: [{image: cirros, volume_size: 2}]}}`))
	id, volume := servers(cloud)[0], values(cloud, "volumes", "id")[0]
	cloud.Edit("servers", id, openstackmock.Object{"denied": true})
	harness.WantText(t, s.Exits(1, "stack", "destroy", "s", "--yes").Stderr, "Policy doesn't allow")
	if listed := s.Exits(0, "leftover", "list").Stdout; strings.Contains(listed, volume) {
		t.Errorf("the running server's volume is a leftover:\n%s", listed)
	}
	s.OK("stack", "up", "s", "--yes")
	if now := servers(cloud); len(now) != 1 || now[0] != id {
		t.Errorf("the servers are %v, and the original was %s", now, id)
	}
}
