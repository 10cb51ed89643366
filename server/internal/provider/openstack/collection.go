package openstack

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// collection is where an API keeps one kind of object.
type collection struct {
	*service
	// one and many are the JSON keys that wrap one object and a list. A * in path stands for the
	// ID of a parent; an object under such a path has the ID "parent/child".
	path, one, many string
}

var (
	servers        = &collection{nova, "servers", "server", "servers"}
	flavors        = &collection{nova, "flavors", "flavor", "flavors"}
	keyPairs       = &collection{nova, "os-keypairs", "keypair", "keypairs"}
	images         = &collection{glance, "images", "image", "images"}
	volumes        = &collection{cinder, "volumes", "volume", "volumes"}
	networks       = &collection{neutron, "networks", "network", "networks"}
	subnets        = &collection{neutron, "subnets", "subnet", "subnets"}
	ports          = &collection{neutron, "ports", "port", "ports"}
	routers        = &collection{neutron, "routers", "router", "routers"}
	floatingIPs    = &collection{neutron, "floatingips", "floatingip", "floatingips"}
	securityGroups = &collection{neutron, "security-groups", "security_group", "security_groups"}
	groupRules     = &collection{neutron, "security-group-rules", "security_group_rule", "security_group_rules"}
	balancers      = &collection{octavia, "lbaas/loadbalancers", "loadbalancer", "loadbalancers"}
	listeners      = &collection{octavia, "lbaas/listeners", "listener", "listeners"}
	pools          = &collection{octavia, "lbaas/pools", "pool", "pools"}
	members        = &collection{octavia, "lbaas/pools/*/members", "member", "members"}
	healthMonitors = &collection{octavia, "lbaas/healthmonitors", "healthmonitor", "healthmonitors"}
)

// segment escapes text as one segment of a URL's path, so that a user's text, such as "..", cannot lead to another path.
func segment(text string) string {
	if strings.Trim(text, ".") == "" {
		return "%00"
	}
	return url.PathEscape(text)
}

func (at *collection) under(parent string) string {
	return strings.Replace(at.path, "*", segment(parent), 1)
}

func (at *collection) pathOf(id string) string {
	if parent, child, _ := strings.Cut(id, "/"); at == members {
		return at.under(parent) + "/" + segment(child)
	}
	return at.path + "/" + segment(id)
}

func wrap(key string, content any) value.Value { return value.Of(map[string]any{key: content}) }

func (c *connection) get(ctx context.Context, at *collection, id string) (value.Value, error) {
	reply, err := c.call(ctx, at.service, http.MethodGet, at.pathOf(id), value.Null())
	if at != images {
		reply = reply.Get(at.one)
	}
	switch {
	case err != nil:
	case reply.Len() == 0:
		err = provider.Unsure.Errorf("%s's reply has no %s", at.name, at.one)
	case reply.Get("status").Text() == "DELETED" || reply.Get("provisioning_status").Text() == "DELETED":
		err = provider.NotFound.Errorf("the %s %s has been deleted", at.one, id)
	}
	return reply, err
}

func (c *connection) post(ctx context.Context, at *collection, parent string, fields value.Value) (value.Value, error) {
	reply, err := c.call(ctx, at.service, http.MethodPost, at.under(parent), wrap(at.one, fields))
	return reply.Get(at.one), err
}

func (c *connection) put(ctx context.Context, at *collection, id string, fields value.Value) error {
	_, err := c.call(ctx, at.service, http.MethodPut, at.pathOf(id), wrap(at.one, fields))
	return err
}

func (c *connection) delete(ctx context.Context, at *collection, id string) error {
	_, err := c.call(ctx, at.service, http.MethodDelete, at.pathOf(id), value.Null())
	return err
}

// list reads every page. It takes only the marker from a link to the next, since
// behind a proxy the link's host is often wrong.
func (c *connection) list(ctx context.Context, at *collection, parent string, filter url.Values) (all []value.Value, err error) {
	path := at.under(parent)
	if at == servers || at == volumes || at == flavors {
		path += "/detail"
	}
	query := url.Values{}
	maps.Copy(query, filter)
	for {
		page, err := c.call(ctx, at.service, http.MethodGet, strings.TrimSuffix(path+"?"+query.Encode(), "?"), value.Null())
		switch {
		case provider.NotFound.Is(err) && parent != "":
			return nil, nil
		case err != nil:
			return nil, classifyHarmless(err)
		case page.Get(at.many).Kind() != value.KindList:
			return nil, provider.Transient.Errorf("%s's reply has no list of %s", at.name, at.many)
		}
		all = append(all, page.Get(at.many).Items()...)
		next := page.Get("next").Text()
		for _, link := range page.Get(at.many + "_links").Items() {
			if link.Get("rel").Text() == "next" {
				next = link.Get("href").Text()
			}
		}
		if next == "" {
			return all, nil
		}
		link, err := url.Parse(next)
		if err != nil || link.Query().Get("marker") == query.Get("marker") {
			return nil, provider.Permanent.Errorf("%s's list of %s does not lead on to a next page", at.name, at.many)
		}
		query.Set("marker", link.Query().Get("marker"))
	}
}

// named returns the objects with an ID, or else those with a name.
func (c *connection) named(ctx context.Context, at *collection, nameOrID string) ([]value.Value, error) {
	if uuid.Validate(nameOrID) == nil || at == flavors {
		if found, err := c.get(ctx, at, nameOrID); err == nil {
			return []value.Value{found}, nil
		} else if !provider.NotFound.Is(err) {
			return nil, classifyHarmless(err)
		}
	}
	key := "name"
	if at == floatingIPs {
		key = "floating_ip_address"
	}
	found, err := c.list(ctx, at, "", at.filterBy(key, nameOrID))
	return slices.DeleteFunc(found, func(other value.Value) bool { return other.Get(key).Text() != nameOrID }), err
}

var errNoSuch = errors.New("the project has no")

// resolve returns the one object with a name or an ID.
func (c *connection) resolve(ctx context.Context, at *collection, nameOrID string) (value.Value, error) {
	found, err := c.named(ctx, at, nameOrID)
	kind := strings.ReplaceAll(at.one, "_", " ")
	switch {
	case err != nil:
		return value.Null(), err
	case len(found) == 0 || nameOrID == "":
		return value.Null(), provider.Permanent.Errorf("%w %s %q. Give the name or the ID of one", errNoSuch, kind, nameOrID)
	case len(found) > 1:
		return value.Null(), provider.Permanent.Errorf("more than one %s is named %q. Give its ID", kind, nameOrID)
	}
	return found[0], nil
}

// onlyNetwork returns the ID of the project's one external, or one internal, network. It
// serves the AWS-named types, which have no property that names a network.
func (c *connection) onlyNetwork(ctx context.Context, external bool) (value.Value, error) {
	found, err := c.list(ctx, networks, "", url.Values{"router:external": {value.Bool(external).Text()}})
	if err != nil || len(found) != 1 {
		return value.Null(), cmp.Or(err, provider.Permanent.Errorf(
			"it names no network, and the project has %d with router:external=%t. Use a type or a property that names one",
			len(found), external))
	}
	return found[0].Get("id"), nil
}
