package openstack

import (
	"context"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Children implements provider.Parent. Neutron deletes a network's subnets with
// it, and Octavia a pool's members and monitor.
func (m marked) Children(ctx context.Context, object provider.Object) ([]provider.Child, error) {
	var list func(context.Context, value.Value) ([]provider.Child, error)
	switch m.name {
	case network.name:
		list = m.networkChildren
	case pool.name:
		list = m.poolChildren
	case awsBalancer.name:
		list = m.awsBalancerChildren
	default:
		return nil, nil
	}
	document, err := m.get(ctx, m.at, object.ID)
	if err != nil {
		return nil, err
	}
	return list(ctx, document)
}

func childOf(noun, typeName, id string) provider.Child {
	return provider.Child{Description: "the " + noun + " " + id, Peer: provider.Peer{Type: typeName, ID: id}}
}

func (*connection) networkChildren(_ context.Context, document value.Value) ([]provider.Child, error) {
	var children []provider.Child
	for _, id := range document.Get("subnets").Items() {
		children = append(children, childOf("subnet", subnet.name, id.Text()))
	}
	return children, nil
}

func (c *connection) poolChildren(ctx context.Context, document value.Value) ([]provider.Child, error) {
	children, err := c.memberChildren(ctx, document.Get("id").Text())
	if monitor := document.Get("healthmonitor_id").Text(); monitor != "" {
		children = append(children, childOf("health monitor", healthMonitor.name, monitor))
	}
	return children, err
}

// awsBalancerChildren leaves out the listener, pool and monitor, which are parts of the balancer.
func (c *connection) awsBalancerChildren(ctx context.Context, document value.Value) ([]provider.Child, error) {
	var children []provider.Child
	for _, one := range document.Get("pools").Items() {
		some, err := c.memberChildren(ctx, one.Get("id").Text())
		if err != nil {
			return nil, err
		}
		children = append(children, some...)
	}
	return children, nil
}

func (c *connection) memberChildren(ctx context.Context, poolID string) ([]provider.Child, error) {
	listed, err := c.list(ctx, members, poolID, nil)
	var children []provider.Child
	for _, member := range listed {
		typeName := poolMember.name
		if members.labelled(member, typeLabel) == awsMember.name {
			typeName = awsMember.name
		}
		children = append(children, childOf("member", typeName, identityOf(poolID, member).ID))
	}
	return children, err
}

// Sever implements provider.Parent. No child keeps its parent from being deleted.
func (marked) Sever(context.Context, provider.Object) error { return nil }
