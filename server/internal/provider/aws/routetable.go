package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var routeTableType = resource{
	name:  "AWS::EC2::RouteTable",
	takes: []shapes{as[string]("VpcId"), tagsProperty},
	gives: "RouteTableId",
	kind:  routeTables.marked(),
}

var routeTables = tagged[types.RouteTable]{
	resourceType: types.ResourceTypeRouteTable,
	create: func(ctx context.Context, client *ec2.Client, c creation, tags []types.TagSpecification) (*string, error) {
		made, err := client.CreateRouteTable(ctx, &ec2.CreateRouteTableInput{
			VpcId:             text(c.properties, "VpcId"),
			ClientToken:       c.clientToken,
			TagSpecifications: tags,
		})
		if err != nil || made.RouteTable == nil {
			return nil, err
		}
		return made.RouteTable.RouteTableId, nil
	},
	list: listRouteTables,
	summarize: func(table types.RouteTable) summary {
		found := summary{id: table.RouteTableId, tags: tagMap(table.Tags)}
		found.state.Attributes = map[string]value.Value{"RouteTableId": attribute(table.RouteTableId)}
		return found
	},
	children: routeTableChildren,
	sever: func(ctx context.Context, client *ec2.Client, _ provider.Object, table types.RouteTable) error {
		return each(table.Associations, func(association types.RouteTableAssociation) error {
			request := &ec2.DisassociateRouteTableInput{AssociationId: association.RouteTableAssociationId}
			return unlessMissing(client.DisassociateRouteTable(ctx, request))
		})
	},
	delete: func(ctx context.Context, client *ec2.Client, _ provider.Object, table types.RouteTable) error {
		return errOf(client.DeleteRouteTable(ctx, &ec2.DeleteRouteTableInput{RouteTableId: table.RouteTableId}))
	},
}

func listRouteTables(ctx context.Context, client *ec2.Client, s selector) ([]types.RouteTable, *string, error) {
	page, err := client.DescribeRouteTables(ctx, &ec2.DescribeRouteTablesInput{RouteTableIds: s.ids, Filters: s.filters, NextToken: s.page})
	if err != nil {
		return nil, nil, err
	}
	return page.RouteTables, page.NextToken, nil
}
