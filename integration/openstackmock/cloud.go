// Package openstackmock is a stateful stand-in for one OpenStack project. It is a
// mock, written from the API references, and no proof of what a real cloud does.
//
// It is strict where a real one is: servers, volumes and load balancers change
// state in their own time, objects in use cannot be deleted, unknown fields are
// refused, lists come in short pages, tokens expire and quotas run out.
package openstackmock

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

// What the project starts with.
const (
	Project        = "0123456789abcdef0123456789abcdef"
	Username       = "demo"
	Password       = "open-sesame"
	CredentialID   = "c0ffee"
	CredentialKey  = "credential-secret"
	Image          = "cirros"
	BrokenImage    = "broken" // a server of it goes to ERROR
	HugeFlavor     = "huge"   // no host has room to resize a server to it
	KeyName        = "default"
	PublicNetwork  = "public"
	PrivateNetwork = "private"
	PrivateSubnet  = "private-subnet"
)

const (
	pageSize = 3
	// delay is how long each change of state takes.
	delay = 40 * time.Millisecond
	// backlog is how long after its 504 a slow request is served.
	backlog = time.Second
)

// Object is an object as the API shows it.
type Object map[string]any

// Text returns a field as text, or "" if it is null.
func (o Object) Text(key string) string {
	if o[key] == nil {
		return ""
	}
	return fmt.Sprint(o[key])
}

func (o Object) id() string { return o.Text("id") }

func (o Object) child(key string) Object { return asObject(o[key]) }

func asObject(data any) Object {
	if plain, ok := data.(map[string]any); ok {
		return plain
	}
	object, _ := data.(Object)
	return object
}

func (o Object) items(key string) []any {
	items, _ := o[key].([]any)
	return items
}

func (o Object) children(key string) (all []Object) {
	for _, item := range o.items(key) {
		all = append(all, asObject(item))
	}
	return all
}

// Cloud is the mock. It is an http.Handler, and safe for concurrent use.
type Cloud struct {
	mux *http.ServeMux

	mu       sync.Mutex
	objects  map[string][]Object // by the plural, oldest first
	seeded   map[string]bool
	tokens   map[string]bool
	mounts   map[string]disk     // by the volume
	actions  map[string][]Object // by the server, newest first
	changes  []change
	held     map[string]bool
	quotas   map[string]int
	lose     []string
	slow     []string
	requests map[string]int
	serial   int
}

// change is something that the cloud will do in its own time.
type change struct {
	kind  string
	due   time.Time
	apply func()
}

// refusal is panicked by a handler, to end it with an error status.
type refusal struct {
	status  int
	message string
}

func refuse(status int, format string, args ...any) {
	panic(refusal{status, fmt.Sprintf(format, args...)})
}

// New returns a project with a routed private network, images, flavors and a key pair.
func New() *Cloud {
	c := &Cloud{
		mux: http.NewServeMux(), objects: map[string][]Object{}, seeded: map[string]bool{}, tokens: map[string]bool{},
		held: map[string]bool{}, quotas: map[string]int{}, requests: map[string]int{}, mounts: map[string]disk{},
		actions: map[string][]Object{},
	}
	c.routeIdentity()
	c.routeNetwork()
	c.routeCompute()
	c.routeVolumes()
	c.routeBalancers()
	c.routeControl()

	public := c.createNetwork(Object{"name": PublicNetwork, "router:external": true})
	c.createSubnet(Object{"name": "public-subnet", "network_id": public.id(), "cidr": "203.0.113.0/24", "ip_version": 4.0})
	private := c.createNetwork(Object{"name": PrivateNetwork})
	subnet := c.createSubnet(Object{"name": PrivateSubnet, "network_id": private.id(), "cidr": "10.99.0.0/16", "ip_version": 4.0})
	c.createGroup(Object{"name": "default"})
	c.plug(c.createRouter(Object{"name": "edge", "external_gateway_info": Object{"network_id": public.id()}}),
		c.createPort(Object{
			"network_id": private.id(),
			"fixed_ips":  []any{Object{"subnet_id": subnet.id(), "ip_address": subnet["gateway_ip"]}},
		}))
	c.add("keypairs", Object{"id": KeyName, "name": KeyName, "public_key": "ssh-ed25519 AAAA"})
	for i, name := range []string{"m1.tiny", "m1.small", "m1.medium", "m1.large", "m1.xlarge", HugeFlavor} {
		c.add("flavors", Object{"id": fmt.Sprint(i + 1), "name": name})
	}
	c.add("images", Object{"name": Image})
	c.add("images", Object{"name": BrokenImage})
	c.baseline()
	return c
}

// Settings returns those of a Belay target for the mock at a URL.
func Settings(url string) map[string]string {
	return map[string]string{"auth-url": url + "/identity/v3", "username": Username, "password": Password, "project-name": "demo"}
}

// locked runs work once the changes that are due have been made.
func (c *Cloud) locked(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := 0; i < len(c.changes); i++ {
		if next := c.changes[i]; !c.held[next.kind] && time.Now().After(next.due) {
			c.changes = slices.Delete(c.changes, i, i+1)
			i-- // the next change has moved into this place
			next.apply()
		}
	}
	work()
}

func (c *Cloud) later(kind string, apply func()) {
	c.changes = append(c.changes, change{kind, time.Now().Add(delay), apply})
}

func (c *Cloud) add(kind string, object Object) Object {
	if most, limited := c.quotas[kind]; limited && len(c.objects[kind]) >= most {
		status := map[string]int{"servers": http.StatusForbidden, "volumes": http.StatusRequestEntityTooLarge}[kind]
		refuse(cmp.Or(status, http.StatusConflict), "Quota exceeded for resources: ['%s'].", kind)
	}
	object["id"] = cmp.Or(object.id(), uuid.NewString())
	object["tenant_id"] = Project
	c.objects[kind] = append(c.objects[kind], object)
	return object
}

func (c *Cloud) where(kind, key, text string) []Object {
	return slices.DeleteFunc(slices.Clone(c.objects[kind]), func(o Object) bool { return o.Text(key) != text })
}

func (c *Cloud) find(kind, id string) Object {
	if found := c.where(kind, "id", id); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (c *Cloud) need(kind, id string) Object {
	found := c.find(kind, id)
	if found == nil {
		refuse(http.StatusNotFound, "%s %s could not be found.", strings.TrimSuffix(kind, "s"), id)
	}
	return found
}

func (c *Cloud) drop(kind, id string) {
	c.objects[kind] = slices.DeleteFunc(c.objects[kind], func(o Object) bool { return o.id() == id })
}

// defaults returns base with given laid over it.
func defaults(given, base Object) Object {
	maps.Copy(base, given)
	return base
}
