package aws

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/harness/awsaccount"
	"github.com/belay-run/belay/integration/services"
)

// corpus returns the path of a public template, if BELAY_CORPUS names their folder.
func corpus(t *testing.T, path string) string {
	t.Helper()
	root := os.Getenv("BELAY_CORPUS")
	if root == "" {
		t.Skip("this test reads public templates, from the folder that BELAY_CORPUS names")
	}
	return filepath.Join(root, path)
}

func growsAndShrinks(t *testing.T, file, parameter, zones string) {
	harness.OnBothDatabases(t, func(t *testing.T, flags ...string) {
		s, account := harness.Start(t, flags...), services.MotoAccount(t)
		s.AddTarget("aws", "aws", account.Settings())
		empty := awsaccount.Network(t, account)
		s.OK("stack", "up", "net", "-f", file, "--target", "aws", "--yes")
		small, vpc := awsaccount.Network(t, account), s.Outputs("net")["VpcId"].(string)

		described, err := ec2.NewFromConfig(awsaccount.Config(account)).DescribeVpcs(t.Context(),
			&ec2.DescribeVpcsInput{VpcIds: []string{vpc}})
		harness.Must(t, err)
		tags := map[string]string{}
		for _, tag := range described.Vpcs[0].Tags {
			tags[*tag.Key] = *tag.Value
		}
		if tags["belay:stack-id"] != s.Stack("net").GetId() {
			t.Errorf("the VPC's tags are %v", tags)
		}

		s.OK("stack", "up", "net", "-p", parameter+"="+zones, "--yes")
		if large := awsaccount.Network(t, account); len(large) <= len(small) || s.Outputs("net")["VpcId"] != vpc {
			t.Errorf("more zones should keep the VPC and add to it, but the account went from %v to %v", small, large)
		}
		s.OK("stack", "up", "net", "-p", parameter+"=1", "--yes")
		s.WantStatus("net", belayv1.Stack_UPDATE_COMPLETE)
		if diff := cmp.Diff(small, awsaccount.Network(t, account)); diff != "" {
			t.Errorf("one zone again is not as it was:\n%s", diff)
		}
		harness.WantText(t, s.Exits(2, "target", "remove", "aws", "--yes").Stderr, "used by net")

		s.OK("stack", "destroy", "net", "--yes")
		if diff := cmp.Diff(empty, awsaccount.Network(t, account)); diff != "" {
			t.Errorf("the account is not as it was:\n%s", diff)
		}
		s.OK("target", "remove", "aws", "--yes")
	})
}

func TestANetworkGrowsShrinksAndLeavesNothing(t *testing.T) {
	t.Parallel()
	growsAndShrinks(t, "../../examples/network/network.yaml", "ZoneCount", "2")
}

func TestOpenShiftsNetworkGrowsShrinksAndLeavesNothing(t *testing.T) {
	t.Parallel()
	growsAndShrinks(t, corpus(t, "cloudformation/openshift-upi/upi/aws/cloudformation/01_vpc.yaml"), "AvailabilityZoneCount", "3")
}

func TestAnotherAccountsCredentialsAreAnErrorAndNeverNothingFound(t *testing.T) {
	t.Parallel()
	s, ours, theirs := harness.Start(t), services.MotoAccount(t), services.MotoAccount(t)
	pointAt := func(account services.Account) {
		s.OK("target", "update", "aws", "--set", "access-key-id="+account.AccessKeyID,
			"--set", "secret-access-key="+account.SecretAccessKey)
	}
	s.AddTarget("aws", "aws", ours.Settings())
	empty := awsaccount.Network(t, ours)
	s.OK("stack", "up", "net", "-f", harness.Template(t, "Resources: {V: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}}"),
		"--target", "aws", "--yes")
	pointAt(theirs)
	harness.WantText(t, s.Exits(1, "stack", "destroy", "net", "--yes").Stderr, ours.ID, theirs.ID)
	if vpc := s.Resources("net")["V"].GetPhysicalId(); !slices.Contains(awsaccount.Network(t, ours), vpc) {
		t.Fatalf("the record or the VPC %q is gone", vpc)
	}
	pointAt(ours)
	s.OK("stack", "destroy", "net", "--yes")
	if diff := cmp.Diff(empty, awsaccount.Network(t, ours)); diff != "" {
		t.Error(diff)
	}
}
