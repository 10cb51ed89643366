package openstack_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/openstackmock"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/openstack"
	"github.com/belay-run/belay/server/internal/provider/providertest"
	"github.com/belay-run/belay/server/internal/template/value"
)

func TestSigningIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	keystone := w.URL + "/identity/v3"
	clouds := fmt.Sprintf(`
clouds:
  other: {auth: {auth_url: "http://127.0.0.1:1"}}
  mock:
    region_name: RegionOne
    identity_api_version: 3
    auth: {auth_url: %q, username: demo, password: %s, project_name: demo, user_domain_name: Default}`, keystone, openstackmock.Password)
	for name, c := range map[string]struct {
		settings map[string]string
		renews   bool
	}{
		"clouds.yaml": {map[string]string{"clouds-yaml": clouds, "cloud": "mock"}, true},
		"application credential": {map[string]string{
			"auth-url": keystone, "application-credential-id": openstackmock.CredentialID, "application-credential-secret": openstackmock.CredentialKey,
		}, true},
		"token": {map[string]string{"auth-url": keystone, "token": ""}, false},
	} {
		if _, byToken := c.settings["token"]; byToken {
			c.settings["token"] = w.Token()
		}
		connection := providertest.NewStack(t, openstack.New(), c.settings).Connection
		if account, err := connection.Account(t.Context()); err != nil || account != openstackmock.Project+"/RegionOne" {
			t.Errorf("%s: Account = %q, %v", name, account, err)
		}
		w.ExpireTokens()
		if _, err := connection.Account(t.Context()); c.renews && err != nil || !c.renews && !provider.Permanent.Is(err) {
			t.Errorf("%s: after the token expired, Account gave %v", name, err)
		}
	}

	wrong := openstackmock.Settings(w.URL)
	wrong["password"] = "wrong"
	if _, err := providertest.NewStack(t, openstack.New(), wrong).Connection.Account(t.Context()); !provider.Permanent.Is(err) {
		t.Errorf("a wrong password gave %v", err)
	}
}

func TestBadSettings(t *testing.T) {
	t.Parallel()
	const url = "http://127.0.0.1:1"
	for want, settings := range map[string]map[string]string{
		"auth-url: must be":       {"password": "x"},
		"exactly one of":          {"auth-url": url, "password": "x", "token": "y"},
		"project-name: it or":     {"auth-url": url, "password": "x", "username": "u"},
		"has the clouds a, b":     {"clouds-yaml": "clouds: {a: {}, b: {}}"},
		"the server reads no fil": {"clouds-yaml": "clouds: {a: {cacert: ca.pem}}"},
		"support auth.trust_id":   {"clouds-yaml": "clouds: {a: {auth: {trust_id: t}}}"},
		"is not YAML":             {"clouds-yaml": "clouds: [hunter2"},
	} {
		if _, err := openstack.New().Open(settings); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSurveyReadsEveryPageAndALongMark(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for range 7 {
		w.network()
	}
	deep := w.Declare(t, "Heat::EC2::SecurityGroup", properties{"GroupDescription": "x"})
	deep.Mark.Path = strings.Repeat("a,b%2F/", 60) + "é"
	deep.Start(t)
	deep.Complete(t)
	unfinished := w.Declare(t, "OS::Neutron::Router", nil)
	unfinished.Start(t) // and no Finish, as after a crash

	survey := w.Connection.(provider.Surveyor).Survey(t.Context())
	if len(survey.Found) != 9 || len(survey.Failures) > 0 {
		t.Fatalf("survey = %+v", survey)
	}
	if group, router := survey.Found[0], survey.Found[1]; group.Type != deep.Type.Name || group.Mark != deep.Mark || !router.Mark.SameObject(unfinished.Mark) {
		t.Errorf("found %+v and %+v", group, router)
	}
}

func TestWhatOthersDidIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	address := w.id("OS::Neutron::FloatingIP", properties{"floating_network": "public", "port_id": w.port()})
	before := fmt.Sprint(w.Contents()["floatingips"])
	rival := w.Declare(t, "OS::Neutron::FloatingIPAssociation", properties{"floatingip_id": address, "port_id": w.port()})
	if err := rival.Call(t); !provider.Foreign.Is(err) || fmt.Sprint(w.Contents()["floatingips"]) != before {
		t.Errorf("associating an address in use gave %v", err)
	}

	volume := w.Create(t, "OS::Cinder::Volume", properties{"size": 1, "metadata": properties{"ours": "1"}})
	w.Edit("volumes", volume.ID, openstackmock.Object{"metadata": withKey(w.Contents()["volumes"][0]["metadata"], "theirs")})
	volume.Update(t, properties{"size": 2})
	grown := w.Contents()["volumes"][0]
	if metadata := grown.Text("metadata"); !strings.Contains(metadata, "theirs") || strings.Contains(metadata, "ours") || grown.Text("size") != "2" {
		t.Errorf("volume = %v", grown)
	}
}

func withKey(metadata any, key string) any {
	metadata.(map[string]any)[key] = "1"
	return metadata
}

func TestAMissingReferenceIsNotAMissingObject(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	unrouted := w.network()
	w.id("OS::Neutron::Subnet", properties{"network": unrouted, "cidr": "10.0.0.0/24"})
	address := w.Create(t, "OS::Neutron::FloatingIP", properties{"floating_network": "public"})
	// Neutron answers 404 when no router reaches the port.
	address.IntendUpdate(t, properties{"floating_network": "public", "port_id": w.id("OS::Neutron::Port", properties{"network": unrouted})})
	if err := address.Call(t); !provider.Permanent.Is(err) || !strings.Contains(err.Error(), "404") {
		t.Errorf("Update = %v", err)
	}
}

func TestWhatReplaces(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, c := range []struct {
		typeName      string
		before, after properties
		want          string
	}{
		{"OS::Nova::Server", properties{"user_data": "a"}, properties{"user_data": "b"}, "user_data"},
		{"OS::Nova::Server", properties{"user_data": "a"}, properties{"user_data": "b", "user_data_update_policy": "IGNORE"}, ""},
		{"OS::Cinder::Volume", properties{"size": 2}, properties{"size": 3}, ""},
		{"OS::Cinder::Volume", properties{"size": 2}, properties{"size": 1}, "size"},
		{"OS::Neutron::Port", properties{}, properties{"fixed_ips": list()}, ""},
		{"OS::Neutron::Port", properties{"fixed_ips": list()}, properties{}, "fixed_ips"},
	} {
		if got := strings.Join(providertest.Replacing(t, w.Type(t, c.typeName), value.Of(c.before), value.Of(c.after)), " "); got != c.want {
			t.Errorf("%s from %v to %v is replaced for %q", c.typeName, c.before, c.after, got)
		}
	}
}

func TestARuleThatNeutronRespellsIsStillOurs(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]properties{
		"all ports":       {"protocol": "tcp", "port_range_min": 1, "port_range_max": 65535},
		"ICMP over IPv6":  {"protocol": "icmp", "ethertype": "IPv6"},
		"ICMP by number":  {"protocol": 1, "ethertype": "IPv6"},
		"a bare address":  {"remote_ip_prefix": "192.0.2.7"},
		"unabridged IPv6": {"remote_ip_prefix": "2001:0db8:0:0::/64", "ethertype": "IPv6"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			group := w.Create(t, "OS::Neutron::SecurityGroup", properties{"rules": list(rule)})
			group.Update(t, properties{"rules": list(rule), "description": "changed"})
			if seen, err := group.Handler.(provider.Observer).Observe(t.Context(), group.Object); err != nil || !seen.Properties.Equal(group.Properties) {
				t.Errorf("Observe = %s, %v", seen.Properties, err)
			}
			group.Update(t, properties{})
			if rules := w.Contents()["security_group_rules"]; len(rules) != 2 {
				t.Errorf("only the two for egress should be left of %v", rules)
			}
		})
	}
}

// refusal returns what a plan would say against a server.
func (w world) refusal(given properties) string {
	given["image"], given["flavor"] = "cirros", "m1.tiny"
	_, problems := w.Type(w.t, "OS::Nova::Server").Prepare(value.Of(given))
	if len(problems) == 0 {
		return ""
	}
	return fmt.Sprint(problems)
}

func TestAServerMayDeleteOnlyTheVolumesThatItMakes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, c := range []struct {
		disk    properties
		refused bool
	}{
		{properties{"volume_id": "data", "delete_on_termination": true}, true},
		{properties{"volume_id": value.Unknown(), "delete_on_termination": "true"}, true},
		{properties{"volume_id": "data", "delete_on_termination": false}, false},
		{properties{"volume_id": "", "snapshot_id": "nightly", "delete_on_termination": true}, false},
	} {
		c.disk["device_name"] = "vdb"
		for _, name := range []string{"block_device_mapping", "block_device_mapping_v2"} {
			if got := w.refusal(properties{name: list(c.disk)}); strings.Contains(got, "Remove delete_on_termination") != c.refused || !c.refused && got != "" {
				t.Errorf("%s with %v gave %q", name, c.disk, got)
			}
		}
	}
}

func TestAServersSecurityGroupsAreAppliedOrRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	group := w.id("OS::Neutron::SecurityGroup", properties{"name": "web"})
	w.id("OS::Nova::Server", properties{"image": "cirros", "flavor": "m1.tiny", "security_groups": list("web"), "networks": list(properties{"network": "private", "port": ""})})
	if made := w.Contents()["ports"][0]; made.Text("security_groups") != "["+group+"]" {
		t.Errorf("port = %v", made)
	}
	for _, port := range list("front", value.Unknown()) {
		nics := list(properties{"network": "private"}, properties{"port": port})
		if got := w.refusal(properties{"security_groups": list("web"), "networks": nics}); !strings.Contains(got, "Set them on the port") {
			t.Errorf("with the port %v: %q", port, got)
		}
		if got := w.refusal(properties{"security_groups": list(), "networks": nics}); got != "" {
			t.Errorf("with no groups: %q", got)
		}
	}
}

func TestACascadeSparesWhatOthersAdded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	balancer := w.Create(t, "Heat::ElasticLoadBalancing::LoadBalancer", classicBalancer)
	balancer.Intend(provider.Delete)
	for typeName, given := range map[string]properties{
		"OS::Octavia::Listener": {"loadbalancer": balancer.ID, "protocol": "HTTP", "protocol_port": 81},
		"OS::Octavia::Pool":     {"loadbalancer": balancer.ID, "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"},
	} {
		theirs := w.Other().Create(t, typeName, given)
		if err := balancer.Call(t); !provider.Permanent.Is(err) {
			t.Fatalf("with another's %s, Delete = %v", typeName, err)
		}
		theirs.Delete(t)
	}
	balancer.Delete(t)
}

func TestARouterJoinsASubnetWithAutomaticAddresses(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"slaac", "dhcpv6-stateless"} {
		t.Run(mode, func(t *testing.T) {
			w := newWorld(t)
			subnet := w.id("OS::Neutron::Subnet", properties{"network": w.network(), "cidr": "2001:db8::/64", "ip_version": 6, "ipv6_address_mode": mode, "ipv6_ra_mode": mode})
			providertest.Conform(t, w.Stack, providertest.Case{Type: "OS::Neutron::RouterInterface", Properties: properties{"router": "edge", "subnet": subnet}, Contents: w.contents})
		})
	}
}

func TestAResizeThatNovaGivesUpOnFails(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	sized := func(flavor string) properties { return properties{"image": "cirros", "flavor": flavor} }
	server := w.Create(t, "OS::Nova::Server", sized("m1.tiny"))
	server.IntendUpdate(t, sized(openstackmock.HugeFlavor))
	err := providertest.Retry(t, func() error { return server.Call(t) })
	if sent := w.Requests("POST /compute/v2.1/servers/{id}/action"); !provider.Permanent.Is(err) || sent != 1 {
		t.Fatalf("after %d resizes, Update = %v", sent, err)
	}
	// That failure is held against neither the rollback nor a later resize.
	server.Update(t, sized("m1.tiny"))
	server.Update(t, sized("m1.small"))
}

func TestABrokenBalancerIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	balancer := w.Create(t, "OS::Octavia::LoadBalancer", properties{"vip_subnet": "private-subnet"})
	listener := w.Create(t, "OS::Octavia::Listener", properties{"loadbalancer": balancer.ID, "protocol": "HTTP", "protocol_port": 80})
	another := w.Declare(t, "OS::Octavia::Listener", properties{"loadbalancer": balancer.ID, "protocol": "HTTP", "protocol_port": 81})
	listener.Intend(provider.Delete)
	w.Edit("loadbalancers", balancer.ID, openstackmock.Object{"provisioning_status": "PENDING_UPDATE"})
	if err := listener.Call(t); !provider.Unfinished.Is(err) {
		t.Errorf("while the balancer is busy, Delete = %v", err)
	}

	w.Edit("loadbalancers", balancer.ID, openstackmock.Object{"provisioning_status": "ERROR"})
	balancer.IntendUpdate(t, properties{"vip_subnet": "private-subnet", "name": "renamed"})
	for _, r := range []*providertest.Resource{another, balancer, listener} {
		if err := r.Call(t); !provider.Permanent.Is(err) || !strings.Contains(err.Error(), "delete --cascade "+balancer.ID) {
			t.Errorf("%s %s = %v", r.Action, r.Type.Name, err)
		}
	}

	empty := w.Create(t, "OS::Octavia::LoadBalancer", properties{"vip_subnet": "private-subnet"})
	w.Edit("loadbalancers", empty.ID, openstackmock.Object{"provisioning_status": "ERROR"})
	empty.Delete(t)
}

func TestAServerNamesTheVolumeThatWillOutliveIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	own := w.Create(t, "OS::Cinder::Volume", properties{"size": 1})
	server := w.Create(t, "OS::Nova::Server", properties{"flavor": "m1.tiny", "block_device_mapping_v2": list(
		properties{"image": "cirros", "volume_size": 2},
		properties{"volume_size": 3, "boot_index": 1, "delete_on_termination": true},
		properties{"volume_id": own.ID, "boot_index": 2},
	)})
	scanned := provider.Object{Identity: server.Identity, Spec: provider.Spec{Mark: server.Mark}}
	for _, object := range []provider.Object{server.Object, scanned} {
		result, err := server.Handler.Delete(t.Context(), object, provider.Deletion{})
		if !provider.Transient.Is(err) || len(result.Survivors) != 1 || !strings.Contains(result.Survivors[0].Note, "(2 GiB)") {
			t.Errorf("the first call of Delete gave %+v, %v", result, err)
		}
	}
	server.Complete(t) // it is still there
	server.Delete(t)
}
