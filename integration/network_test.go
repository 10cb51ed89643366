package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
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

// awsConfig reaches an account in moto, and can reach nothing else.
func awsConfig(account services.Account) aws.Config {
	return aws.Config{
		Region: account.Region, BaseEndpoint: &account.Endpoint,
		Credentials: credentials.NewStaticCredentialsProvider(account.AccessKeyID, account.SecretAccessKey, ""),
	}
}

// network lists what an account has of the network types, without going through Belay.
func network(t *testing.T, account services.Account) (ids []string) {
	t.Helper()
	client, ctx := ec2.NewFromConfig(awsConfig(account)), t.Context()
	vpcs, err := client.DescribeVpcs(ctx, nil)
	must(t, err)
	for _, vpc := range vpcs.Vpcs {
		ids = append(ids, *vpc.VpcId)
	}
	subnets, err := client.DescribeSubnets(ctx, nil)
	must(t, err)
	for _, subnet := range subnets.Subnets {
		ids = append(ids, *subnet.SubnetId)
	}
	gateways, err := client.DescribeInternetGateways(ctx, nil)
	must(t, err)
	for _, gateway := range gateways.InternetGateways {
		ids = append(ids, *gateway.InternetGatewayId)
	}
	tables, err := client.DescribeRouteTables(ctx, nil)
	must(t, err)
	for _, table := range tables.RouteTables {
		ids = append(ids, fmt.Sprintf("%s with %d routes and %d subnets", *table.RouteTableId, len(table.Routes), len(table.Associations)))
	}
	addresses, err := client.DescribeAddresses(ctx, nil)
	must(t, err)
	for _, address := range addresses.Addresses {
		ids = append(ids, *address.AllocationId)
	}
	// These two stay listed for a while once they are deleted.
	nats, err := client.DescribeNatGateways(ctx, nil)
	must(t, err)
	for _, nat := range nats.NatGateways {
		if nat.State != "deleted" {
			ids = append(ids, *nat.NatGatewayId)
		}
	}
	endpoints, err := client.DescribeVpcEndpoints(ctx, nil)
	must(t, err)
	for _, endpoint := range endpoints.VpcEndpoints {
		if endpoint.State != "deleted" {
			ids = append(ids, *endpoint.VpcEndpointId)
		}
	}
	slices.Sort(ids)
	return ids
}

func growsAndShrinks(t *testing.T, file, parameter, zones string) {
	onBothDatabases(t, func(t *testing.T, flags ...string) {
		s, account := start(t, flags...), services.MotoAccount(t)
		s.addTarget("aws", "aws", account.Settings())
		empty := network(t, account)
		s.ok("stack", "up", "net", "-f", file, "--target", "aws", "--yes")
		small, vpc := network(t, account), s.outputs("net")["VpcId"].(string)

		described, err := ec2.NewFromConfig(awsConfig(account)).DescribeVpcs(t.Context(), &ec2.DescribeVpcsInput{VpcIds: []string{vpc}})
		must(t, err)
		tags := map[string]string{}
		for _, tag := range described.Vpcs[0].Tags {
			tags[*tag.Key] = *tag.Value
		}
		if tags["belay:stack-id"] != s.stack("net").GetId() {
			t.Errorf("the VPC's tags are %v", tags)
		}

		s.ok("stack", "up", "net", "-p", parameter+"="+zones, "--yes")
		if large := network(t, account); len(large) <= len(small) || s.outputs("net")["VpcId"] != vpc {
			t.Errorf("more zones should keep the VPC and add to it, but the account went from %v to %v", small, large)
		}
		s.ok("stack", "up", "net", "-p", parameter+"=1", "--yes")
		s.wantStatus("net", belayv1.Stack_UPDATE_COMPLETE)
		if diff := cmp.Diff(small, network(t, account)); diff != "" {
			t.Errorf("one zone again is not as it was:\n%s", diff)
		}
		wantText(t, s.exits(2, "target", "remove", "aws", "--yes").stderr, "used by net")

		s.ok("stack", "destroy", "net", "--yes")
		if diff := cmp.Diff(empty, network(t, account)); diff != "" {
			t.Errorf("the account is not as it was:\n%s", diff)
		}
		s.ok("target", "remove", "aws", "--yes")
	})
}

func TestANetworkGrowsShrinksAndLeavesNothing(t *testing.T) {
	t.Parallel()
	growsAndShrinks(t, "../examples/network/network.yaml", "ZoneCount", "2")
}

func TestOpenShiftsNetworkGrowsShrinksAndLeavesNothing(t *testing.T) {
	t.Parallel()
	growsAndShrinks(t, corpus(t, "cloudformation/openshift-upi/upi/aws/cloudformation/01_vpc.yaml"), "AvailabilityZoneCount", "3")
}

func TestAnotherAccountsCredentialsAreAnErrorAndNeverNothingFound(t *testing.T) {
	t.Parallel()
	s, ours, theirs := start(t), services.MotoAccount(t), services.MotoAccount(t)
	pointAt := func(account services.Account) {
		s.ok("target", "update", "aws", "--set", "access-key-id="+account.AccessKeyID, "--set", "secret-access-key="+account.SecretAccessKey)
	}
	s.addTarget("aws", "aws", ours.Settings())
	empty := network(t, ours)
	s.ok("stack", "up", "net", "-f", template(t, "Resources: {V: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}}"), "--target", "aws", "--yes")
	pointAt(theirs)
	wantText(t, s.exits(1, "stack", "destroy", "net", "--yes").stderr, ours.ID, theirs.ID)
	if vpc := s.resources("net")["V"].GetPhysicalId(); !slices.Contains(network(t, ours), vpc) {
		t.Fatalf("the record or the VPC %q is gone", vpc)
	}
	pointAt(ours)
	s.ok("stack", "destroy", "net", "--yes")
	if diff := cmp.Diff(empty, network(t, ours)); diff != "" {
		t.Error(diff)
	}
}
