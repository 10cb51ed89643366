package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var natGatewayType = resource{
	name:     "AWS::EC2::NatGateway",
	takes:    []shapes{as[string]("AllocationId ConnectivityType PrivateIpAddress SubnetId"), tagsProperty},
	gives:    "NatGatewayId",
	required: "SubnetId",
	defaults: args{"ConnectivityType": "public"},
	check:    rules(oneOf("ConnectivityType", "public", "private"), checkNATAddress),
	kind:     natGateways.marked(),
}

func checkNATAddress(properties value.Value) []provider.Problem {
	connectivity := properties.Get("ConnectivityType").Text()
	address := properties.Get("AllocationId")
	switch {
	case connectivity == "public" && address.IsNull():
		return []provider.Problem{provider.Problemf("AllocationId", "a public NAT gateway needs one. Give that of an AWS::EC2::EIP.")}
	case connectivity == "private" && address.IsScalar():
		return []provider.Problem{provider.Problemf("AllocationId", "a private NAT gateway cannot have one. Remove it.")}
	}
	return nil
}

var natGateways = tagged[types.NatGateway]{
	resourceType: types.ResourceTypeNatgateway,
	create:       createNATGateway,
	list:         listNATGateways,
	summarize:    summarizeNATGateway,
	delete: func(ctx context.Context, client *ec2.Client, _ provider.Object, gateway types.NatGateway) error {
		if gateway.State == types.NatGatewayStateDeleting {
			return nil
		}
		return errOf(client.DeleteNatGateway(ctx, &ec2.DeleteNatGatewayInput{NatGatewayId: gateway.NatGatewayId}))
	},
}

func createNATGateway(ctx context.Context, client *ec2.Client, c creation, tags []types.TagSpecification) (*string, error) {
	made, err := client.CreateNatGateway(ctx, &ec2.CreateNatGatewayInput{
		AllocationId:      text(c.properties, "AllocationId"),
		ConnectivityType:  types.ConnectivityType(c.properties.Get("ConnectivityType").Text()),
		PrivateIpAddress:  text(c.properties, "PrivateIpAddress"),
		SubnetId:          text(c.properties, "SubnetId"),
		ClientToken:       c.clientToken,
		TagSpecifications: tags,
	})
	if err != nil || made.NatGateway == nil {
		return nil, err
	}
	return made.NatGateway.NatGatewayId, nil
}

func summarizeNATGateway(gateway types.NatGateway) summary {
	found := summary{id: gateway.NatGatewayId, tags: tagMap(gateway.Tags), gone: gateway.State == types.NatGatewayStateDeleted}
	found.state.Phase = readyIf(gateway.State == types.NatGatewayStateAvailable)
	if gateway.State == types.NatGatewayStateFailed {
		found.inert = true
		found.state.Phase = provider.Failed
		found.state.Reason = aws.ToString(gateway.FailureCode) + ": " + aws.ToString(gateway.FailureMessage)
	}
	found.state.Attributes = map[string]value.Value{"NatGatewayId": attribute(gateway.NatGatewayId)}
	return found
}

func listNATGateways(ctx context.Context, client *ec2.Client, s selector) ([]types.NatGateway, *string, error) {
	page, err := client.DescribeNatGateways(ctx, &ec2.DescribeNatGatewaysInput{NatGatewayIds: s.ids, Filter: s.filters, NextToken: s.page})
	if err != nil {
		return nil, nil, err
	}
	return page.NatGateways, page.NextToken, nil
}
