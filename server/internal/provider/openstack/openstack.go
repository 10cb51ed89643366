// Package openstack deploys Heat's resource types through the OpenStack APIs.
//
// Heat's properties are nearly the APIs' own, so a type is mostly a table of
// [field]s. An object's life is written once for each way of owning it: a
// [resource] carries a mark, and a [link] leaves a label on its parent.
// gophercloud signs in, finds the services and renews the token.
package openstack

import (
	"time"

	"github.com/belay-run/belay/server/internal/provider"
)

// waves holds the marked types. An object can depend only on objects of later waves, so
// this is an order in which to delete a stack that has no record.
var waves = [][]*resource{
	{&floatingIP, &awsAddress, &healthMonitor, &poolMember, &awsMember},
	{&pool},
	{&listener},
	{&server, &awsInstance, &loadBalancer, &awsBalancer},
	{&port, &routerInterface, &volume, &awsVolume},
	{&subnet, &router, &securityGroup, &awsSecurityGroup},
	{&network},
}

var links = []*link{&floatingIPAssociation, &awsAssociation, &volumeAttachment, &awsAttachment}

const (
	// lag is how long a service may still be at work on a create whose reply was lost.
	lag = 30 * time.Second
	// releaseWait is how long Neutron may take to release a deleted server's port.
	releaseWait = 30 * time.Second
	// balancerWait is how long to queue for a load balancer, which takes one change at a time.
	balancerWait = 20 * time.Minute
)

// New returns the provider.
func New() provider.Provider {
	c := &cloud{types: []*provider.Type{keyPairType}}
	for _, wave := range waves {
		for _, r := range wave {
			c.types = append(c.types, r.declare())
		}
	}
	for _, l := range links {
		c.types = append(c.types, l.declare())
	}
	return c
}

type cloud struct{ types []*provider.Type }

func (*cloud) Kind() string                 { return "openstack" }
func (c *cloud) Types() provider.Types      { return provider.Declare(c.types...) }
func (*cloud) Settings() []provider.Setting { return knownSettings }

func (*cloud) Open(given map[string]string) (provider.Connection, error) {
	s, err := parseSettings(given)
	if err != nil {
		return nil, err
	}
	return &connection{settings: s, signInLock: make(chan struct{}, 1)}, nil
}

func (c *connection) Handler(typeName string) provider.Handler {
	for _, wave := range waves {
		for _, r := range wave {
			switch {
			case r.name != typeName:
			case r.attachments != nil:
				return portHolder{marked{c, r}}
			default:
				return marked{c, r}
			}
		}
	}
	for _, l := range links {
		if l.name == typeName {
			return linked{c, l}
		}
	}
	if typeName == keyPairType.Name {
		return keyPair{c}
	}
	return nil
}
