package aws

import (
	"cmp"
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

var (
	routeDestinations = []string{"DestinationCidrBlock", "DestinationIpv6CidrBlock", "DestinationPrefixListId"}
	routeTargets      = []string{
		"CarrierGatewayId", "CoreNetworkArn", "EgressOnlyInternetGatewayId", "GatewayId", "InstanceId", "LocalGatewayId",
		"NatGatewayId", "NetworkInterfaceId", "TransitGatewayId", "VpcEndpointId", "VpcPeeringConnectionId",
	}
)

var routeType = &provider.Type{
	Name:       "AWS::EC2::Route",
	Properties: routeProperties(),
	Attributes: map[string]provider.Attribute{"CidrBlock": {}},
	Check: rules(exactlyOne(routeDestinations...), exactlyOne(routeTargets...),
		ipv4Block("DestinationCidrBlock"), ipv6Block("DestinationIpv6CidrBlock")),
	UniqueName: func(properties value.Value) value.Value {
		return uniqueName("route", properties.Get("RouteTableId"), destinationOf(properties))
	},
	Unmarked: true,
	Dataless: true,
	Lag:      lag,
}

func routeProperties() map[string]provider.Property {
	properties := map[string]provider.Property{"RouteTableId": requiredString}
	for _, name := range routeDestinations {
		properties[name] = fixedString
	}
	for _, name := range routeTargets {
		properties[name] = provider.Property{Kind: provider.String}
	}
	return properties
}

var routes = link{
	slot: func(properties value.Value) string {
		return "the route to " + destinationOf(properties).String() + " in table " + properties.Get("RouteTableId").String()
	},
	target: func(properties value.Value) string { return firstOf(properties, routeTargets).Text() },
	ends: func(properties value.Value) []string {
		return []string{properties.Get("RouteTableId").Text(), firstOf(properties, routeTargets).Text()}
	},
	observe: observeRoute,
	connect: createRoute,
	repoint: replaceRoute,
	disconnect: func(ctx context.Context, client *ec2.Client, properties value.Value, _ *occupant) error {
		route := routeInput(properties)
		_, err := client.DeleteRoute(ctx, &ec2.DeleteRouteInput{
			RouteTableId:             route.RouteTableId,
			DestinationCidrBlock:     route.DestinationCidrBlock,
			DestinationIpv6CidrBlock: route.DestinationIpv6CidrBlock,
			DestinationPrefixListId:  route.DestinationPrefixListId,
		})
		return err
	},
	attributes: func(object provider.Object) map[string]value.Value {
		return map[string]value.Value{"CidrBlock": destinationOf(object.Properties)}
	},
}

func firstOf(properties value.Value, names []string) value.Value {
	if set := given(properties, names...); len(set) > 0 {
		return properties.Get(set[0])
	}
	return value.Null()
}

func destinationOf(properties value.Value) value.Value {
	return network(firstOf(properties, routeDestinations))
}

// routeID is CloudFormation's, except that a secret destination is masked.
func routeID(properties value.Value) string {
	destination := destinationOf(properties)
	if destination.IsSensitive() {
		destination = value.String(value.Mask)
	}
	return properties.Get("RouteTableId").Text() + "|" + destination.Text()
}

func observeRoute(ctx context.Context, client *ec2.Client, properties value.Value) (*occupant, error) {
	tables, err := listAll(ctx, client, listRouteTables, withID(properties.Get("RouteTableId").Text()))
	for _, table := range tables {
		for _, route := range table.Routes {
			destination := attribute(cmp.Or(route.DestinationCidrBlock, route.DestinationIpv6CidrBlock, route.DestinationPrefixListId))
			// A propagated route can share its destination with a static one.
			if route.Origin != types.RouteOriginEnableVgwRoutePropagation && network(destination).Equal(destinationOf(properties)) {
				// An endpoint is reported as a gateway, and an instance with its interface.
				targets := aws.ToStringSlice([]*string{
					route.CarrierGatewayId, route.CoreNetworkArn, route.EgressOnlyInternetGatewayId, route.GatewayId, route.InstanceId,
					route.LocalGatewayId, route.NatGatewayId, route.NetworkInterfaceId, route.TransitGatewayId, route.VpcPeeringConnectionId,
				})
				return &occupant{id: routeID(properties), targets: without(targets, []string{""})}, nil
			}
		}
	}
	return nil, err
}

func routeInput(properties value.Value) *ec2.CreateRouteInput {
	fields := properties.Fields()
	for _, name := range given(properties, routeDestinations...) {
		fields[name] = network(fields[name])
	}
	properties = value.Map(fields)
	return &ec2.CreateRouteInput{
		RouteTableId:                text(properties, "RouteTableId"),
		DestinationCidrBlock:        text(properties, "DestinationCidrBlock"),
		DestinationIpv6CidrBlock:    text(properties, "DestinationIpv6CidrBlock"),
		DestinationPrefixListId:     text(properties, "DestinationPrefixListId"),
		CarrierGatewayId:            text(properties, "CarrierGatewayId"),
		CoreNetworkArn:              text(properties, "CoreNetworkArn"),
		EgressOnlyInternetGatewayId: text(properties, "EgressOnlyInternetGatewayId"),
		GatewayId:                   text(properties, "GatewayId"),
		InstanceId:                  text(properties, "InstanceId"),
		LocalGatewayId:              text(properties, "LocalGatewayId"),
		NatGatewayId:                text(properties, "NatGatewayId"),
		NetworkInterfaceId:          text(properties, "NetworkInterfaceId"),
		TransitGatewayId:            text(properties, "TransitGatewayId"),
		VpcEndpointId:               text(properties, "VpcEndpointId"),
		VpcPeeringConnectionId:      text(properties, "VpcPeeringConnectionId"),
	}
}

func createRoute(ctx context.Context, client *ec2.Client, properties value.Value) (string, error) {
	_, err := client.CreateRoute(ctx, routeInput(properties))
	return routeID(properties), err
}

func replaceRoute(ctx context.Context, client *ec2.Client, properties value.Value, found *occupant) error {
	if found == nil {
		_, err := createRoute(ctx, client, properties)
		return err
	}
	route := routeInput(properties)
	_, err := client.ReplaceRoute(ctx, &ec2.ReplaceRouteInput{
		RouteTableId:                route.RouteTableId,
		DestinationCidrBlock:        route.DestinationCidrBlock,
		DestinationIpv6CidrBlock:    route.DestinationIpv6CidrBlock,
		DestinationPrefixListId:     route.DestinationPrefixListId,
		CarrierGatewayId:            route.CarrierGatewayId,
		CoreNetworkArn:              route.CoreNetworkArn,
		EgressOnlyInternetGatewayId: route.EgressOnlyInternetGatewayId,
		GatewayId:                   route.GatewayId,
		InstanceId:                  route.InstanceId,
		LocalGatewayId:              route.LocalGatewayId,
		NatGatewayId:                route.NatGatewayId,
		NetworkInterfaceId:          route.NetworkInterfaceId,
		TransitGatewayId:            route.TransitGatewayId,
		VpcEndpointId:               route.VpcEndpointId,
		VpcPeeringConnectionId:      route.VpcPeeringConnectionId,
	})
	return err
}
