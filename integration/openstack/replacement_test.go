package openstack

import (
	"slices"
	"testing"

	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/openstackmock"
)

func TestARepairReplacesOnlyTheDataThatIsNamed(t *testing.T) {
	t.Parallel()
	s, cloud := deployOnMock(t, harness.HOT("\n  disk: {type: OS::Cinder::Volume, properties: {size: 1}}"))
	disk := s.Resources("s")["disk"].GetPhysicalId()
	// A volume cannot shrink, so only another one would have the template's size.
	cloud.Edit("volumes", disk, openstackmock.Object{"size": 2})
	harness.WantText(t, s.OK("stack", "drift", "s"), "disk", "size")

	harness.WantText(t, s.Exits(2, "stack", "drift", "s", "--repair", "--yes").Stderr, "--replace disk")
	harness.WantText(t, s.Exits(2, "stack", "drift", "s", "--repair", "--replace", "disk", "--replace", "dsik", "--yes").Stderr, `"dsik"`)
	if volumes := values(cloud, "volumes", "id"); !slices.Equal(volumes, []string{disk}) {
		t.Fatalf("the volumes are %v", volumes)
	}
	s.OK("stack", "drift", "s", "--repair", "--replace", "disk", "--yes")
	if volumes := values(cloud, "volumes", "id"); len(volumes) != 1 || volumes[0] == disk {
		t.Errorf("the volume was named, and the volumes are %v", volumes)
	}
}

func TestACinderVolumeIsReplacedByASmallerOneOnlyOnRequest(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	cloud := harness.StartMockCloud(s)
	file := harness.Template(t, `
heat_template_version: wallaby
parameters: {size: {type: number}}
resources: {data: {type: OS::Cinder::Volume, properties: {size: {get_param: size}}}}
`)
	s.OK("stack", "up", "disk", "-f", file, "-p", "size=2", "--target", "cloud", "--yes")
	original := values(cloud, "volumes", "id")

	harness.WantText(t, s.Exits(2, "stack", "up", "disk", "-p", "size=1", "--yes").Stderr, "size cannot change in place",
		"--delete-first data")
	if now := values(cloud, "volumes", "id"); !slices.Equal(now, original) {
		t.Fatalf("the volumes went from %v to %v", original, now)
	}
	s.OK("stack", "up", "disk", "-p", "size=1", "--delete-first", "data", "--yes")
	if sizes := values(cloud, "volumes", "size"); !slices.Equal(sizes, []string{"1"}) {
		t.Errorf("the volumes' sizes are %v", sizes)
	}
}
