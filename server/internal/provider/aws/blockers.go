package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
)

// awsManaged ends the name of a blocker that AWS may yet remove by itself.
const awsManaged = " (managed by AWS)"

// blockerFinder names the objects that may block the delete of one which the selector describes.
type blockerFinder func(context.Context, *ec2.Client, selector) ([]string, error)

// nameBlockers adds the blockers' names to a DependencyViolation, which comes with none.
func nameBlockers(ctx context.Context, client *ec2.Client, err error, s selector, find blockerFinder) error {
	if !hasCode(err, "DependencyViolation") {
		return err
	}
	names, _ := find(ctx, client, s) // without the names, the refusal still stands
	return heldBy(err, names)
}

func heldBy(err error, names []string) error {
	if err = classify(err); !provider.InUse.Is(err) || len(names) == 0 {
		return err
	}
	slices.Sort(names)
	return &provider.Error{
		Class: provider.InUse, Lasting: !slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, awsManaged) }),
		Err: fmt.Errorf("%w It is held by %s, which Belay left alone", err, strings.Join(slices.Compact(names), ", ")),
	}
}

// interfaceRelease is how long Lambda may take to free its network interfaces.
const interfaceRelease = 20 * time.Minute

func listInterfaces(ctx context.Context, client *ec2.Client, s selector) ([]types.NetworkInterface, error) {
	return allPages(ctx, ec2.NewDescribeNetworkInterfacesPaginator(client, &ec2.DescribeNetworkInterfacesInput{Filters: s.filters}),
		func(page *ec2.DescribeNetworkInterfacesOutput) []types.NetworkInterface {
			return page.NetworkInterfaces
		})
}

func interfacesIn(ctx context.Context, client *ec2.Client, s selector) ([]string, error) {
	interfaces, err := listInterfaces(ctx, client, s)
	return pluck(interfaces, func(held types.NetworkInterface) *string {
		if aws.ToBool(held.RequesterManaged) || held.InterfaceType != "" && held.InterfaceType != types.NetworkInterfaceTypeInterface {
			return aws.String(strings.TrimSpace(aws.ToString(held.NetworkInterfaceId)+" "+aws.ToString(held.Description)) + awsManaged)
		}
		if held.Attachment != nil && aws.ToString(held.Attachment.InstanceId) != "" {
			return held.Attachment.InstanceId
		}
		if aws.ToString(held.Description) != "" {
			return aws.String(aws.ToString(held.NetworkInterfaceId) + " (" + *held.Description + ")")
		}
		return held.NetworkInterfaceId
	}), err
}

func contentsOfVPC(ctx context.Context, client *ec2.Client, s selector) ([]string, error) {
	subnets, subnetsErr := listAll(ctx, client, listSubnets, s)
	groups, groupsErr := listAll(ctx, client, listSecurityGroups, s)
	tables, tablesErr := listAll(ctx, client, listRouteTables, s)
	gateways, gatewaysErr := listAll(ctx, client, listInternetGateways, where("attachment.vpc-id", s.filters[0].Values...))
	groups = slices.DeleteFunc(groups, func(group types.SecurityGroup) bool { return aws.ToString(group.GroupName) == "default" })
	tables = slices.DeleteFunc(tables, func(table types.RouteTable) bool {
		return slices.ContainsFunc(table.Associations, func(association types.RouteTableAssociation) bool {
			return aws.ToBool(association.Main)
		})
	})
	return slices.Concat(
		pluck(subnets, func(subnet types.Subnet) *string { return subnet.SubnetId }),
		pluck(groups, func(group types.SecurityGroup) *string { return group.GroupId }),
		pluck(tables, func(table types.RouteTable) *string { return table.RouteTableId }),
		pluck(gateways, func(gateway types.InternetGateway) *string { return gateway.InternetGatewayId }),
	), errors.Join(subnetsErr, groupsErr, tablesErr, gatewaysErr)
}
