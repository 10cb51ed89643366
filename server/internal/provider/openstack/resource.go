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

// The first word says what a change does: a fixed field replaces the object.
func fixed(api string, kind provider.Kind) field {
	return field{Property: provider.Property{Kind: kind, Replaces: true}, api: api}
}
func mutable(api string, kind provider.Kind) field {
	return field{Property: provider.Property{Kind: kind}, api: api}
}

func (f field) required() field             { f.Required = true; return f }
func (f field) or(fallback any) field       { f.Default = value.Of(fallback); return f }
func (f field) through(how converter) field { f.convert = how; return f }

// onlyAtCreate leaves it to the resource to say whether a change replaces.
func (f field) onlyAtCreate() field { f.Replaces, f.createOnly = false, true; return f }

func (f field) resetTo(initial any) field { f.reset = value.Of(initial); return f }

// whenRemoved replaces an object that loses a property which the API cannot work out again.
func whenRemoved(names ...string) func(before, after value.Value) []string {
	return func(before, after value.Value) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return before.Get(name).IsNull() || !after.Get(name).IsNull() })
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
				return value.Null(), provider.Permanent.Errorf("Belay does not support the key %s. It takes %s", key, strings.Join(keysOf(table), ", "))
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
			if converted, err = f.convert(ctx, c, converted); err != nil {
				return nil, err
			}
		}
		if !converted.IsNull() {
			body[f.api] = converted
		}
	}
	return body, nil
}

// hook is what one type does at some point, beyond what its fields say.
type hook func(ctx context.Context, c *connection, object provider.Object, document value.Value) error

// resource is a type whose objects carry a mark.
type resource struct {
	name string
	at   *collection
	// alias is set if another type is the usual one for the collection.
	alias  bool
	fields map[string]field
	// either lists sets of properties of which exactly one is needed.
	either [][]string
	// replaces, attachments and replacesOnRequest give provider.Diff's Replace, Transfer and Unexpected.
	replaces, attachments func(before, after value.Value) []string
	replacesOnRequest     []string
	// These are provider.Type's.
	lacks, alters                      []string
	check                              func(properties value.Value) []provider.Problem
	uniqueName                         func(properties value.Value) value.Value
	survivesRestart, follows, dataless bool

	// copied attributes are the object's own fields. "show" is all of them.
	copied []string
	// computed attributes, and the Ref, are set by describe.
	computed []string
	describe func(ctx context.Context, c *connection, document value.Value, outputs *provider.Outputs) error

	// The rest are optional. parent gives the ID that the collection's path needs.
	parent func(ctx context.Context, c *connection, properties value.Value) (string, error)
	// build completes the body of a create.
	build func(ctx context.Context, c *connection, object provider.Object, body fields) error
	// settle ends a create and an update, and remove replaces the plain delete.
	settle, remove hook
	// observe corrects the properties that settle serves, and returns their names.
	observe func(ctx context.Context, c *connection, document value.Value, properties fields) ([]string, error)
}

func (r *resource) declare() *provider.Type {
	t := &provider.Type{
		Name: r.name, Lacks: r.lacks, Alters: r.alters, Lag: lag, Release: release, Check: r.checkAll,
		Plan: r.plan, UniqueName: r.uniqueName, SurvivesRestart: r.survivesRestart, Follows: r.follows, Dataless: r.dataless,
		Properties: map[string]provider.Property{}, Attributes: map[string]provider.Attribute{},
	}
	if r.at.service == octavia {
		t.Release = turn
	}
	for name, f := range r.fields {
		t.Properties[name] = f.Property
	}
	for _, name := range slices.Concat(r.copied, r.computed) {
		t.Attributes[name] = provider.Attribute{Volatile: r.isVolatile(name)}
	}
	return t
}

func (r *resource) plan(proposal provider.Proposal, diff *provider.Diff) error {
	if proposal.Prior == nil {
		return nil
	}
	if r.replaces != nil {
		diff.Replace = append(diff.Replace, r.replaces(proposal.Prior.Properties, proposal.Properties)...)
	}
	if r.attachments != nil {
		diff.Transfer = r.attachments(proposal.Prior.Properties, proposal.Properties)
	}
	diff.Unexpected = r.replacesOnRequest
	return nil
}

// isVolatile reports whether an update in place can change an attribute.
func (r *resource) isVolatile(attribute string) bool {
	return slices.Contains([]string{"show", "status", "size", "subnets", "dns_assignment", "fixed_ip_address", "router_id"}, attribute) ||
		slices.ContainsFunc(slices.Collect(maps.Values(r.fields)), func(f field) bool { return f.api == attribute && !f.Replaces })
}

func (r *resource) checkAll(properties value.Value) []provider.Problem {
	problems := checkEither(properties, r.either)
	for name, f := range r.fields {
		if given := properties.Get(name); f.labels != nil && given.Known() && slices.ContainsFunc(f.labels(given), isMarkLabel) {
			problems = append(problems, provider.Problemf(name, "keys that start with %q are Belay's own marks. Choose another.", provider.TagPrefix))
		}
	}
	if r.check != nil {
		problems = append(problems, r.check(properties)...)
	}
	return problems
}

func checkEither(properties value.Value, sets [][]string) (problems []provider.Problem) {
	for _, names := range sets {
		if given := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return properties.Get(name).IsNull() }); len(given) != 1 {
			problems = append(problems, provider.Problemf("", "it needs exactly one of the properties %s.", strings.Join(names, " and ")))
		}
	}
	return problems
}

// labels returns all that a spec puts on an object. The resource's own come last, and so win.
func (r *resource) labels(spec provider.Spec) []string {
	labels := r.at.markLabels(spec.Mark)
	if r.alias {
		labels = append(labels, r.at.label(typeLabel, r.name))
	}
	for key, text := range spec.Tags {
		labels = append(labels, r.at.label(key, text))
	}
	for name, f := range r.fields {
		if f.labels != nil {
			labels = append(labels, f.labels(spec.Properties.Get(name))...)
		}
	}
	return labels
}

// The ways in which a template gives labels.
var (
	metadataField = field{Property: provider.Property{Kind: provider.Map}, labels: metadataLabels}
	tagsField     = field{Property: provider.Property{Kind: provider.StringList}, labels: func(tags value.Value) (labels []string) {
		for _, tag := range tags.Items() {
			labels = append(labels, tag.Text())
		}
		return labels
	}}
	awsTagsField = field{Property: provider.Property{Kind: provider.List}, labels: func(tags value.Value) (labels []string) {
		for _, tag := range tags.Items() {
			labels = append(labels, tag.Get("Key").Text()+"="+tag.Get("Value").Text())
		}
		return labels
	}}
)

// with returns the union of tables of fields.
func with(tables ...map[string]field) map[string]field {
	all := map[string]field{}
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}

// first returns the value of the first of the names that has one.
func first(properties value.Value, names ...string) value.Value {
	for _, name := range names {
		if given := properties.Get(name); !given.IsNull() {
			return given
		}
	}
	return value.Null()
}

func head(list value.Value) value.Value {
	if items := list.Items(); len(items) > 0 {
		return items[0]
	}
	return value.Null()
}
