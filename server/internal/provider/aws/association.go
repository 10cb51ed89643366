package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

var associationType = &provider.Type{
	Name:       "AWS::EC2::SubnetRouteTableAssociation",
	Properties: map[string]provider.Property{"RouteTableId": requiredString, "SubnetId": requiredString},
	Attributes: map[string]provider.Attribute{"Id": {}},
	UniqueName: func(properties value.Value) value.Value {
		return uniqueName("route-table-association", properties.Get("SubnetId"))
	},
	Unmarked: true,
	Dataless: true,
	Lag:      lag,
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
	connect: func(ctx context.Context, client *ec2.Client, properties value.Value) (string, error) {
		made, err := client.AssociateRouteTable(ctx, &ec2.AssociateRouteTableInput{
			RouteTableId: text(properties, "RouteTableId"),
			SubnetId:     text(properties, "SubnetId"),
		})
		if err != nil {
			return "", err
		}
		return aws.ToString(made.AssociationId), nil
	},
	disconnect: func(ctx context.Context, client *ec2.Client, _ value.Value, found *occupant) error {
		_, err := client.DisassociateRouteTable(ctx, &ec2.DisassociateRouteTableInput{AssociationId: &found.id})
		return err
	},
	attributes: func(object provider.Object) map[string]value.Value {
		return map[string]value.Value{"Id": value.String(object.ID)}
	},
}

func observeAssociation(ctx context.Context, client *ec2.Client, properties value.Value) (*occupant, error) {
	subnetID := properties.Get("SubnetId").Text()
	tables, err := listAll(ctx, client, listRouteTables, where("association.subnet-id", subnetID))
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
