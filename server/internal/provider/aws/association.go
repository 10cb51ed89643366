package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/template/value"
)

var associationType = resource{
	name:     "AWS::EC2::SubnetRouteTableAssociation",
	takes:    []shapes{as[string]("RouteTableId SubnetId")},
	gives:    "Id",
	unique:   "SubnetId",
	dataless: true,
	kind:     associations,
}

var associations = link{
	slot: func(properties value.Value) string {
		return "the route table association of subnet " + properties.Get("SubnetId").String()
	},
	target: func(properties value.Value) string { return properties.Get("RouteTableId").Text() },
	ends: func(properties value.Value) []string {
		return []string{properties.Get("RouteTableId").Text(), properties.Get("SubnetId").Text()}
	},
	observe: observeAssociation,
	connect: func(ctx context.Context, c *connection, properties value.Value) (string, error) {
		made, err := c.ec2.AssociateRouteTable(ctx, &ec2.AssociateRouteTableInput{
			RouteTableId: text(properties, "RouteTableId"),
			SubnetId:     text(properties, "SubnetId"),
		})
		if err != nil {
			return "", err
		}
		return aws.ToString(made.AssociationId), nil
	},
	disconnect: func(ctx context.Context, c *connection, _ value.Value, found *occupant) error {
		return errOf(c.ec2.DisassociateRouteTable(ctx, &ec2.DisassociateRouteTableInput{AssociationId: &found.id}))
	},
	attributes: idAs("Id"),
}

func observeAssociation(ctx context.Context, c *connection, properties value.Value) (*occupant, error) {
	subnetID := properties.Get("SubnetId").Text()
	tables, err := listAll(ctx, c.ec2, listRouteTables, where("association.subnet-id", subnetID))
	for _, table := range tables {
		for _, association := range table.Associations {
			state := types.RouteTableAssociationStateCodeAssociated
			if association.AssociationState != nil {
				state = association.AssociationState.State
			}
			if aws.ToString(association.SubnetId) == subnetID && state != types.RouteTableAssociationStateCodeDisassociated {
				found := &occupant{
					id:      aws.ToString(association.RouteTableAssociationId),
					targets: []string{aws.ToString(table.RouteTableId)},
					pending: state != types.RouteTableAssociationStateCodeAssociated,
				}
				if state == types.RouteTableAssociationStateCodeFailed {
					found.failure = "the association failed: " + aws.ToString(association.AssociationState.StatusMessage)
				}
				return found, nil
			}
		}
	}
	return nil, err
}
