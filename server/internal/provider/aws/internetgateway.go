package aws

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var internetGatewayType = resource{
	name:    "AWS::EC2::InternetGateway",
	takes:   []shapes{tagsProperty},
	gives:   "InternetGatewayId",
	release: 5 * time.Minute,
	kind:    internetGateways.marked(),
}

var internetGateways = tagged[types.InternetGateway]{
	resourceType: types.ResourceTypeInternetGateway,
	create: func(ctx context.Context, client *ec2.Client, c creation, tags []types.TagSpecification) (*string, error) {
		made, err := client.CreateInternetGateway(ctx, &ec2.CreateInternetGatewayInput{TagSpecifications: tags})
		if err != nil || made.InternetGateway == nil {
			return nil, err
		}
		return made.InternetGateway.InternetGatewayId, nil
	},
	list: listInternetGateways,
	summarize: func(gateway types.InternetGateway) summary {
		found := summary{id: gateway.InternetGatewayId, tags: tagMap(gateway.Tags)}
		found.state.Attributes = map[string]value.Value{"InternetGatewayId": attribute(gateway.InternetGatewayId)}
		return found
	},
	children: gatewayChildren,
	sever: func(ctx context.Context, client *ec2.Client, _ provider.Object, gateway types.InternetGateway) error {
		return each(gateway.Attachments, func(attachment types.InternetGatewayAttachment) error {
			return detachGateway(ctx, client, gateway.InternetGatewayId, attachment.VpcId)
		})
	},
	delete: func(ctx context.Context, client *ec2.Client, _ provider.Object, gateway types.InternetGateway) error {
		return errOf(client.DeleteInternetGateway(ctx, &ec2.DeleteInternetGatewayInput{InternetGatewayId: gateway.InternetGatewayId}))
	},
}

func listInternetGateways(ctx context.Context, client *ec2.Client, s selector) ([]types.InternetGateway, *string, error) {
	page, err := client.DescribeInternetGateways(ctx, &ec2.DescribeInternetGatewaysInput{
		InternetGatewayIds: s.ids,
		Filters:            s.filters,
		NextToken:          s.page,
	})
	if err != nil {
		return nil, nil, err
	}
	return page.InternetGateways, page.NextToken, nil
}

var egressGatewayType = resource{
	name:  "AWS::EC2::EgressOnlyInternetGateway",
	takes: []shapes{as[string]("VpcId"), tagsProperty},
	gives: "Id",
	kind: tagged[types.EgressOnlyInternetGateway]{
		resourceType: types.ResourceTypeEgressOnlyInternetGateway,
		create: func(ctx context.Context, client *ec2.Client, asked creation, tags []types.TagSpecification) (*string, error) {
			made, err := client.CreateEgressOnlyInternetGateway(ctx,
				fill(&ec2.CreateEgressOnlyInternetGatewayInput{ClientToken: asked.clientToken, TagSpecifications: tags}, asked.properties))
			return orZero(orZero(made).EgressOnlyInternetGateway).EgressOnlyInternetGatewayId, err
		},
		list: func(ctx context.Context, client *ec2.Client, s selector) ([]types.EgressOnlyInternetGateway, *string, error) {
			page, err := client.DescribeEgressOnlyInternetGateways(ctx,
				&ec2.DescribeEgressOnlyInternetGatewaysInput{EgressOnlyInternetGatewayIds: s.ids, Filters: s.filters, NextToken: s.page})
			return orZero(page).EgressOnlyInternetGateways, orZero(page).NextToken, err
		},
		summarize: func(gateway types.EgressOnlyInternetGateway) summary {
			id := gateway.EgressOnlyInternetGatewayId
			return summary{id: id, tags: tagMap(gateway.Tags), state: outputs(args{"Id": id})}
		},
		delete: func(ctx context.Context, client *ec2.Client, _ provider.Object, gateway types.EgressOnlyInternetGateway) error {
			return errOf(client.DeleteEgressOnlyInternetGateway(ctx,
				&ec2.DeleteEgressOnlyInternetGatewayInput{EgressOnlyInternetGatewayId: gateway.EgressOnlyInternetGatewayId}))
		},
	}.marked(),
}
