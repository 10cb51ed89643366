package aws

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

var attachmentType = resource{
	name:     "AWS::EC2::VPCGatewayAttachment",
	takes:    []shapes{as[string]("InternetGatewayId VpcId")},
	gives:    "AttachmentType",
	required: "InternetGatewayId",
	// A gateway serves one VPC, so moving it must detach it first.
	unique:   "InternetGatewayId",
	dataless: true,
	release:  15 * time.Minute, // until the VPC's last public address is unmapped
	kind:     attachments,
}

const attachmentKind = "IGW"

var attachments = link{
	slot: func(properties value.Value) string {
		return "the internet gateway attachment of VPC " + properties.Get("VpcId").String()
	},
	target: func(properties value.Value) string { return properties.Get("InternetGatewayId").Text() },
	ends: func(properties value.Value) []string {
		return []string{properties.Get("InternetGatewayId").Text(), properties.Get("VpcId").Text()}
	},
	observe: observeAttachment,
	connect: attachGateway,
	disconnect: func(ctx context.Context, c *connection, properties value.Value, found *occupant) error {
		return detachGateway(ctx, c.ec2, &found.targets[0], text(properties, "VpcId"))
	},
	repoint: func(ctx context.Context, c *connection, properties value.Value, found *occupant) error {
		if found != nil {
			if err := detachGateway(ctx, c.ec2, &found.targets[0], text(properties, "VpcId")); err != nil {
				return err
			}
		}
		_, err := attachGateway(ctx, c, properties)
		if found != nil && hasCode(err, "Resource.AlreadyAssociated") {
			return provider.Transient.Errorf("%w", classify(err)) // the old one may still be detaching
		}
		return err
	},
	attributes: func(provider.Object) map[string]value.Value {
		return map[string]value.Value{"AttachmentType": value.String(attachmentKind)}
	},
}

func attachmentID(properties value.Value) string {
	return attachmentKind + "|" + properties.Get("VpcId").Text()
}

func observeAttachment(ctx context.Context, c *connection, properties value.Value) (*occupant, error) {
	vpcID := properties.Get("VpcId").Text()
	gateways, err := listAll(ctx, c.ec2, listInternetGateways, where("attachment.vpc-id", vpcID))
	for _, gateway := range gateways {
		for _, attachment := range gateway.Attachments {
			if aws.ToString(attachment.VpcId) == vpcID && attachment.State != types.AttachmentStatusDetached {
				return &occupant{
					id:      attachmentID(properties),
					targets: []string{aws.ToString(gateway.InternetGatewayId)},
					// The settled state is "available", which the SDK does not list.
					pending: attachment.State == types.AttachmentStatusAttaching || attachment.State == types.AttachmentStatusDetaching,
				}, nil
			}
		}
	}
	return nil, err
}

func attachGateway(ctx context.Context, c *connection, properties value.Value) (string, error) {
	_, err := c.ec2.AttachInternetGateway(ctx, &ec2.AttachInternetGatewayInput{
		InternetGatewayId: text(properties, "InternetGatewayId"),
		VpcId:             text(properties, "VpcId"),
	})
	return attachmentID(properties), err
}

func detachGateway(ctx context.Context, client *ec2.Client, gateway, vpc *string) error {
	_, err := client.DetachInternetGateway(ctx, &ec2.DetachInternetGatewayInput{InternetGatewayId: gateway, VpcId: vpc})
	if hasCode(err, "Gateway.NotAttached") {
		return nil
	}
	return err
}
