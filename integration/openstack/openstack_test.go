package openstack

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/openstackmock"
)

const (
	createServer = "POST /compute/v2.1/servers"
	deleteServer = "DELETE /compute/v2.1/servers/{id}"
)

// values returns one field of each object of a kind, sorted.
func values(c harness.MockCloud, kind, key string) (texts []string) {
	for _, object := range c.Contents()[kind] {
		texts = append(texts, object.Text(key))
	}
	slices.Sort(texts)
	return texts
}

func servers(c harness.MockCloud) []string { return values(c, "servers", "id") }

func awaitServers(c harness.MockCloud, n int) {
	c.T.Helper()
	harness.Eventually(c.T, "the number of servers to be right", func() bool { return len(servers(c)) == n })
}

func TestOpenStackSiteLivesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	cloud := harness.StartMockCloud(s)
	up := append([]string{"stack", "up", "site", "--yes"}, harness.MockSiteFlags(t)...)
	harness.WantText(t, s.Exits(2, append(up, "-p", "image=nonesuch")...).Stderr, `there is no glance.image "nonesuch"`)

	for _, route := range []string{createServer, "POST /network/v2.0/networks", "POST /volume/v3/" + openstackmock.Project + "/volumes"} {
		cloud.LoseReply(route)
	}
	s.OK(up...)
	if made := cloud.Contents(); len(made["servers"]) != 1 || len(made["networks"]) != 1 || len(made["volumes"]) != 1 {
		t.Fatalf("lost replies made duplicates: %v", made)
	}
	if outputs := s.Outputs("site"); outputs["address"] != "10.0.0.2" || outputs["project"] != openstackmock.Project {
		t.Errorf("outputs = %v", outputs)
	}
	harness.WantText(t, values(cloud, "servers", "user_data")[0], "multipart/mixed", "echo hello", "#cloud-config", "nginx")
	if shown := s.Resources("site")["net"].GetType(); shown != "Site::Network" {
		t.Errorf("the network's type is shown as %s", shown)
	}
	if plan := harness.Get(s, &belayv1.Plan{}, "stack", "plan", "site"); !plan.GetNoChanges() {
		t.Errorf("a second plan has changes: %v", plan.GetChanges())
	}

	// The port is in use until the server is really gone, so nothing may go before it.
	cloud.ExpireTokens()
	cloud.Hold("delete", true)
	op := s.Begin("stack", "destroy", "site")
	harness.Eventually(t, "the server's deletion to start", func() bool { return cloud.Requests(deleteServer) > 0 })
	if status := s.Resources("site")["server"].GetStatus(); status != belayv1.Resource_DELETE_IN_PROGRESS {
		t.Errorf("the server is %s while Nova still has it", status)
	}
	cloud.Hold("delete", false)
	s.Await(op, belayv1.Operation_SUCCEEDED)
	cloud.WantEmpty()
}

func TestOpenStackCreateThatOutlastsItsReplyIsNotRepeated(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	cloud := harness.StartMockCloud(s)
	routes := []string{createServer, "POST /compute/v2.1/os-keypairs", "POST /network/v2.0/routers",
		"POST /volume/v3/" + openstackmock.Project + "/volumes"}
	for _, route := range routes {
		cloud.ServeLate(route)
	}
	s.OK(append([]string{"stack", "up", "site", "--yes"}, harness.MockSiteFlags(t)...)...)
	for _, route := range routes {
		if sent := cloud.Requests(route); sent != 1 {
			t.Errorf("%s was sent %d times", route, sent)
		}
	}
	s.OK("stack", "destroy", "site", "--yes")
	cloud.WantEmpty()
}

func TestOpenStackCreateFailsAndRollsBack(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	cloud := harness.StartMockCloud(s)
	up := append([]string{"stack", "up", "site", "--yes"}, harness.MockSiteFlags(t)...)
	harness.WantText(t, s.Exits(1, append(up, "-p", "image=broken")...).Stderr, "No valid host was found")
	cloud.WantEmpty()

	cloud.Hold("build", true)
	op := s.Begin(append(up, "-p", "image=cirros")...)
	awaitServers(cloud, 1)
	s.OK("stack", "destroy", "site", "--yes")
	s.Await(op, belayv1.Operation_CANCELLED)
	cloud.WantEmpty()

	cloud.SetQuota("volumes", 0)
	harness.WantText(t, s.Exits(1, up...).Stderr, "disk", "Quota exceeded")
	cloud.WantEmpty()
}

func TestExternalResourceIsOnlyRead(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	cloud := harness.StartMockCloud(s)
	owned := "heat_template_version: wallaby\nresources:\n  net: {type: OS::Neutron::Net, properties: {name: theirs}}"
	s.OK("stack", "up", "owner", "--yes", "--target", "cloud", "-f", harness.Template(t, owned))
	before := values(cloud, "networks", "tags")
	external := func(id string) string {
		return harness.Template(t, "heat_template_version: wallaby\nresources:\n  net: {type: OS::Neutron::Net, external_id: "+id+
			"}\noutputs: {name: {value: {get_attr: [net, name]}}}")
	}
	file := external(values(cloud, "networks", "id")[0])

	s.OK("stack", "up", "guest", "--yes", "--target", "cloud", "-f", file)
	if name := s.Outputs("guest")["name"]; name != "theirs" {
		t.Errorf("name = %v", name)
	}
	s.OK("stack", "destroy", "guest", "--yes")
	harness.WantText(t, s.Exits(2, "stack", "up", "owner", "--yes", "-f", file).Stderr, "would delete it")
	harness.WantText(t, s.Exits(1, "stack", "up", "guest", "--yes", "--target", "cloud", "-f", external("nonesuch")).Stderr,
		"the target has no object")
	if after := values(cloud, "networks", "tags"); len(before) != 1 || !slices.Equal(before, after) {
		t.Errorf("the network's tags were %q, and are %q", before, after)
	}
}

func TestOpenStackDriftRecoverAndReap(t *testing.T) {
	t.Parallel()
	first := harness.Start(t)
	cloud := harness.StartMockCloud(first)
	flags := harness.MockSiteFlags(t)
	first.OK(append([]string{"stack", "up", "site", "--yes"}, flags...)...)
	deployFarm(first)
	first.OK("stack", "signal", "farm", "grow", "--yes")
	first.OK("stack", "drift", "site")
	cloud.Edit("networks", first.Resources("site")["net"].GetPhysicalId(), openstackmock.Object{"name": "renamed"})
	harness.WantText(t, first.Try("stack", "drift", "site").String(), "net", "renamed")
	first.OK("stack", "drift", "site", "--repair", "--yes")
	if names := values(cloud, "networks", "name"); !slices.Equal(names, []string{"site"}) {
		t.Errorf("after the repair the networks are %v", names)
	}
	first.Kill()

	// successor has lost the database, and returns how to name each stack that it finds.
	successor := func() (*harness.Server, map[string][]string) {
		s, lost := harness.Start(t), map[string][]string{}
		s.AddTarget("cloud", "openstack", openstackmock.Settings(cloud.URL))
		for _, stack := range harness.Get(s, &belayv1.ListOrphansResponse{}, "admin", "orphans", "--target", "cloud").GetStacks() {
			lost[stack.GetStackName()] = []string{"--stack-id", stack.GetStackId(), "--from-installation", stack.GetInstallation(), "--yes"}
		}
		return s, lost
	}
	second, lost := successor()
	before := cloud.Contents()
	second.OK(slices.Concat([]string{"stack", "recover", "site"}, flags, lost["site"])...)
	second.OK(append([]string{"stack", "recover", "farm", "--target", "cloud", "-f", harness.Write(t, "farm.yaml", farm, "member.yaml",
		farmMember)}, lost["farm"]...)...)
	if diff := cmp.Diff(before, cloud.Contents()); diff != "" {
		t.Errorf("recovering changed the cloud:\n%s", diff)
	}
	if plan := harness.Get(second, &belayv1.Plan{}, "stack", "plan", "site"); len(plan.GetChanges()) > 0 {
		t.Errorf("the plan after recovery has changes: %v", plan.GetChanges())
	}
	wantFarm(second, cloud, 3)
	second.Kill()

	third, lost := successor()
	for _, name := range []string{"site", "farm"} {
		third.OK(append([]string{"admin", "reap", "--target", "cloud", "--delete-unmarked"}, lost[name]...)...)
	}
	cloud.WantEmpty()
}
