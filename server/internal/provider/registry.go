package provider

import (
	"maps"
	"slices"
)

// Registry is the providers of one server. It is immutable.
type Registry struct {
	providers map[string]Provider
	types     map[string]Served
	deferred  map[string]func() Served
	guests    map[string]Guest
}

// Served is a type, with the kind of the provider that serves it.
type Served struct {
	*Type
	Kind string
	// Kinds is Kind, then any other provider that serves the type too.
	Kinds []string
}

// NewRegistry indexes the providers and their types.
func NewRegistry(providers ...Provider) *Registry {
	registry := &Registry{providers: map[string]Provider{}, types: map[string]Served{}, deferred: map[string]func() Served{}}
	for _, p := range providers {
		registry.providers[p.Kind()] = p
		for _, t := range p.Types() {
			kinds := slices.Concat(registry.types[t.Name].Kinds, []string{p.Kind()})
			registry.types[t.Name] = Served{Type: t, Kind: kinds[0], Kinds: kinds}
		}
		if deferring, ok := p.(Deferring); ok {
			kinds := []string{p.Kind()}
			for name, declare := range deferring.DeferredTypes() {
				registry.deferred[name] = func() Served { return Served{Type: declare(), Kind: p.Kind(), Kinds: kinds} }
			}
		}
	}
	return registry
}

// Provider returns the provider of a kind.
func (r *Registry) Provider(kind string) (Provider, bool) {
	p, ok := r.providers[kind]
	return p, ok
}

// Kinds returns the providers' kinds in order.
func (r *Registry) Kinds() []string { return slices.Sorted(maps.Keys(r.providers)) }

// Type returns the type of a name.
func (r *Registry) Type(name string) (Served, bool) {
	if served, ok := r.types[name]; ok {
		return served, true
	}
	if declare, ok := r.deferred[name]; ok {
		return declare(), true
	}
	return r.derived(name)
}

// TypeNames returns the types' names in order.
func (r *Registry) TypeNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(r.types)), maps.Keys(r.deferred))
	slices.Sort(names)
	return slices.Compact(names)
}
