package aws

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

// catalogue lists the objects of a parameter type by ID, each with what
// Fn::ValueOf reads. An id narrows the search, but others may be listed too.
type catalogue func(ctx context.Context, client *ec2.Client, id *string) (map[string]value.Value, error)

// catalogues leaves out images: they are too many to list, and one that is
// deregistered must not block the stacks whose instances it started.
var catalogues = map[string]catalogue{
	"AWS::EC2::AvailabilityZone::Name": catalogueOf(listZones, "zone-name", nil, func(zone types.AvailabilityZone) summary {
		return summary{id: zone.ZoneName}
	}),
	"AWS::EC2::KeyPair::KeyName": catalogueOf(listKeyPairs, "key-name", nil, func(pair types.KeyPairInfo) summary {
		return summary{id: pair.KeyName, tags: tagMap(pair.Tags)}
	}),
	"AWS::EC2::SecurityGroup::GroupName": catalogueOf(listSecurityGroups, "group-name", nil, func(group types.SecurityGroup) summary {
		return summary{id: group.GroupName, tags: tagMap(group.Tags)}
	}),
	"AWS::EC2::SecurityGroup::Id": catalogueOf(listSecurityGroups, "group-id", nil, func(group types.SecurityGroup) summary {
		found := summary{id: group.GroupId, tags: tagMap(group.Tags)}
		found.state.Attributes = map[string]value.Value{"VpcId": attribute(group.VpcId)}
		return found
	}),
	"AWS::EC2::Subnet::Id": catalogueOf(listSubnets, "subnet-id", nil, summarizeSubnet),
	"AWS::EC2::VPC::Id":    catalogueOf(listVPCs, "vpc-id", completeVPC, summarizeVPC),
}

// catalogueOf searches by filter, which unlike a list of IDs takes any text.
func catalogueOf[T any](list lister[T], filter string, complete completer[T], summarize func(T) summary) catalogue {
	return func(ctx context.Context, client *ec2.Client, id *string) (map[string]value.Value, error) {
		var s selector
		if id != nil {
			s = where(filter, *id)
		}
		descriptions, err := listAll(ctx, client, list, s)
		if err != nil {
			return nil, err
		}
		objects := make(map[string]value.Value, len(descriptions))
		for _, description := range descriptions {
			found := summarize(description)
			state := provider.State{Outputs: provider.Outputs{Attributes: value.Map(found.state.Attributes).Fields()}}
			if complete != nil {
				if err := complete(ctx, client, description, &state); err != nil {
					return nil, err
				}
			}
			for key, content := range found.tags {
				state.Attributes["Tags."+key] = value.String(content)
			}
			objects[aws.ToString(found.id)] = value.Map(state.Attributes)
		}
		return objects, nil
	}
}

func (c *connection) objects(ctx context.Context, query fact.Query) (value.Value, error) {
	list, ok := catalogues[query.Type]
	if !ok {
		return value.Unknown(), nil
	}
	if query.Kind == fact.Objects {
		objects, err := list(ctx, c.ec2, nil)
		return value.Map(objects), err
	}
	objects, err := list(ctx, c.ec2, &query.Key)
	return objects[query.Key], err
}

func listKeyPairs(ctx context.Context, client *ec2.Client, s selector) ([]types.KeyPairInfo, *string, error) {
	all, err := client.DescribeKeyPairs(ctx, &ec2.DescribeKeyPairsInput{KeyPairIds: s.ids, Filters: s.filters})
	if err != nil {
		return nil, nil, err
	}
	return all.KeyPairs, nil, nil
}
