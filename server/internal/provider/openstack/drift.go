package openstack

import (
	"context"
	"slices"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Observe implements provider.Observer.
func (m marked) Observe(ctx context.Context, object provider.Object) (observation provider.Observation, err error) {
	document, err := m.get(ctx, m.at, object.ID)
	if err != nil {
		return observation, err
	}
	live := object.Properties.Fields()
	var observed []string
	if m.observe != nil {
		observed, err = m.observe(ctx, m.connection, document, live)
		if err != nil {
			return observation, err
		}
	}
	for _, name := range object.Properties.Keys() {
		f := m.fields[name]
		given := object.Properties.Get(name)
		actual, reported := document.Lookup(f.api)
		switch {
		case slices.Contains(observed, name):
		case f.labels != nil:
			live[name] = m.stillLabelled(f, given, document)
		case !reported || given.IsSensitive():
			observation.Unread = append(observation.Unread, name)
		default:
			wanted, err := m.convert(ctx, m.fields, wrap(name, given))
			if provider.Permanent.Is(err) || err == nil && !covers(actual, wanted[f.api]) {
				live[name] = actual
			} else if err != nil {
				return observation, err
			}
		}
	}
	observation.Properties = value.Map(live)
	return observation, nil
}

// stillLabelled returns the entries of a property whose labels are on the object.
func (m marked) stillLabelled(f field, given, document value.Value) value.Value {
	missing := func(entry value.Value) bool { return !slices.Contains(m.at.labelsOf(document), f.labels(entry)[0]) }
	if given.Kind() == value.KindList {
		isMissing := func(item value.Value) bool { return missing(value.List(item)) }
		return value.List(slices.DeleteFunc(slices.Clone(given.Items()), isMissing)...)
	}
	entries := given.Fields()
	for key, entry := range entries {
		if missing(wrap(key, entry)) {
			entries[key] = document.Get("metadata").Get(key)
		}
	}
	return value.Map(entries)
}

// covers reports whether a live value is what was asked for. The API may have
// added keys to a map, and put a list in another order.
func covers(actual, wanted value.Value) bool {
	switch wanted.Kind() {
	case value.KindMap:
		return !slices.ContainsFunc(wanted.Keys(), func(key string) bool { return !covers(actual.Get(key), wanted.Get(key)) })
	case value.KindList:
		return actual.Len() == wanted.Len() && !slices.ContainsFunc(wanted.Items(), func(item value.Value) bool {
			return !slices.ContainsFunc(actual.Items(), func(other value.Value) bool { return covers(other, item) })
		})
	default:
		return actual.Text() == wanted.Text()
	}
}
