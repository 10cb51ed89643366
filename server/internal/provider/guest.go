package provider

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// Guest is a type that uses a kind of target, but is no part of its provider:
// its handler needs something of the server too.
type Guest struct {
	Kind string
	// Type's name may end in "::*", to serve every name in that namespace.
	Type    *Type
	Handler func(typeName string, target Connection) Handler
}

// RequestSender is a Connection that can pass a request to a custom resource's provider.
type RequestSender interface {
	// Deliver returns once the target has taken the request, not once it is served.
	Deliver(ctx context.Context, serviceToken string, request []byte) error
}

// With returns a registry that serves the guests too.
func (r *Registry) With(guests ...Guest) *Registry {
	extended := &Registry{providers: r.providers, types: maps.Clone(r.types), deferred: r.deferred, guests: map[string]Guest{}}
	maps.Copy(extended.guests, r.guests)
	for _, guest := range guests {
		extended.guests[guest.Type.Name] = guest
		extended.types[guest.Type.Name] = Served{Type: guest.Type, Kind: guest.Kind, Kinds: slices.Clip([]string{guest.Kind})}
	}
	return extended
}

// Handler returns the handler of a type on a target.
func (r *Registry) Handler(typeName string, target Connection) Handler {
	if name, ok := strings.CutPrefix(typeName, externalPrefix); ok {
		return external{r.Handler(name, target)}
	}
	for _, name := range []string{typeName, wildcardOf(typeName)} {
		if guest, ok := r.guests[name]; ok {
			return guest.Handler(typeName, target)
		}
	}
	return target.Handler(typeName)
}

// derived returns a type that is not listed, but follows from one that is.
func (r *Registry) derived(typeName string) (Served, bool) {
	if name, ok := strings.CutPrefix(typeName, externalPrefix); ok {
		served, ok := r.Type(name)
		served.Type = externalType(typeName)
		return served, ok
	}
	served, ok := r.types[wildcardOf(typeName)]
	if ok {
		served.Type = new(*served.Type)
		served.Name = typeName
	}
	return served, ok
}

func wildcardOf(typeName string) string {
	namespace, _, found := strings.Cut(typeName, "::")
	if !found {
		return ""
	}
	return namespace + "::*"
}
