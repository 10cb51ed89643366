package aws

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

var routeTableType = &provider.Type{
	Name:       "AWS::EC2::RouteTable",
	Properties: map[string]provider.Property{"Tags": tagsProperty, "VpcId": requiredString},
	Attributes: map[string]provider.Attribute{"RouteTableId": {}},
	Check:      checkTags,
	Lag:        lag,
	Release:    time.Minute,
}

var routeTables = tagged[types.RouteTable]{
	resourceType: types.ResourceTypeRouteTable,
	create: func(ctx context.Context, client *ec2.Client, c creation) (*string, error) {
		made, err := client.CreateRouteTable(ctx, &ec2.CreateRouteTableInput{
			VpcId:             text(c.properties, "VpcId"),
			ClientToken:       c.clientToken,
			TagSpecifications: c.tags,
		})
		if err != nil || made.RouteTable == nil {
			return nil, err
		}
		return made.RouteTable.RouteTableId, nil
	},
	list: listRouteTables,
	summarize: func(table types.RouteTable) summary {
		found := summary{id: table.RouteTableId, tags: table.Tags}
		found.state.Attributes = map[string]value.Value{"RouteTableId": attribute(table.RouteTableId)}
		return found
	},
	delete: func(ctx context.Context, client *ec2.Client, table types.RouteTable) error {
		_, err := client.DeleteRouteTable(ctx, &ec2.DeleteRouteTableInput{RouteTableId: table.RouteTableId})
		return err
	},
}

func listRouteTables(ctx context.Context, client *ec2.Client, s selector) ([]types.RouteTable, *string, error) {
	page, err := client.DescribeRouteTables(ctx, &ec2.DescribeRouteTablesInput{RouteTableIds: s.ids, Filters: s.filters, NextToken: s.page})
	if err != nil {
		return nil, nil, err
	}
	return page.RouteTables, page.NextToken, nil
}
