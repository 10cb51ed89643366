package openstack

import (
	"slices"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/openstackmock"
)

func TestAnOpenStackReapSparesAKeyPairAndOthersChildrenUnlessAsked(t *testing.T) {
	t.Parallel()
	const site = `
heat_template_version: wallaby
resources:
  net: {type: OS::Neutron::Net, properties: {name: site}}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.0.0.0/24}}
  key:
    type: OS::Nova::KeyPair
    properties: {name: site, public_key: ssh-ed25519 AAAA}
`
	former := harness.Start(t)
	cloud := harness.StartMockCloud(former)
	former.OK("stack", "up", "site", "-f", harness.Template(t, site), "--target", "cloud", "--yes")
	former.OK("stack", "up", "site", "-f", harness.Template(t, site+"    deletion_policy: Retain\n"), "--yes")
	former.OK("stack", "up", "other", "--target", "cloud", "--yes", "-f", harness.Template(t, `
heat_template_version: wallaby
resources:
  subnet: {type: OS::Neutron::Subnet, properties: {network: site, cidr: 10.1.0.0/24}}
`))
	theirs := former.Resources("other")["subnet"].GetPhysicalId()
	former.Kill()

	s := harness.Start(t)
	s.AddTarget("cloud", "openstack", openstackmock.Settings(cloud.URL))
	lost := harness.Get(s, &belayv1.ListOrphansResponse{}, "admin", "orphans", "--target", "cloud").GetStacks()[1]
	reap := []string{
		"admin", "reap", "--target", "cloud", "--yes",
		"--stack-id", lost.GetStackId(), "--from-installation", lost.GetInstallation(),
	}
	harness.WantText(t, s.Exits(1, reap...).Stderr, "the subnet "+theirs, "may have been retained")
	s.WantLeftOfReap(lost, "key", "net")
	subnets := values(cloud, "subnets", "id")
	keys := values(cloud, "keypairs", "name")
	if !slices.Equal(subnets, []string{theirs}) || len(keys) != 1 {
		t.Fatalf("the subnets are %v, and the key pairs %v", subnets, keys)
	}

	s.OK(append(reap, "--delete-unmarked")...)
	cloud.WantEmpty()
}

func TestAnOpenStackReapSparesOthersMembersAndMonitorsUnlessAsked(t *testing.T) {
	t.Parallel()
	const poolProperties = "{loadbalancer: {get_resource: balancer}, protocol: HTTP, lb_algorithm: ROUND_ROBIN}"
	former := harness.Start(t)
	cloud := harness.StartMockCloud(former)
	former.OK("stack", "up", "site", "--target", "cloud", "--yes", "-f", harness.Template(t, `
heat_template_version: wallaby
resources:
  balancer: {type: OS::Octavia::LoadBalancer, properties: {vip_subnet: private-subnet}}
  pool: {type: OS::Octavia::Pool, properties: `+poolProperties+`}
  member: {type: OS::Octavia::PoolMember, properties: {pool: {get_resource: pool}, address: 10.99.0.8, protocol_port: 80}}
`))
	pool := former.Resources("site")["pool"].GetPhysicalId()
	former.OK("stack", "up", "other", "--target", "cloud", "--yes", "-f", harness.Template(t, `
heat_template_version: wallaby
resources:
  member: {type: OS::Octavia::PoolMember, properties: {pool: `+pool+`, address: 10.99.0.9, protocol_port: 80}}
  monitor: {type: OS::Octavia::HealthMonitor, properties: {pool: `+pool+`, type: TCP, delay: 5, timeout: 5, max_retries: 3}}
`))
	theirs := former.Resources("other")
	former.Kill()

	s := harness.Start(t)
	s.AddTarget("cloud", "openstack", openstackmock.Settings(cloud.URL))
	lost := harness.Get(s, &belayv1.ListOrphansResponse{}, "admin", "orphans", "--target", "cloud").GetStacks()[1]
	reap := []string{
		"admin", "reap", "--target", "cloud", "--yes",
		"--stack-id", lost.GetStackId(), "--from-installation", lost.GetInstallation(),
	}
	harness.WantText(t, s.Exits(1, reap...).Stderr,
		"the member "+theirs["member"].GetPhysicalId(), "the health monitor "+theirs["monitor"].GetPhysicalId())
	s.WantLeftOfReap(lost, "balancer", "pool")
	members, monitors := values(cloud, "members", "address"), values(cloud, "healthmonitors", "id")
	if !slices.Equal(members, []string{"10.99.0.9"}) || len(monitors) != 1 {
		t.Fatalf("the members are %v, and the monitors %v", members, monitors)
	}

	s.OK(append(reap, "--delete-unmarked")...)
	cloud.WantEmpty()
}
