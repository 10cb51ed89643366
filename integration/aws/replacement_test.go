package aws

import (
	"fmt"
	"testing"

	"github.com/belay-run/belay/integration/harness"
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
		up := func(code int, policy, properties string) harness.Result {
			text := fmt.Sprintf("Resources:\n  Data: {Type: AWS::%s, %s Properties: {%s}}", c.typeName, policy, properties)
			return s.Exits(code, "stack", "up", c.property, "-f", harness.Template(t, text), "--target", "aws", "--yes")
		}
		id := func() string { return s.Resources(c.property)["Data"].GetPhysicalId() }
		up(0, "", c.before)
		original := id()

		harness.WantText(t, up(2, "", c.after).Stderr, c.property+" cannot change in place", "UpdateReplacePolicy")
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
	file := harness.Template(t, `
Parameters: {Zone: {Type: String}, Block: {Type: String}}
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Subnet: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: !Ref Block, AvailabilityZone: !Ref Zone}}
  Data: {Type: AWS::EC2::Volume, Properties: {Size: 1, AvailabilityZone: !GetAtt Subnet.AvailabilityZone}}
`)
	s.OK("stack", "up", "disk", "-f", file, "-p", "Zone=us-east-1a", "-p", "Block=10.0.0.0/24", "--target", "aws", "--yes")
	original := s.Resources("disk")["Data"].GetPhysicalId()

	s.OK("stack", "up", "disk", "-p", "Block=10.0.1.0/24", "--yes")
	moved := s.Exits(1, "stack", "up", "disk", "-p", "Zone=us-east-1b", "-p", "Block=10.0.2.0/24", "--yes")
	harness.WantText(t, moved.Stderr, "AvailabilityZone cannot change in place")
	if now := s.Resources("disk")["Data"].GetPhysicalId(); now != original {
		t.Errorf("the volume went from %s to %s", original, now)
	}
}
