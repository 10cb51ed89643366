package openstack

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// errBusy marks a load balancer's refusal of a change while it applies another.
var errBusy = errors.New("the load balancer is busy")

func classify(service string, err error) error {
	if renewal, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		return classifyHarmless(classify("Keystone", renewal.ErrReauth))
	}
	if second, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err); ok {
		err = second.ErrOriginal
	}
	if refused, ok := errors.AsType[gophercloud.ErrUnexpectedResponseCode](err); ok {
		return classifyRefusal(service, refused)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return provider.Permanent.Errorf("%s's certificate is not trusted, so set ca-cert: %w", service, err)
	}
	if broken, ok := errors.AsType[*net.OpError](err); ok && broken.Op == "dial" {
		return provider.Transient.Errorf("%s cannot be reached: %w", service, broken.Err)
	}
	return provider.Unsure.Errorf("%s: %w", service, err)
}

func classifyRefusal(service string, refused gophercloud.ErrUnexpectedResponseCode) error {
	// Each service wraps its message in a key of its own.
	body, _ := value.ParseJSON(string(refused.Body))
	message := cmp.Or(body.Get("faultstring").Text(), body.Get("message").Text())
	for _, key := range body.Keys() {
		message = cmp.Or(message, body.Get(key).Get("message").Text())
	}
	class := provider.Permanent
	switch status := refused.Actual; {
	case status == http.StatusTooManyRequests:
		class = provider.Transient
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout:
		class = provider.Unsure
	case status == http.StatusNotFound && message != "": // a proxy's own 404 says nothing of the object
		class = provider.NotFound
	case status == http.StatusConflict && strings.Contains(message, "immutable"):
		return provider.InUse.Errorf("%w: %s", errBusy, message)
	case status == http.StatusConflict && !strings.Contains(message, "Quota"):
		class = provider.InUse
	}
	return class.Errorf("%s said %d: %s", service, refused.Actual, cmp.Or(message, http.StatusText(refused.Actual)))
}

// classifyHarmless reclassifies the error of a call that changes nothing and is not about the handler's object. Such a
// call is safe to repeat, so it is never Unsure, and its NotFound must not be taken to mean that the object is gone.
func classifyHarmless(err error) error {
	if class := provider.ClassOf(err); class == provider.Unsure || class == provider.Transient {
		return provider.Transient.Errorf("%w", err)
	}
	return provider.Permanent.Errorf("%w", err)
}

// classifyCreate reclassifies a create's error. NotFound and InUse there are about something that
// the create refers to, and not about the new object, so they become Permanent.
func classifyCreate(err error) error {
	if provider.NotFound.Is(err) || provider.InUse.Is(err) && !errors.Is(err, errBusy) {
		return provider.Permanent.Errorf("%w", err)
	}
	return err
}

// classifyChange reclassifies the error of a change to an object that has just been
// read. If NotFound got through, the engine would forget the object.
func classifyChange(err error) error {
	switch {
	case provider.NotFound.Is(err):
		return provider.Permanent.Errorf("%w", err)
	case errors.Is(err, errBusy):
		return provider.Unfinished.Errorf("%w", err)
	}
	return err
}

var anyUUID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// classifyBalancerConflict makes a conflict with a load balancer in ERROR permanent. Octavia
// refuses in the same words as for a busy one, but no wait will help.
func (c *connection) classifyBalancerConflict(ctx context.Context, refusal error) error {
	id := anyUUID.FindString(refusal.Error())
	if !provider.InUse.Is(refusal) || id == "" {
		return refusal
	}
	if found, err := c.get(ctx, balancers, id); err != nil || found.Get("provisioning_status").Text() != "ERROR" {
		return refusal
	}
	return provider.Permanent.Errorf("the load balancer %[1]s is in ERROR, so Octavia changes nothing in it. Have an administrator run "+
		"`openstack loadbalancer failover %[1]s`, "+
		"or remove it and all in it with `openstack loadbalancer delete --cascade %[1]s`. Then try again", id)
}

// classifyServerConflict makes a conflict over the volumes of a server in ERROR permanent, since no wait will end it.
func (c *connection) classifyServerConflict(ctx context.Context, id string, refusal error) error {
	if !provider.InUse.Is(refusal) {
		return refusal
	}
	found, err := c.get(ctx, servers, id)
	phase, reason := servers.phaseOf(found, provider.Update)
	if err != nil || phase != provider.Failed {
		return refusal
	}
	return remedy.Attach(provider.Permanent.Errorf("no volume can be attached or detached while the server %[1]s is broken (%[2]s). "+
		"Repair it with `openstack server reboot --hard %[1]s` or remove it with `openstack server delete %[1]s`, and try again. "+
		"A forced destroy also gets past it", id, reason),
		remedy.ForceDestroy.Remedy())
}
