// Package awsaccount looks into an account in moto without going through Belay.
//
// It is apart from the package harness so that only the tests that need EC2's large client link it.
package awsaccount

import (
	"fmt"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

// Config reaches an account in moto, and can reach nothing else.
func Config(account services.Account) aws.Config {
	return aws.Config{
		Region: account.Region, BaseEndpoint: &account.Endpoint,
		Credentials: credentials.NewStaticCredentialsProvider(account.AccessKeyID, account.SecretAccessKey, ""),
	}
}

// Network lists what an account has of the network types.
func Network(t *testing.T, account services.Account) (ids []string) {
	t.Helper()
	client, ctx := ec2.NewFromConfig(Config(account)), t.Context()
	vpcs, err := client.DescribeVpcs(ctx, nil)
	harness.Must(t, err)
	for _, vpc := range vpcs.Vpcs {
		ids = append(ids, *vpc.VpcId)
	}
	subnets, err := client.DescribeSubnets(ctx, nil)
	harness.Must(t, err)
	for _, subnet := range subnets.Subnets {
		ids = append(ids, *subnet.SubnetId)
	}
	gateways, err := client.DescribeInternetGateways(ctx, nil)
	harness.Must(t, err)
	for _, gateway := range gateways.InternetGateways {
		ids = append(ids, *gateway.InternetGatewayId)
	}
	tables, err := client.DescribeRouteTables(ctx, nil)
	harness.Must(t, err)
	for _, table := range tables.RouteTables {
		ids = append(ids, fmt.Sprintf("%s with %d routes and %d subnets", *table.RouteTableId, len(table.Routes), len(table.Associations)))
	}
	addresses, err := client.DescribeAddresses(ctx, nil)
	harness.Must(t, err)
	for _, address := range addresses.Addresses {
		ids = append(ids, *address.AllocationId)
	}
	// These two stay listed for a while once they are deleted.
	nats, err := client.DescribeNatGateways(ctx, nil)
	harness.Must(t, err)
	for _, nat := range nats.NatGateways {
		if nat.State != "deleted" {
			ids = append(ids, *nat.NatGatewayId)
		}
	}
	endpoints, err := client.DescribeVpcEndpoints(ctx, nil)
	harness.Must(t, err)
	for _, endpoint := range endpoints.VpcEndpoints {
		if endpoint.State != "deleted" {
			ids = append(ids, *endpoint.VpcEndpointId)
		}
	}
	slices.Sort(ids)
	return ids
}
