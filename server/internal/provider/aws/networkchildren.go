package aws

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
)

// This file lists the children of a VPC's parts. What EC2 makes by itself is left out.

func gatewayChildren(_ context.Context, _ *ec2.Client, gateway types.InternetGateway) ([]provider.Child, error) {
	vpcs := pluck(gateway.Attachments, func(attachment types.InternetGatewayAttachment) *string { return attachment.VpcId })
	return withPeers("the attachment to", "AWS::EC2::VPC", vpcs), nil
}

func routeTableChildren(_ context.Context, _ *ec2.Client, table types.RouteTable) ([]provider.Child, error) {
	users := pluck(table.Associations, func(association types.RouteTableAssociation) *string {
		return cmp.Or(association.SubnetId, association.GatewayId, association.RouteTableAssociationId)
	})
	return append(withPeers("the association with", "AWS::EC2::Subnet", users), routesOf(table)...), nil
}

// routeTargetTypes has the type of a route's target, by the start of its ID.
var routeTargetTypes = map[string]string{
	"cagw": "AWS::EC2::CarrierGateway", "eigw": "AWS::EC2::EgressOnlyInternetGateway", "eni": "AWS::EC2::NetworkInterface",
	"i": "AWS::EC2::Instance", "igw": "AWS::EC2::InternetGateway", "nat": "AWS::EC2::NatGateway", "pcx": "AWS::EC2::VPCPeeringConnection",
	"tgw": "AWS::EC2::TransitGateway", "vgw": "AWS::EC2::VPNGateway", "vpce": "AWS::EC2::VPCEndpoint",
}

// routesOf returns each route as a link to its target. It skips a route whose target is gone, as that carries no traffic.
func routesOf(table types.RouteTable) (children []provider.Child) {
	for _, route := range table.Routes {
		target := aws.ToString(cmp.Or(route.InstanceId, route.NatGatewayId, route.GatewayId,
			route.EgressOnlyInternetGatewayId, route.NetworkInterfaceId,
			route.TransitGatewayId, route.VpcPeeringConnectionId, route.CarrierGatewayId, route.LocalGatewayId, route.CoreNetworkArn))
		if target == "local" || route.Origin == types.RouteOriginEnableVgwRoutePropagation || route.State == types.RouteStateBlackhole {
			continue
		}
		destination := aws.ToString(cmp.Or(route.DestinationCidrBlock, route.DestinationIpv6CidrBlock, route.DestinationPrefixListId))
		prefix, _, _ := strings.Cut(target, "-")
		children = append(children, provider.Child{
			Description: fmt.Sprintf("the route to %s through %s in %s", destination, target, aws.ToString(table.RouteTableId)),
			Peer:        provider.Peer{Type: routeTargetTypes[prefix], ID: target},
		})
	}
	return children
}

func aclChildren(_ context.Context, _ *ec2.Client, acl types.NetworkAcl) ([]provider.Child, error) {
	subnets := pluck(acl.Associations, func(association types.NetworkAclAssociation) *string { return association.SubnetId })
	return append(withPeers("the association with", "AWS::EC2::Subnet", subnets), entriesOf(acl)...), nil
}

// lastACLRule is the highest number that a user can give an entry.
const lastACLRule = 32766

func entriesOf(acl types.NetworkAcl) (children []provider.Child) {
	for _, entry := range acl.Entries {
		number := aws.ToInt32(entry.RuleNumber)
		block := aws.ToString(cmp.Or(entry.CidrBlock, entry.Ipv6CidrBlock))
		allowsAll := entry.RuleAction == types.RuleActionAllow && aws.ToString(entry.Protocol) == "-1" && strings.HasSuffix(block, "/0")
		if number > lastACLRule || aws.ToBool(acl.IsDefault) && allowsAll {
			continue
		}
		children = append(children, provider.Child{
			Description: fmt.Sprintf("the %s entry %d of %s", directions[aws.ToBool(entry.Egress)], number, aws.ToString(acl.NetworkAclId)),
		})
	}
	return children
}

var directions = map[bool]string{false: "ingress", true: "egress"}

// groupChildren takes a marked rule for an object of its own, and an unmarked one
// that names another group for a link to that group.
func groupChildren(ctx context.Context, client *ec2.Client, group types.SecurityGroup) (children []provider.Child, err error) {
	id := aws.ToString(group.GroupId)
	rules, err := listAll(ctx, client, listGroupRules, where("group-id", id))
	for _, rule := range rules {
		granted := grantOf(rule)
		ruleID := aws.ToString(rule.SecurityGroupRuleId)
		peer := provider.Peer{Type: "AWS::EC2::SecurityGroup", ID: granted.peer}
		switch marked := provider.MarkOf(tagMap(rule.Tags)).Token != ""; {
		case marked && granted.egress:
			peer = provider.Peer{Type: "AWS::EC2::SecurityGroupEgress", ID: ruleID}
		case marked:
			peer = provider.Peer{Type: "AWS::EC2::SecurityGroupIngress", ID: ruleID}
		case granted == defaultEgress || granted == defaultIPv6Egress || granted.peer == id:
			continue
		}
		children = append(children, provider.Child{
			Description: fmt.Sprintf("the %s rule %s of %s, for %s", directions[granted.egress], ruleID, id, granted.peer), Peer: peer,
		})
	}
	return children, err
}

// vpcChildren lists what was added to the main route table, the default ACL and the default group.
func vpcChildren(ctx context.Context, client *ec2.Client, vpc types.Vpc) (children []provider.Child, err error) {
	inVPC := where("vpc-id", aws.ToString(vpc.VpcId))
	tables, tablesErr := listAll(ctx, client, listRouteTables, inVPC)
	for _, table := range tables {
		isMain := func(association types.RouteTableAssociation) bool { return aws.ToBool(association.Main) }
		if slices.ContainsFunc(table.Associations, isMain) {
			children = append(children, routesOf(table)...)
		}
	}
	acls, aclsErr := listAll(ctx, client, listNetworkACLs, inVPC)
	for _, acl := range acls {
		if aws.ToBool(acl.IsDefault) {
			children = append(children, entriesOf(acl)...)
		}
	}
	defaults, err := listAll(ctx, client, listSecurityGroups, inVPC.and("group-name", "default"))
	if len(defaults) > 0 && err == nil {
		var rules []provider.Child
		rules, err = groupChildren(ctx, client, defaults[0])
		children = append(children, rules...)
	}
	return children, cmp.Or(tablesErr, aclsErr, err)
}
