package openstack

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/belay-run/belay/server/internal/template/value"
)

type addressJoiner struct{}

// peerOf takes the name or ID of a port, or the ID of a server, which stands for its first port.
func (addressJoiner) peerOf(ctx context.Context, c *connection, name string) (string, error) {
	found, err := c.list(ctx, ports, "", url.Values{"device_id": {name}})
	if err != nil || len(found) > 0 && name != "" {
		return head(value.List(found...)).Get("id").Text(), err
	}
	one, err := c.resolve(ctx, ports, name)
	return one.Get("id").Text(), err
}

func (addressJoiner) joined(parent value.Value) (string, bool) {
	return parent.Get("port_id").Text(), false
}

func (addressJoiner) join(ctx context.Context, c *connection, parent, peer string, address value.Value) error {
	body := fields{"port_id": value.String(peer)}
	if !address.IsNull() {
		body["fixed_ip_address"] = address
	}
	return c.put(ctx, floatingIPs, parent, value.Map(body))
}

func (addressJoiner) unjoin(ctx context.Context, c *connection, parent, _ string) error {
	return c.put(ctx, floatingIPs, parent, wrap("port_id", nil))
}

type volumeJoiner struct{}

func (volumeJoiner) peerOf(ctx context.Context, c *connection, name string) (string, error) {
	found, err := c.resolve(ctx, servers, name)
	return found.Get("id").Text(), err
}

func (volumeJoiner) joined(parent value.Value) (string, bool) {
	changing := slices.Contains([]string{"reserved", "attaching", "detaching"}, parent.Get("status").Text())
	return head(parent.Get("attachments")).Get("server_id").Text(), changing
}

func (volumeJoiner) join(ctx context.Context, c *connection, parent, peer string, device value.Value) error {
	body := fields{"volumeId": value.String(parent)}
	if !device.IsNull() {
		body["device"] = device
	}
	_, err := c.call(ctx, nova, http.MethodPost, servers.pathOf(peer)+"/os-volume_attachments", wrap("volumeAttachment", value.Map(body)))
	return c.classifyServerConflict(ctx, peer, err)
}

func (volumeJoiner) unjoin(ctx context.Context, c *connection, parent, peer string) error {
	_, err := c.call(ctx, nova, http.MethodDelete, servers.pathOf(peer)+"/os-volume_attachments/"+segment(parent), value.Null())
	return c.classifyServerConflict(ctx, peer, err)
}
