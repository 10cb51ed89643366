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
