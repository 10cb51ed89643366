package aws

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

var internetGatewayType = &provider.Type{
	Name:       "AWS::EC2::InternetGateway",
	Properties: map[string]provider.Property{"Tags": tagsProperty},
	Attributes: map[string]provider.Attribute{"InternetGatewayId": {}},
	Check:      checkTags,
	Lag:        lag,
	Release:    time.Minute,
}

var internetGateways = tagged[types.InternetGateway]{
	resourceType: types.ResourceTypeInternetGateway,
	create: func(ctx context.Context, client *ec2.Client, c creation) (*string, error) {
		made, err := client.CreateInternetGateway(ctx, &ec2.CreateInternetGatewayInput{TagSpecifications: c.tags})
		if err != nil || made.InternetGateway == nil {
			return nil, err
		}
		return made.InternetGateway.InternetGatewayId, nil
	},
	list: listInternetGateways,
	summarize: func(gateway types.InternetGateway) summary {
		found := summary{id: gateway.InternetGatewayId, tags: gateway.Tags}
		found.state.Attributes = map[string]value.Value{"InternetGatewayId": attribute(gateway.InternetGatewayId)}
		return found
	},
	delete: func(ctx context.Context, client *ec2.Client, gateway types.InternetGateway) error {
		_, err := client.DeleteInternetGateway(ctx, &ec2.DeleteInternetGatewayInput{InternetGatewayId: gateway.InternetGatewayId})
		return err
	},
}

func listInternetGateways(ctx context.Context, client *ec2.Client, s selector) ([]types.InternetGateway, *string, error) {
	page, err := client.DescribeInternetGateways(ctx, &ec2.DescribeInternetGatewaysInput{InternetGatewayIds: s.ids, Filters: s.filters, NextToken: s.page})
	if err != nil {
		return nil, nil, err
	}
	return page.InternetGateways, page.NextToken, nil
}
