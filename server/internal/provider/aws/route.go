package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var (
	routeDestinations = []string{"DestinationCidrBlock", "DestinationIpv6CidrBlock", "DestinationPrefixListId"}
	routeTargets      = []string{
		"CarrierGatewayId", "CoreNetworkArn", "EgressOnlyInternetGatewayId", "GatewayId", "InstanceId", "LocalGatewayId",
		"NatGatewayId", "NetworkInterfaceId", "TransitGatewayId", "VpcEndpointId", "VpcPeeringConnectionId",
	}
)

var routeType = resource{
	name:  "AWS::EC2::Route",
	takes: []shapes{from[ec2.CreateRouteInput]("RouteTableId " + strings.Join(slices.Concat(routeDestinations, routeTargets), " "))},
	gives: "CidrBlock",
	check: rules(exactlyOne(routeDestinations...), exactlyOne(routeTargets...),
		ipv4Block("DestinationCidrBlock"), ipv6Block("DestinationIpv6CidrBlock")),
	uniqueName: func(properties value.Value) value.Value {
		return uniqueName("route", properties.Get("RouteTableId"), destinationOf(properties))
	},
	dataless: true,
	kind:     routes,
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
	disconnect: func(ctx context.Context, c *connection, properties value.Value, _ *occupant) error {
		return errOf(c.ec2.DeleteRoute(ctx, fill(&ec2.DeleteRouteInput{}, routeRequest(properties))))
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

func observeRoute(ctx context.Context, c *connection, properties value.Value) (*occupant, error) {
	tables, err := listAll(ctx, c.ec2, listRouteTables, withID(properties.Get("RouteTableId").Text()))
	for _, table := range tables {
		for _, route := range table.Routes {
			destination := attribute(cmp.Or(route.DestinationCidrBlock, route.DestinationIpv6CidrBlock, route.DestinationPrefixListId))
			// A propagated route can share its destination with a static one.
			if route.Origin != types.RouteOriginEnableVgwRoutePropagation && network(destination).Equal(destinationOf(properties)) {
				// An endpoint is reported as a gateway, and an instance with its interface.
				targets := aws.ToStringSlice([]*string{
					route.CarrierGatewayId, route.CoreNetworkArn, route.EgressOnlyInternetGatewayId, route.GatewayId, route.InstanceId,
					route.LocalGatewayId, route.NatGatewayId, route.NetworkInterfaceId,
					route.TransitGatewayId, route.VpcPeeringConnectionId,
				})
				return &occupant{id: routeID(properties), targets: without(targets, []string{""})}, nil
			}
		}
	}
	return nil, err
}

func routeRequest(properties value.Value) value.Value {
	return with(properties, args{given(properties, routeDestinations...)[0]: destinationOf(properties)})
}

func createRoute(ctx context.Context, c *connection, properties value.Value) (string, error) {
	return routeID(properties), errOf(c.ec2.CreateRoute(ctx, fill(&ec2.CreateRouteInput{}, routeRequest(properties))))
}

func replaceRoute(ctx context.Context, c *connection, properties value.Value, found *occupant) error {
	if found == nil {
		return errOf(createRoute(ctx, c, properties))
	}
	return errOf(c.ec2.ReplaceRoute(ctx, fill(&ec2.ReplaceRouteInput{}, routeRequest(properties))))
}
