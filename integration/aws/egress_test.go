package aws

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestThePlanWarnsOfAnEgressRuleThatLeavesItsGroupOpen(t *testing.T) {
	t.Parallel()
	const (
		warning = "allows all egress"
		network = `Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Group: {Type: AWS::EC2::SecurityGroup, Properties: {VpcId: !Ref Vpc, GroupDescription: web}}
`
	)
	rule := func(name, group string) string {
		return "  " + name + ": {Type: AWS::EC2::SecurityGroupEgress, " +
			"Properties: {GroupId: " + group + ", IpProtocol: tcp, FromPort: 443, ToPort: 443, CidrIp: 10.0.0.0/8}}\n"
	}
	a := newAccount(t)
	s := a.server()
	isOpen := func(group string) bool {
		return slices.Contains(a.Moto.Must(t, "ec2 DescribeSecurityGroups GroupId.1=%s", group).Texts("cidrIp"), "0.0.0.0/0")
	}
	s.OK("stack", "up", "net", "-f", harness.Template(t, network), "--target", "aws", "--yes")
	group := s.Resources("net")["Group"].GetPhysicalId()

	up := s.Exits(0, "stack", "up", "app", "-f", harness.Template(t, "Resources:\n"+rule("Out", group)), "--target", "aws", "--yes")
	harness.WantText(t, up.String(), group, warning)
	if !isOpen(group) {
		t.Error("another stack's allow-all was removed")
	}
	s.OK("stack", "destroy", "app", "--yes")

	own := network + rule("Out", "!Ref Group") + rule("DefaultOut", "!GetAtt Vpc.DefaultSecurityGroup") +
		"Outputs: {Default: {Value: !GetAtt Vpc.DefaultSecurityGroup}}"
	up = s.Exits(0, "stack", "up", "net", "-f", harness.Template(t, own), "--yes")
	fallback, _ := s.Outputs("net")["Default"].(string)
	if strings.Contains(up.String(), warning) || isOpen(group) || isOpen(fallback) {
		t.Errorf("the stack's own groups are open (%t, %t), or were warned of: %s", isOpen(group), isOpen(fallback), up)
	}
}
