package integration

import (
	"fmt"
	"slices"
	"testing"
)

func TestAReplacementThatCloudFormationWouldNotMakeNeedsAPolicy(t *testing.T) {
	t.Parallel()
	const table = `BillingMode: PAY_PER_REQUEST,
    KeySchema: [{AttributeName: id, KeyType: HASH}, {AttributeName: at, KeyType: RANGE}],
    AttributeDefinitions: [{AttributeName: id, AttributeType: S}, {AttributeName: at, AttributeType: S}]`
	const index = `, LocalSecondaryIndexes: [{IndexName: byTime, Projection: {ProjectionType: ALL},
    KeySchema: [{AttributeName: id, KeyType: HASH}, {AttributeName: at, KeyType: RANGE}]}]`
	s := newAccount(t).server()
	for _, c := range []struct{ property, typeName, before, after string }{
		{"AvailabilityZone", "EC2::Volume", "Size: 1, AvailabilityZone: us-east-1a", "Size: 1, AvailabilityZone: us-east-1b"},
		{"Encrypted", "EC2::Volume", "Size: 1, AvailabilityZone: us-east-1a", "Size: 1, AvailabilityZone: us-east-1a, Encrypted: true"},
		{"LogGroupClass", "Logs::LogGroup", "", "LogGroupClass: INFREQUENT_ACCESS"},
		{"LocalSecondaryIndexes", "DynamoDB::Table", table, table + index},
		{"Tenancy", "EC2::Instance", "ImageId: ami-12c6146b", "ImageId: ami-12c6146b, Tenancy: dedicated"},
	} {
		up := func(code int, policy, properties string) result {
			text := fmt.Sprintf("Resources:\n  Data: {Type: AWS::%s, %s Properties: {%s}}", c.typeName, policy, properties)
			return s.exits(code, "stack", "up", c.property, "-f", template(t, text), "--target", "aws", "--yes")
		}
		id := func() string { return s.resources(c.property)["Data"].GetPhysicalId() }
		up(0, "", c.before)
		original := id()

		wantText(t, up(2, "", c.after).stderr, c.property+" cannot change in place", "UpdateReplacePolicy")
		if id() != original {
			t.Errorf("a refused change of %s replaced the object", c.property)
		}
		up(0, "UpdateReplacePolicy: Delete,", c.after)
		if id() == original {
			t.Errorf("with a policy, a change of %s did not replace the object", c.property)
		}
	}
}

func TestAVolumeIsNotReplacedForAZoneThatIsKnownOnlyAfterApply(t *testing.T) {
	t.Parallel()
	s := newAccount(t).server()
	file := template(t, `
Parameters: {Zone: {Type: String}, Block: {Type: String}}
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Subnet: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: !Ref Block, AvailabilityZone: !Ref Zone}}
  Data: {Type: AWS::EC2::Volume, Properties: {Size: 1, AvailabilityZone: !GetAtt Subnet.AvailabilityZone}}
`)
	s.ok("stack", "up", "disk", "-f", file, "-p", "Zone=us-east-1a", "-p", "Block=10.0.0.0/24", "--target", "aws", "--yes")
	original := s.resources("disk")["Data"].GetPhysicalId()

	s.ok("stack", "up", "disk", "-p", "Block=10.0.1.0/24", "--yes")
	moved := s.exits(1, "stack", "up", "disk", "-p", "Zone=us-east-1b", "-p", "Block=10.0.2.0/24", "--yes")
	wantText(t, moved.stderr, "AvailabilityZone cannot change in place")
	if now := s.resources("disk")["Data"].GetPhysicalId(); now != original {
		t.Errorf("the volume went from %s to %s", original, now)
	}
}

func TestACinderVolumeIsReplacedByASmallerOneOnlyOnRequest(t *testing.T) {
	t.Parallel()
	s := start(t)
	cloud := startMockCloud(s)
	file := template(t, `
heat_template_version: wallaby
parameters: {size: {type: number}}
resources: {data: {type: OS::Cinder::Volume, properties: {size: {get_param: size}}}}
`)
	s.ok("stack", "up", "disk", "-f", file, "-p", "size=2", "--target", "cloud", "--yes")
	original := cloud.values("volumes", "id")

	wantText(t, s.exits(2, "stack", "up", "disk", "-p", "size=1", "--yes").stderr, "size cannot change in place", "--delete-first data")
	if now := cloud.values("volumes", "id"); !slices.Equal(now, original) {
		t.Fatalf("the volumes went from %v to %v", original, now)
	}
	s.ok("stack", "up", "disk", "-p", "size=1", "--delete-first", "data", "--yes")
	if sizes := cloud.values("volumes", "size"); !slices.Equal(sizes, []string{"1"}) {
		t.Errorf("the volumes' sizes are %v", sizes)
	}
}

func TestACommandIsRunOverItsSurvivorOnlyByName(t *testing.T) {
	t.Parallel()
	s := start(t, "--allow-local-exec")
	s.ok("stack", "up", "s", "--yes", "-f", template(t, hot(`
  db: {type: Belay::Local::Command, properties: {Create: "echo create >>log", Delete: "false"}}
  restarter: {type: OS::Heat::HARestarter, properties: {InstanceId: {get_resource: db}}}`)))
	s.exits(1, "stack", "signal", "s", "restarter", "--yes")

	wantText(t, s.exits(1, "stack", "up", "s", "--yes").stderr, "belay stack up --replace db")
	if log := read(t, s.local("log")); log != "create\n" {
		t.Fatalf("the commands were %q", log)
	}
	s.ok("stack", "up", "s", "--replace", "db", "--yes")
	s.wantLeftovers("db")
}

func TestAReplacedCommandDoesNotUndoItsSuccessor(t *testing.T) {
	t.Parallel()
	s := start(t, "--allow-local-exec")
	s.ok("stack", "up", "s", "--yes", "-p", "Version=1", "-f", template(t, `
Parameters: {Version: {Type: String}}
Resources:
  Same:
    Type: Belay::Local::Command
    Properties: {Create: "echo $V >same", Delete: "rm same", Environment: {V: !Ref Version}, Triggers: !Ref Version}
  Other:
    Type: Belay::Local::Command
    Properties: {Create: "ls other-* >>seen; touch other-$V", Delete: "rm other-$V", Environment: {V: !Ref Version}, Triggers: !Ref Version}`))
	s.ok("stack", "up", "s", "--yes", "-p", "Version=2")
	s.wantFiles("other-2", "same", "seen")
	if same, seen := read(t, s.local("same")), read(t, s.local("seen")); same != "2\n" || seen != "other-1\n" {
		t.Errorf("one command left %q, and the other saw %q", same, seen)
	}
}
