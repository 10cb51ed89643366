package openstack

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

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
	// These are copied to the fields of the same names in provider.Type.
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
	// complete does what is left of a create or an update once the fields are sent. remove replaces the plain delete.
	complete, remove hook
	// observe sets the live values of the properties that complete serves, and returns their names.
	observe func(ctx context.Context, c *connection, document value.Value, properties fields) ([]string, error)
}

func (r *resource) declare() *provider.Type {
	t := &provider.Type{
		Name: r.name, Lacks: r.lacks, Alters: r.alters, Lag: lag, InUseWait: releaseWait, Check: r.checkAll,
		Plan: r.plan, UniqueName: r.uniqueName, SurvivesRestart: r.survivesRestart, Follows: r.follows, Dataless: r.dataless,
		Properties: map[string]provider.Property{}, Attributes: map[string]provider.Attribute{},
	}
	if r.at.service == octavia {
		t.InUseWait = balancerWait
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
			problems = append(problems, provider.Problemf(name,
				"keys that start with %q are Belay's own marks. Choose another.", provider.TagPrefix))
		}
	}
	if r.check != nil {
		problems = append(problems, r.check(properties)...)
	}
	return problems
}

func checkEither(properties value.Value, sets [][]string) (problems []provider.Problem) {
	for _, names := range sets {
		given := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return properties.Get(name).IsNull() })
		if len(given) != 1 {
			problems = append(problems, provider.Problemf("", "it needs exactly one of the properties %s.", strings.Join(names, " and ")))
		}
	}
	return problems
}

// labels returns every label that a spec puts on an object. Those from the
// resource's properties come last, and so win over the stack's tags.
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
