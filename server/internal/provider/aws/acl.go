package aws

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var aclType = resource{
	name:  "AWS::EC2::NetworkAcl",
	takes: []shapes{as[string]("VpcId"), tagsProperty},
	gives: "Id",
	kind: tagged[types.NetworkAcl]{
		resourceType: types.ResourceTypeNetworkAcl,
		create: func(ctx context.Context, client *ec2.Client, asked creation, tags []types.TagSpecification) (*string, error) {
			made, err := client.CreateNetworkAcl(ctx, fill(&ec2.CreateNetworkAclInput{
				ClientToken:       asked.clientToken,
				TagSpecifications: tags,
			}, asked.properties))
			return orZero(orZero(made).NetworkAcl).NetworkAclId, err
		},
		list: listNetworkACLs,
		summarize: func(acl types.NetworkAcl) summary {
			return summary{id: acl.NetworkAclId, tags: tagMap(acl.Tags), state: outputs(args{"Id": acl.NetworkAclId})}
		},
		children: aclChildren,
		sever: func(ctx context.Context, client *ec2.Client, _ provider.Object, acl types.NetworkAcl) error {
			return each(acl.Associations, func(association types.NetworkAclAssociation) error {
				return restoreDefaultACL(ctx, client, acl, association)
			})
		},
		delete: func(ctx context.Context, client *ec2.Client, _ provider.Object, acl types.NetworkAcl) error {
			return errOf(client.DeleteNetworkAcl(ctx, &ec2.DeleteNetworkAclInput{NetworkAclId: acl.NetworkAclId}))
		},
	}.marked(),
}

var aclEntryType = resource{
	name: "AWS::EC2::NetworkAclEntry",
	takes: []shapes{
		from[ec2.CreateNetworkAclEntryInput]("CidrBlock Egress Icmp Ipv6CidrBlock NetworkAclId PortRange RuleAction RuleNumber"),
		as[int32]("Protocol"),
	},
	gives:    "Id",
	defaults: args{"Egress": false},
	check:    rules(exactlyOne("CidrBlock", "Ipv6CidrBlock"), oneOf("RuleAction", "allow", "deny", "ALLOW", "DENY")),
	unique:   "NetworkAclId Egress RuleNumber",
	dataless: true,
	kind: link{
		slot:    func(properties value.Value) string { return "the network ACL entry " + aclEntryID(properties) },
		target:  func(properties value.Value) string { return aclVerdict(*fill(&types.NetworkAclEntry{}, properties)) },
		ends:    textsOf("NetworkAclId"),
		observe: observeACLEntry,
		connect: func(ctx context.Context, c *connection, properties value.Value) (string, error) {
			request := fill(&ec2.CreateNetworkAclEntryInput{}, aclEntryRequest(properties))
			return aclEntryID(properties), errOf(c.ec2.CreateNetworkAclEntry(ctx, request))
		},
		repoint: func(ctx context.Context, c *connection, properties value.Value, found *occupant) error {
			if found == nil {
				return errOf(c.ec2.CreateNetworkAclEntry(ctx, fill(&ec2.CreateNetworkAclEntryInput{}, aclEntryRequest(properties))))
			}
			return errOf(c.ec2.ReplaceNetworkAclEntry(ctx, fill(&ec2.ReplaceNetworkAclEntryInput{}, aclEntryRequest(properties))))
		},
		disconnect: func(ctx context.Context, c *connection, properties value.Value, _ *occupant) error {
			return errOf(c.ec2.DeleteNetworkAclEntry(ctx, fill(&ec2.DeleteNetworkAclEntryInput{}, properties)))
		},
		attributes: idAs("Id"),
	},
}

func aclEntryRequest(properties value.Value) value.Value {
	return with(properties, args{"RuleAction": strings.ToLower(properties.Get("RuleAction").Text())})
}

func aclEntryID(properties value.Value) string {
	direction := "ingress"
	if flag(properties, "Egress") {
		direction = "egress"
	}
	return properties.Get("NetworkAclId").Text() + "|" + direction + "|" + properties.Get("RuleNumber").Text()
}

// aclVerdict describes what an entry does, as text to compare. It leaves out
// the ports or codes that EC2 ignores for the protocol.
func aclVerdict(entry types.NetworkAclEntry) string {
	var low, high *int32
	switch aws.ToString(entry.Protocol) {
	case "6", "17":
		low, high = orZero(entry.PortRange).From, orZero(entry.PortRange).To
	case "1", "58":
		if *entry.Protocol == "1" || aws.ToString(entry.CidrBlock) == "" {
			low = orZero(entry.IcmpTypeCode).Type
			high = orZero(entry.IcmpTypeCode).Code
		}
	}
	block := network(value.String(cmp.Or(aws.ToString(entry.CidrBlock), aws.ToString(entry.Ipv6CidrBlock))))
	action := strings.ToLower(string(entry.RuleAction))
	return fmt.Sprintln(action, aws.ToString(entry.Protocol), block.Text(), aws.ToInt32(low), aws.ToInt32(high))
}

func observeACLEntry(ctx context.Context, c *connection, properties value.Value) (*occupant, error) {
	number, _ := properties.Get("RuleNumber").AsInt()
	acls, err := listAll(ctx, c.ec2, listNetworkACLs, withID(properties.Get("NetworkAclId").Text()))
	for _, acl := range acls {
		for _, entry := range acl.Entries {
			if int64(aws.ToInt32(entry.RuleNumber)) == number && aws.ToBool(entry.Egress) == flag(properties, "Egress") {
				return &occupant{id: aclEntryID(properties), targets: []string{aclVerdict(entry)}}, nil
			}
		}
	}
	return nil, err
}

// A subnet always has an ACL. Its slot counts as empty while that is the default one.
var aclAssociationType = resource{
	name:     "AWS::EC2::SubnetNetworkAclAssociation",
	takes:    []shapes{as[string]("NetworkAclId SubnetId")},
	gives:    "AssociationId",
	unique:   "SubnetId",
	dataless: true,
	kind: link{
		slot:   named("the network ACL association of subnet", "SubnetId"),
		target: oneText("NetworkAclId"),
		ends:   textsOf("NetworkAclId", "SubnetId"),
		observe: func(ctx context.Context, c *connection, properties value.Value) (*occupant, error) {
			acl, association, err := aclOfSubnet(ctx, c.ec2, properties)
			if err != nil || aws.ToBool(acl.IsDefault) {
				return nil, err
			}
			return &occupant{id: aws.ToString(association.NetworkAclAssociationId), targets: []string{aws.ToString(acl.NetworkAclId)}}, nil
		},
		connect: func(ctx context.Context, c *connection, properties value.Value) (string, error) {
			acl, association, err := aclOfSubnet(ctx, c.ec2, properties)
			if err != nil {
				return "", classifyHarmless(err)
			}
			if aws.ToBool(acl.IsDefault) && attribute(acl.NetworkAclId).Equal(properties.Get("NetworkAclId")) {
				return "", provider.Permanent.Errorf(
					"%s is the VPC's default network ACL, which the subnet has with no association. Remove the resource", *acl.NetworkAclId)
			}
			request := fill(&ec2.ReplaceNetworkAclAssociationInput{AssociationId: association.NetworkAclAssociationId}, properties)
			made, err := c.ec2.ReplaceNetworkAclAssociation(ctx, request)
			return aws.ToString(orZero(made).NewAssociationId), err
		},
		disconnect: func(ctx context.Context, c *connection, properties value.Value, _ *occupant) error {
			acl, association, err := aclOfSubnet(ctx, c.ec2, properties)
			if err != nil {
				return err
			}
			return restoreDefaultACL(ctx, c.ec2, acl, association)
		},
		attributes: idAs("AssociationId"),
	},
}

func aclOfSubnet(ctx context.Context, client *ec2.Client, properties value.Value) (types.NetworkAcl, types.NetworkAclAssociation, error) {
	subnet := properties.Get("SubnetId").Text()
	acls, err := listAll(ctx, client, listNetworkACLs, where("association.subnet-id", subnet))
	for _, acl := range acls {
		for _, association := range acl.Associations {
			if aws.ToString(association.SubnetId) == subnet {
				return acl, association, nil
			}
		}
	}
	return types.NetworkAcl{}, types.NetworkAclAssociation{}, cmp.Or(err, provider.NotFound.Errorf("subnet %s does not exist", subnet))
}

func restoreDefaultACL(ctx context.Context, client *ec2.Client, acl types.NetworkAcl, association types.NetworkAclAssociation) error {
	defaults, err := listAll(ctx, client, listNetworkACLs, where("vpc-id", aws.ToString(acl.VpcId)).and("default", "true"))
	if len(defaults) == 0 {
		return cmp.Or(err, provider.Transient.Errorf("the default network ACL of %s is not listed", aws.ToString(acl.VpcId)))
	}
	return errOf(client.ReplaceNetworkAclAssociation(ctx,
		&ec2.ReplaceNetworkAclAssociationInput{AssociationId: association.NetworkAclAssociationId, NetworkAclId: defaults[0].NetworkAclId}))
}
