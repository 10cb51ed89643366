package aws

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

var endpointType = &provider.Type{
	Name: "AWS::EC2::VPCEndpoint",
	Properties: map[string]provider.Property{
		"PolicyDocument":    {},
		"PrivateDnsEnabled": offByDefault,
		"RouteTableIds":     {Kind: provider.StringList},
		"SecurityGroupIds":  {Kind: provider.StringList},
		"ServiceName":       requiredString,
		"SubnetIds":         {Kind: provider.StringList},
		"Tags":              tagsProperty,
		"VpcEndpointType":   {Kind: provider.String, Replaces: true, Default: value.String("Gateway")},
		"VpcId":             requiredString,
	},
	Attributes: map[string]provider.Attribute{
		"CreationTimestamp": {}, "Id": {}, "DnsEntries": {Volatile: true}, "NetworkInterfaceIds": {Volatile: true},
	},
	Check:   rules(oneOf("VpcEndpointType", "Gateway", "Interface", "GatewayLoadBalancer"), checkPolicy, checkTags),
	Lag:     lag,
	Release: time.Minute,
}

func checkPolicy(properties value.Value) []provider.Problem {
	policy := properties.Get("PolicyDocument")
	if policy.IsNull() || policy.IsUnknown() {
		return nil
	}
	if parsed, _ := value.ParseJSON(policy.Text()); policy.Kind() != value.KindMap && parsed.Kind() != value.KindMap {
		return []provider.Problem{provider.Problemf("PolicyDocument", "must be a map, or the JSON text of one, but is %s.", policy)}
	}
	return nil
}

func policyOf(properties value.Value) *string {
	if policy := properties.Get("PolicyDocument"); policy.Kind() == value.KindMap {
		return aws.String(policy.JSON())
	}
	return text(properties, "PolicyDocument")
}

var endpoints = tagged[types.VpcEndpoint]{
	resourceType: types.ResourceTypeVpcEndpoint,
	create:       createEndpoint,
	list:         listEndpoints,
	summarize:    summarizeEndpoint,
	configure:    configureEndpoint,
	delete:       deleteEndpoint,
}

func createEndpoint(ctx context.Context, client *ec2.Client, c creation) (*string, error) {
	input := &ec2.CreateVpcEndpointInput{
		PolicyDocument:    policyOf(c.properties),
		RouteTableIds:     texts(c.properties, "RouteTableIds"),
		SecurityGroupIds:  texts(c.properties, "SecurityGroupIds"),
		ServiceName:       text(c.properties, "ServiceName"),
		SubnetIds:         texts(c.properties, "SubnetIds"),
		VpcEndpointType:   types.VpcEndpointType(c.properties.Get("VpcEndpointType").Text()),
		VpcId:             text(c.properties, "VpcId"),
		ClientToken:       c.clientToken,
		TagSpecifications: c.tags,
	}
	// CloudFormation's default is false, whatever the API's may be.
	if private := flag(c.properties, "PrivateDnsEnabled"); private || input.VpcEndpointType == types.VpcEndpointTypeInterface {
		input.PrivateDnsEnabled = &private
	}
	made, err := client.CreateVpcEndpoint(ctx, input)
	if err != nil || made.VpcEndpoint == nil {
		return nil, err
	}
	return made.VpcEndpoint.VpcEndpointId, nil
}

// isIn ignores case, since EC2 sends "available" where the SDK has "Available".
func isIn(endpoint types.VpcEndpoint, states ...types.State) bool {
	return slices.ContainsFunc(states, func(state types.State) bool { return strings.EqualFold(string(state), string(endpoint.State)) })
}

func summarizeEndpoint(endpoint types.VpcEndpoint) summary {
	found := summary{id: endpoint.VpcEndpointId, tags: endpoint.Tags, gone: isIn(endpoint, types.StateDeleted)}
	// Acceptance is up to the service's owner, and may be days away.
	found.state.Phase = readyIf(isIn(endpoint, types.StateAvailable, types.StatePendingAcceptance))
	if isIn(endpoint, types.StateFailed, types.StateRejected, types.StateExpired) {
		found.state.Phase, found.state.Reason = provider.Failed, "the endpoint's state is "+strings.ToLower(string(endpoint.State))
		if endpoint.LastError != nil && endpoint.LastError.Message != nil {
			found.state.Reason += ": " + *endpoint.LastError.Message
		}
	}
	var entries []string
	for _, entry := range endpoint.DnsEntries {
		entries = append(entries, aws.ToString(entry.HostedZoneId)+":"+aws.ToString(entry.DnsName))
	}
	found.state.Attributes = map[string]value.Value{
		"CreationTimestamp":   value.String(aws.ToTime(endpoint.CreationTimestamp).UTC().Format(time.UnixDate)),
		"DnsEntries":          value.Strings(entries...),
		"Id":                  attribute(endpoint.VpcEndpointId),
		"NetworkInterfaceIds": value.Strings(endpoint.NetworkInterfaceIds...),
	}
	return found
}

func configureEndpoint(ctx context.Context, client *ec2.Client, object provider.Object, endpoint types.VpcEndpoint) error {
	change := &ec2.ModifyVpcEndpointInput{VpcEndpointId: endpoint.VpcEndpointId}
	change.AddRouteTableIds, change.RemoveRouteTableIds = memberChanges(object, "RouteTableIds", endpoint.RouteTableIds)
	change.AddSubnetIds, change.RemoveSubnetIds = memberChanges(object, "SubnetIds", endpoint.SubnetIds)
	if object.Changed("SecurityGroupIds") && endpoint.VpcEndpointType == types.VpcEndpointTypeInterface {
		// An endpoint that is given no group has the VPC's default one.
		fallback, err := defaultSecurityGroup(ctx, client, aws.ToString(endpoint.VpcId))
		if err != nil {
			return err
		}
		var groups []string
		for _, group := range endpoint.Groups {
			groups = append(groups, aws.ToString(group.GroupId))
		}
		change.AddSecurityGroupIds, change.RemoveSecurityGroupIds = memberChanges(object, "SecurityGroupIds", groups, fallback)
	}
	if object.Changed("PrivateDnsEnabled") {
		change.PrivateDnsEnabled = aws.Bool(flag(object.Properties, "PrivateDnsEnabled"))
	}
	if object.Changed("PolicyDocument") {
		if change.PolicyDocument = policyOf(object.Properties); change.PolicyDocument == nil {
			change.ResetPolicy = aws.Bool(true)
		}
	}

	members := slices.Concat(change.AddRouteTableIds, change.RemoveRouteTableIds, change.AddSubnetIds, change.RemoveSubnetIds,
		change.AddSecurityGroupIds, change.RemoveSecurityGroupIds)
	if len(members) == 0 && !object.Changed("PrivateDnsEnabled", "PolicyDocument") {
		return nil
	}
	if isIn(endpoint, types.StatePending) {
		return provider.Transient.Errorf("endpoint %s is still busy with an earlier change", object.ID)
	}
	_, err := client.ModifyVpcEndpoint(ctx, change)
	return err
}

// memberChanges returns what brings a list property's current members to the
// object's. Members that we never asked for stay. fallback stands for an empty list.
func memberChanges(object provider.Object, property string, current []string, fallback ...string) (add, remove []string) {
	members := func(spec provider.Spec) []string {
		if listed := texts(spec.Properties, property); len(listed) > 0 {
			return listed
		}
		return fallback
	}
	var earlier []string
	for _, spec := range object.Earlier {
		earlier = append(earlier, members(spec)...)
	}
	wanted, others := members(object.Spec), without(current, earlier)
	return without(wanted, current), without(current, slices.Concat(wanted, others))
}

func deleteEndpoint(ctx context.Context, client *ec2.Client, endpoint types.VpcEndpoint) error {
	if isIn(endpoint, types.StateDeleting) {
		return nil
	}
	input := &ec2.DeleteVpcEndpointsInput{VpcEndpointIds: []string{aws.ToString(endpoint.VpcEndpointId)}}
	result, err := client.DeleteVpcEndpoints(ctx, input)
	if hasCode(err, "InvalidRoute.NotFound") {
		// moto trips over a table that was added after creation. Passed on, this
		// error would say that the endpoint is gone.
		if _, err := client.ModifyVpcEndpoint(ctx, &ec2.ModifyVpcEndpointInput{
			VpcEndpointId:       endpoint.VpcEndpointId,
			RemoveRouteTableIds: endpoint.RouteTableIds,
		}); err != nil {
			return err
		}
		result, err = client.DeleteVpcEndpoints(ctx, input)
	}
	if err != nil {
		return err
	}
	// This call reports its failures inside a successful reply.
	for _, item := range result.Unsuccessful {
		if item.Error != nil {
			code := aws.ToString(item.Error.Code)
			return classOfRefusal(code, 0).Errorf("DeleteVpcEndpoints: %s: %s", code, aws.ToString(item.Error.Message))
		}
	}
	return nil
}

func listEndpoints(ctx context.Context, client *ec2.Client, s selector) ([]types.VpcEndpoint, *string, error) {
	page, err := client.DescribeVpcEndpoints(ctx, &ec2.DescribeVpcEndpointsInput{VpcEndpointIds: s.ids, Filters: s.filters, NextToken: s.page})
	if err != nil {
		return nil, nil, err
	}
	return page.VpcEndpoints, page.NextToken, nil
}
