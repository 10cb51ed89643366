package aws

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var addressType = resource{
	name:     "AWS::EC2::EIP",
	takes:    []shapes{as[string]("Domain InstanceId NetworkBorderGroup"), tagsProperty},
	gives:    "AllocationId PublicIp",
	defaults: args{"Domain": "vpc"},
	// The other domain was EC2-Classic's, which AWS has retired.
	check:   oneOf("Domain", "vpc"),
	release: 3 * time.Minute,
	kind:    addresses.marked(),
}

// addresses are known by allocation ID, since the address itself goes to
// someone else once it is released. Ref is the address all the same.
var addresses = tagged[types.Address]{
	resourceType: types.ResourceTypeElasticIp,
	create: func(ctx context.Context, client *ec2.Client, c creation, tags []types.TagSpecification) (*string, error) {
		made, err := client.AllocateAddress(ctx, &ec2.AllocateAddressInput{
			Domain:             types.DomainTypeVpc,
			NetworkBorderGroup: text(c.properties, "NetworkBorderGroup"),
			TagSpecifications:  tags,
		})
		if err != nil {
			return nil, err
		}
		return made.AllocationId, nil
	},
	list: listAddresses,
	summarize: func(address types.Address) summary {
		found := summary{id: address.AllocationId, tags: tagMap(address.Tags)}
		found.state.Ref = attribute(address.PublicIp)
		found.state.Attributes = map[string]value.Value{"AllocationId": attribute(address.AllocationId), "PublicIp": found.state.Ref}
		return found
	},
	configure: configureAddress,
	finishes:  true,
	delete:    releaseAddress,
}

func configureAddress(ctx context.Context, client *ec2.Client, object provider.Object, address types.Address) error {
	switch instance := text(object.Properties, "InstanceId"); {
	case !due(object, "InstanceId") || aws.ToString(instance) == aws.ToString(address.InstanceId):
		return nil
	case instance == nil:
		return errOf(client.DisassociateAddress(ctx, &ec2.DisassociateAddressInput{AssociationId: address.AssociationId}))
	default:
		return errOf(client.AssociateAddress(ctx, &ec2.AssociateAddressInput{AllocationId: address.AllocationId, InstanceId: instance}))
	}
}

func releaseAddress(ctx context.Context, client *ec2.Client, object provider.Object, address types.Address) error {
	if slices.ContainsFunc(specs(object), func(spec provider.Spec) bool {
		return spec.Properties.Get("InstanceId").Equal(attribute(address.InstanceId))
	}) {
		request := &ec2.DisassociateAddressInput{AssociationId: address.AssociationId}
		if err := unlessMissing(client.DisassociateAddress(ctx, request)); err != nil {
			return err
		}
		address.AssociationId = nil
	}
	inUse := provider.InUse.Errorf("address %s is still associated with %s. Disassociate it, or retain it",
		aws.ToString(address.PublicIp), cmp.Or(aws.ToString(address.InstanceId), aws.ToString(address.NetworkInterfaceId)))
	// Check for an association first: in a default VPC, EC2 would release the address even while it is in use.
	associated := aws.ToString(address.AssociationId) != ""
	if associated {
		if stale, err := isStaleAssociation(ctx, client, address); !stale {
			return cmp.Or(err, inUse)
		}
	}
	_, err := client.ReleaseAddress(ctx, &ec2.ReleaseAddressInput{
		AllocationId:       address.AllocationId,
		NetworkBorderGroup: address.NetworkBorderGroup,
	})
	if associated && hasCode(err, "AuthFailure") {
		return inUse // EC2 sends this code for an address that a NAT gateway has yet to free
	}
	return err
}

// isStaleAssociation reports whether an association has outlived its instance or NAT gateway.
func isStaleAssociation(ctx context.Context, client *ec2.Client, address types.Address) (bool, error) {
	if id := aws.ToString(address.InstanceId); id != "" {
		instances, err := listAll(ctx, client, listInstances, withID(id))
		return stateOf(first(instances)) == types.InstanceStateNameTerminated, err
	}
	gateways, err := listAll(ctx, client, listNATGateways, where("state", string(types.NatGatewayStateDeleted)))
	return slices.ContainsFunc(gateways, func(gateway types.NatGateway) bool {
		hasAddress := func(used types.NatGatewayAddress) bool {
			return used.NetworkInterfaceId != nil && *used.NetworkInterfaceId == aws.ToString(address.NetworkInterfaceId)
		}
		return gateway.State == types.NatGatewayStateDeleted && slices.ContainsFunc(gateway.NatGatewayAddresses, hasAddress)
	}), err
}

func listAddresses(ctx context.Context, client *ec2.Client, s selector) ([]types.Address, *string, error) {
	all, err := client.DescribeAddresses(ctx, &ec2.DescribeAddressesInput{AllocationIds: s.ids, Filters: s.filters})
	if err != nil {
		return nil, nil, err
	}
	return all.Addresses, nil, nil
}

var addressAssociationType = resource{
	name:  "AWS::EC2::EIPAssociation",
	takes: []shapes{as[string]("AllocationId EIP InstanceId NetworkInterfaceId PrivateIpAddress")},
	gives: "Id",
	check: rules(exactlyOne("AllocationId", "EIP"), exactlyOne("InstanceId", "NetworkInterfaceId")),
	uniqueName: func(properties value.Value) value.Value {
		return uniqueName("association of address", firstOf(properties, []string{"AllocationId", "EIP"}))
	},
	dataless: true,
	kind: link{
		slot: func(properties value.Value) string {
			return "the association of address " + firstOf(properties, []string{"AllocationId", "EIP"}).String()
		},
		target: oneText("InstanceId", "NetworkInterfaceId"),
		ends:   textsOf("AllocationId", "InstanceId", "NetworkInterfaceId"),
		observe: func(ctx context.Context, c *connection, properties value.Value) (*occupant, error) {
			address, err := addressOf(ctx, c.ec2, properties)
			if aws.ToString(address.AssociationId) == "" {
				return nil, err
			}
			return &occupant{
				id:      *address.AssociationId,
				targets: []string{aws.ToString(address.InstanceId), aws.ToString(address.NetworkInterfaceId)},
			}, nil
		},
		connect: func(ctx context.Context, c *connection, properties value.Value) (string, error) {
			address, err := addressOf(ctx, c.ec2, properties)
			if err != nil {
				return "", err
			}
			made, err := c.ec2.AssociateAddress(ctx, fill(&ec2.AssociateAddressInput{
				AllocationId:       address.AllocationId,
				AllowReassociation: new(false),
			}, properties))
			return aws.ToString(orZero(made).AssociationId), err
		},
		disconnect: func(ctx context.Context, c *connection, _ value.Value, found *occupant) error {
			return errOf(c.ec2.DisassociateAddress(ctx, &ec2.DisassociateAddressInput{AssociationId: &found.id}))
		},
		attributes: idAs("Id"),
	},
}

func addressOf(ctx context.Context, client *ec2.Client, properties value.Value) (types.Address, error) {
	s := where("public-ip", properties.Get("EIP").Text())
	if id := text(properties, "AllocationId"); id != nil {
		s = withID(*id)
	}
	found, err := listAll(ctx, client, listAddresses, s)
	if len(found) == 0 {
		name := firstOf(properties, []string{"AllocationId", "EIP"})
		return types.Address{}, cmp.Or(err, provider.NotFound.Errorf("address %s does not exist", name))
	}
	return found[0], nil
}
