package aws

import (
	"cmp"
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

var addressType = &provider.Type{
	Name: "AWS::EC2::EIP",
	Properties: map[string]provider.Property{
		"Domain":             {Kind: provider.String, Replaces: true, Default: value.String("vpc")},
		"NetworkBorderGroup": fixedString,
		"Tags":               tagsProperty,
	},
	Attributes: map[string]provider.Attribute{"AllocationId": {}, "PublicIp": {}},
	// The other domain was EC2-Classic's, which AWS has retired.
	Check:   rules(oneOf("Domain", "vpc"), checkTags),
	Lag:     lag,
	Release: 3 * time.Minute,
}

// addresses are known by allocation ID, since the address itself goes to
// someone else once it is released. Ref is the address all the same.
var addresses = tagged[types.Address]{
	resourceType: types.ResourceTypeElasticIp,
	create: func(ctx context.Context, client *ec2.Client, c creation) (*string, error) {
		made, err := client.AllocateAddress(ctx, &ec2.AllocateAddressInput{
			Domain:             types.DomainTypeVpc,
			NetworkBorderGroup: text(c.properties, "NetworkBorderGroup"),
			TagSpecifications:  c.tags,
		})
		if err != nil {
			return nil, err
		}
		return made.AllocationId, nil
	},
	list: listAddresses,
	summarize: func(address types.Address) summary {
		found := summary{id: address.AllocationId, tags: address.Tags}
		found.state.Ref = attribute(address.PublicIp)
		found.state.Attributes = map[string]value.Value{"AllocationId": attribute(address.AllocationId), "PublicIp": found.state.Ref}
		return found
	},
	delete: releaseAddress,
}

func releaseAddress(ctx context.Context, client *ec2.Client, address types.Address) error {
	// Asking would do harm either way: in a default VPC EC2 takes the address
	// from its user, and for a NAT gateway's it answers AuthFailure.
	if aws.ToString(address.AssociationId) != "" {
		return provider.InUse.Errorf("address %s is still associated with %s. Disassociate it, or retain it",
			aws.ToString(address.PublicIp), cmp.Or(aws.ToString(address.InstanceId), aws.ToString(address.NetworkInterfaceId)))
	}
	_, err := client.ReleaseAddress(ctx, &ec2.ReleaseAddressInput{AllocationId: address.AllocationId, NetworkBorderGroup: address.NetworkBorderGroup})
	return err
}

func listAddresses(ctx context.Context, client *ec2.Client, s selector) ([]types.Address, *string, error) {
	all, err := client.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{AllocationIds: s.ids, Filters: s.filters})
	if err != nil {
		return nil, nil, err
	}
	return all.Addresses, nil, nil
}
