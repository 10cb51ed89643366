package openstack

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

// errBusy marks a load balancer's refusal of a change while it applies another.
var errBusy = errors.New("the load balancer is busy")

func classify(service string, err error) error {
	if renewal, ok := errors.AsType[*gophercloud.ErrUnableToReauthenticate](err); ok {
		return harmless(classify("Keystone", renewal.ErrReauth))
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

// harmless reclasses the error of a call that changes nothing, and is about no object.
func harmless(err error) error {
	if class := provider.ClassOf(err); class == provider.Unsure || class == provider.Transient {
		return provider.Transient.Errorf("%w", err)
	}
	return provider.Permanent.Errorf("%w", err)
}

// ofCreate reclasses a create's error. What is missing or taken is not the object itself.
func ofCreate(err error) error {
	if provider.NotFound.Is(err) || provider.InUse.Is(err) && !errors.Is(err, errBusy) {
		return provider.Permanent.Errorf("%w", err)
	}
	return err
}

// ofChange reclasses the error of a change to an object that has just been read.
// If NotFound got through, the engine would forget the object.
func ofChange(err error) error {
	switch {
	case provider.NotFound.Is(err):
		return provider.Permanent.Errorf("%w", err)
	case errors.Is(err, errBusy):
		return provider.Unfinished.Errorf("%w", err)
	}
	return err
}
