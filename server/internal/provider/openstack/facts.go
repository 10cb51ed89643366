package openstack

import (
	"context"
	"net/http"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/heat"
	"github.com/belay-run/belay/server/internal/template/value"
)

// constraints maps each of Heat's custom constraints that Belay checks to the collection that it is looked up in.
var constraints = map[string]*collection{
	"cinder.volume":          volumes,
	"glance.image":           images,
	"nova.flavor":            flavors,
	"nova.keypair":           keyPairs,
	"nova.server":            servers,
	"neutron.network":        networks,
	"neutron.port":           ports,
	"neutron.router":         routers,
	"neutron.security_group": securityGroups,
	"neutron.subnet":         subnets,
	"octavia.listener":       listeners,
	"octavia.loadbalancer":   balancers,
	"octavia.pool":           pools,
}

// Lookup implements provider.FactSource.
func (c *connection) Lookup(ctx context.Context, query fact.Query) (value.Value, error) {
	switch at := constraints[query.Type]; {
	case query.Kind == heat.ProjectFact:
		s, err := c.signIn(ctx)
		if err != nil {
			return value.Null(), err
		}
		return value.String(s.project), nil
	case query.Kind == heat.ZonesFact:
		return c.zones(ctx)
	case query.Kind != fact.Object || at == nil:
		return value.Null(), provider.Permanent.Errorf("Belay cannot look up a %s. Remove the constraint", query.Type)
	case at == keyPairs:
		if _, err := c.get(ctx, at, query.Key); provider.NotFound.Is(err) {
			return value.Null(), nil
		} else if err != nil {
			return value.Null(), classifyHarmless(err)
		}
	default:
		if found, err := c.named(ctx, at, query.Key); len(found) == 0 {
			return value.Null(), err
		}
	}
	return value.Map(nil), nil
}

func (c *connection) zones(ctx context.Context) (value.Value, error) {
	reply, err := c.call(ctx, nova, http.MethodGet, "os-availability-zone", value.Null())
	if err != nil {
		return value.Null(), classifyHarmless(err)
	}
	// The zones are sorted, since a scaling group spreads its members over them in order.
	available := fields{}
	for _, zone := range reply.Get("availabilityZoneInfo").Items() {
		if up, _ := zone.Get("zoneState").Get("available").AsBool(); up {
			available[zone.Get("zoneName").Text()] = zone
		}
	}
	return value.Strings(value.Map(available).Keys()...), nil
}
