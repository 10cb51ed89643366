package aws

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var cidrBlockType = resource{
	name:  "AWS::EC2::VPCCidrBlock",
	takes: []shapes{from[ec2.AssociateVpcCidrBlockInput]("AmazonProvidedIpv6CidrBlock CidrBlock VpcId")},
	gives: "Id",
	check: rules(
		exactlyOne("AmazonProvidedIpv6CidrBlock", "CidrBlock"),
		oneOf("AmazonProvidedIpv6CidrBlock", "true"),
		ipv4Block("CidrBlock"),
	),
	unique:   "VpcId CidrBlock",
	dataless: true,
	release:  5 * time.Minute,
	kind: link{
		slot: func(properties value.Value) string {
			return "the block " + blockOf(properties) + " of VPC " + properties.Get("VpcId").String()
		},
		target:  blockOf,
		ends:    textsOf("VpcId"),
		observe: observeBlock,
		connect: func(ctx context.Context, c *connection, properties value.Value) (string, error) {
			made, err := c.ec2.AssociateVpcCidrBlock(ctx, fill(&ec2.AssociateVpcCidrBlockInput{}, properties))
			made = orZero(made)
			id := cmp.Or(orZero(made.CidrBlockAssociation).AssociationId, orZero(made.Ipv6CidrBlockAssociation).AssociationId)
			return aws.ToString(id), err
		},
		disconnect: func(ctx context.Context, c *connection, _ value.Value, found *occupant) error {
			if found.pending {
				return provider.Unfinished.Errorf("the block %s is still changing", found.id)
			}
			_, err := c.ec2.DisassociateVpcCidrBlock(ctx, &ec2.DisassociateVpcCidrBlockInput{AssociationId: &found.id})
			return err
		},
		attributes: idAs("Id"),
	},
}

// amazonBlock names the slot of the IPv6 block that AWS picks, one to a VPC.
const amazonBlock = "from Amazon"

func blockOf(properties value.Value) string {
	return cmp.Or(network(properties.Get("CidrBlock")).Text(), amazonBlock)
}

func observeBlock(ctx context.Context, c *connection, properties value.Value) (found *occupant, err error) {
	consider := func(block string, id *string, state *types.VpcCidrBlockState) {
		state = orZero(state)
		if block == blockOf(properties) && state.State != types.VpcCidrBlockStateCodeDisassociated && found == nil {
			found = &occupant{id: aws.ToString(id), targets: []string{block}}
			if state.State == types.VpcCidrBlockStateCodeFailed {
				found.failure = "the association failed: " + aws.ToString(state.StatusMessage)
			}
			found.pending = found.failure == "" && state.State != types.VpcCidrBlockStateCodeAssociated
		}
	}
	vpcs, err := listAll(ctx, c.ec2, listVPCs, withID(properties.Get("VpcId").Text()))
	for _, vpc := range vpcs {
		for _, block := range vpc.CidrBlockAssociationSet {
			consider(aws.ToString(block.CidrBlock), block.AssociationId, block.CidrBlockState)
		}
		for _, block := range vpc.Ipv6CidrBlockAssociationSet {
			if !strings.HasPrefix(aws.ToString(block.Ipv6Pool), "ipv6pool-") {
				consider(amazonBlock, block.AssociationId, block.Ipv6CidrBlockState)
			}
		}
	}
	return found, err
}
