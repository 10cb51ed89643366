// Package aws deploys CloudFormation's resource types through the AWS APIs.
//
// A type is a declaration and a few functions that each make a call. What types
// share is written once: [tagged] for EC2 objects that carry a mark, [link] for
// those that cannot, and [classify] for errors.
package aws

import (
	"time"

	"github.com/belay-run/belay/server/internal/provider"
)

// lag is how long EC2 may deny that a new object exists. It is usually under a
// few seconds.
const lag = 30 * time.Second

// resource is a type's declaration with the way to handle it.
type resource struct {
	declaration *provider.Type
	handler     func(*connection) provider.Handler
}

var resources = []resource{
	{addressType, addresses.handler},
	{internetGatewayType, internetGateways.handler},
	{natGatewayType, natGateways.handler},
	{routeType, routes.handler},
	{routeTableType, routeTables.handler},
	{subnetType, subnets.handler},
	{associationType, associations.handler},
	{vpcType, vpcs.handler},
	{endpointType, endpoints.handler},
	{attachmentType, attachments.handler},
}

// New returns the provider.
func New() provider.Provider {
	var c cloud
	for _, r := range resources {
		c.types = append(c.types, r.declaration)
	}
	return &c
}

type cloud struct{ types []*provider.Type }

func (*cloud) Kind() string                 { return "aws" }
func (c *cloud) Types() []*provider.Type    { return c.types }
func (*cloud) Settings() []provider.Setting { return knownSettings }

func (*cloud) Open(given map[string]string) (provider.Connection, error) {
	s, err := parseSettings(given)
	if err != nil {
		return nil, err
	}
	return connect(s), nil
}
