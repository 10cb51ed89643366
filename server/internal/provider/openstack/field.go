package openstack

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// fields is a request's body, by the API's names.
type fields = map[string]value.Value

// converter turns a property's value into the API's.
type converter func(ctx context.Context, c *connection, given value.Value) (value.Value, error)

// field is one property.
type field struct {
	provider.Property
	// api is its name in the API, or "" if one of the resource's functions serves it.
	api string
	// convert is nil if the API takes the value as it is.
	convert    converter
	createOnly bool
	// reset stands in for the value once a template no longer gives one.
	reset value.Value
	// labels, if set, makes labels of the value.
	labels func(value.Value) []string
}

// fixed declares a property whose change replaces the object. A mutable one changes in place.
func fixed(api string, kind provider.Kind) field {
	return field{Property: provider.Property{Kind: kind, Replaces: true}, api: api}
}
func mutable(api string, kind provider.Kind) field {
	return field{Property: provider.Property{Kind: kind}, api: api}
}

func (f field) required() field             { f.Required = true; return f }
func (f field) or(fallback any) field       { f.Default = value.Of(fallback); return f }
func (f field) through(how converter) field { f.convert = how; return f }

// onlyAtCreate makes the field one that no update sends. The resource's
// replaces function says whether a change replaces the object.
func (f field) onlyAtCreate() field {
	f.Replaces = false
	f.createOnly = true
	return f
}

func (f field) resetTo(initial any) field { f.reset = value.Of(initial); return f }

// whenRemoved replaces an object that loses a property which the API cannot work out again.
func whenRemoved(names ...string) func(before, after value.Value) []string {
	return func(before, after value.Value) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return before.Get(name).IsNull() || !after.Get(name).IsNull()
		})
	}
}

// naming makes the field take the name or the ID of an object.
func (f field) naming(at *collection) field { return f.through(idOf(at)) }

func idOf(at *collection) converter {
	return func(ctx context.Context, c *connection, given value.Value) (value.Value, error) {
		if given.Text() == "" && given.Kind() != value.KindList {
			return value.Null(), nil // how templates say "none"
		}
		if given.Kind() == value.KindList {
			return eachOf(idOf(at))(ctx, c, given)
		}
		found, err := c.resolve(ctx, at, given.Text())
		return found.Get("id"), err
	}
}

func eachOf(convert converter) converter {
	return func(ctx context.Context, c *connection, given value.Value) (value.Value, error) {
		var items []value.Value
		for _, item := range given.Items() {
			converted, err := convert(ctx, c, item)
			if err != nil {
				return value.Null(), err
			}
			if !converted.IsNull() {
				items = append(items, converted)
			}
		}
		return value.List(items...), nil
	}
}

// mapOf converts a map whose keys are fields in their turn.
func mapOf(table map[string]field) converter {
	return func(ctx context.Context, c *connection, given value.Value) (value.Value, error) {
		for _, key := range given.Keys() {
			if _, known := table[key]; !known {
				return value.Null(), provider.Permanent.Errorf("Belay does not support the key %s. It takes %s",
					key, strings.Join(keysOf(table), ", "))
			}
		}
		body, err := c.convert(ctx, table, given)
		return value.Map(body), err
	}
}

func keysOf(table map[string]field) []string { return slices.Sorted(maps.Keys(table)) }

func (c *connection) convert(ctx context.Context, table map[string]field, properties value.Value) (fields, error) {
	body := fields{}
	for _, name := range properties.Keys() {
		f := table[name]
		if f.api == "" || properties.Get(name).IsNull() {
			continue
		}
		converted, ok := f.Kind.Convert(properties.Get(name))
		if !ok {
			return nil, provider.Permanent.Errorf("%s must be %s", name, f.Kind)
		}
		if f.convert != nil {
			var err error
			converted, err = f.convert(ctx, c, converted)
			if err != nil {
				return nil, err
			}
		}
		if !converted.IsNull() {
			body[f.api] = converted
		}
	}
	return body, nil
}
