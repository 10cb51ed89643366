package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// MaxPathLength keeps a path within what the databases can index.
const MaxPathLength = 2000

// Scope is one bound template of a stack, with what its resources have turned
// out to be so far. It is safe for concurrent use.
type Scope struct {
	*template.Graph
	Source *Source
	inherited

	mu      sync.RWMutex
	results map[string]result
}

// inherited is what a nested stack passes down to all that is in it.
type inherited struct {
	declaredPath        string
	nesting             int // templates between this one and the root
	cell                string
	tags                map[string]string
	alias               string
	protected           bool
	deletionPolicy      template.Policy
	updateReplacePolicy template.Policy
}

type result struct {
	provider.Outputs
	// absent is the value of an attribute that is not among the outputs: null,
	// unknown in a forecast, or nil for an error.
	absent *value.Value
}

func newScope(source *Source, graph *template.Graph, inherited inherited) *Scope {
	return &Scope{Graph: graph, Source: source, inherited: inherited, results: make(map[string]result, len(graph.Resources))}
}

// Desired is a resource with its expressions evaluated.
type Desired struct {
	Resource *template.Resource
	// Path is where it is on record.
	Path    string
	Type    *provider.Type
	Binding record.Binding
	// Spec's mark has no token.
	Spec provider.Spec
	// Cell is the path of the innermost cell that it is in, or that it is.
	Cell                string
	Protected           bool
	DeletionPolicy      template.Policy
	UpdateReplacePolicy template.Policy
	// Expects is what its CreationPolicy waits for.
	Expects record.Expectation
	// Outdated is set if properties on record stand in for some of the template's.
	Outdated bool

	group        *group
	source       *Source
	declaredPath string
	updatePolicy value.Value
	nesting      int
	alias        string
}

// SpecFor returns the spec as it applies to one object.
func (d *Desired) SpecFor(row *record.Resource) provider.Spec {
	spec := d.Spec
	spec.Mark.Token = row.ID
	spec.Mark.Keep = spec.Mark.Keep || row.ProtectedByUser || d.PolicyFor(row) != template.Delete
	return spec
}

// PolicyFor returns the deletion policy of one object. What the stack did not
// make, it deletes only if the template says so outright.
func (d *Desired) PolicyFor(row *record.Resource) template.Policy {
	if row.Imported && d.DeletionPolicy == template.Delete && !d.Resource.DeletionPolicyWritten {
		return template.Retain
	}
	return d.DeletionPolicy
}

// PathOf returns where a resource of this scope is on record.
func (s *Scope) PathOf(resource *template.Resource) string {
	return s.Source.recordedPath(record.Join(s.declaredPath, resource.ID))
}

// Resolve evaluates a resource whose dependencies have all been Set.
func (s *Scope) Resolve(resource *template.Resource) (*Desired, template.Diagnostics) {
	d := &Desired{
		Resource: resource, Path: s.PathOf(resource), Cell: s.cell,
		Protected:           s.protected || resource.Protected,
		DeletionPolicy:      stronger(s.deletionPolicy, resource.DeletionPolicy),
		UpdateReplacePolicy: stronger(s.updateReplacePolicy, resource.UpdateReplacePolicy),
		source:              s.Source, declaredPath: record.Join(s.declaredPath, resource.ID), nesting: s.nesting,
	}
	if len(d.Path) > MaxPathLength {
		return nil, template.Diagnostics{resource.Place.Errorf("the logical IDs that lead here are longer than %d bytes together.", MaxPathLength)}
	}
	if err := s.locate(d); err != nil {
		return nil, Explain(err, resource.Place)
	}
	problems := s.unsupported(d)
	properties, err := s.externalize(d).Eval(s)
	if err != nil {
		return nil, append(problems, Explain(err, resource.Place)...)
	}
	properties, faults := d.Type.Prepare(properties)
	for _, fault := range faults {
		problems = append(problems, d.placeOf(fault.Property).Errorf("%s", value.Redact(fault.Message, properties.Secrets())))
	}
	if len(faults) == 0 && uniqueName(d.Type, properties).HasSensitive() {
		problems = append(problems, resource.Place.Errorf(
			"its name comes from a sensitive value, but a name is shown and is needed to delete it. Name it from a value that is not secret."))
	}
	if d.Binding.Target != "" && !d.Type.Open && (properties.Get("Tags").HasSensitive() || properties.Get("tags").HasSensitive()) {
		problems = append(problems, d.placeOf("Tags").Errorf("a tag is visible to all, so it cannot hold a sensitive value."))
	}
	if problems.Failed() {
		return nil, problems
	}
	d.Spec = provider.Spec{Properties: properties, Tags: s.tags, Mark: s.Source.Mark}
	d.Spec.Mark.Path = d.Path
	d.Spec.Mark.Keep = s.Source.Mark.Keep || d.Protected || d.DeletionPolicy != template.Delete
	if d.IsCell() {
		d.Cell = d.Path
	}
	if err := s.readPolicies(d); err != nil {
		return nil, append(problems, Explain(err, resource.Place)...)
	}
	return d, problems
}

// locate finds the resource's type and the target it is to be made on.
func (s *Scope) locate(d *Desired) error {
	resource, targets := d.Resource, s.Source.Revision.Targets
	if nest, ok := nestTypes[resource.Type]; ok {
		d.Type, d.alias = nest, s.alias
		if resource.Target != "" {
			d.alias = resource.Target
		}
		if _, bound := targets[d.alias]; d.alias != "" && !bound {
			return fmt.Errorf("no target is bound to the alias %q. Bind one with --target %s=NAME", d.alias, d.alias)
		}
		return nil
	}
	served, ok := s.Source.Types.Type(resource.Type)
	if !ok {
		return fmt.Errorf("no provider serves the type %s. `belay types` lists those that can be deployed", resource.Type)
	}
	d.Type = served.Type
	if served.Kind == provider.Builtin {
		d.Binding = record.Binding{Kind: provider.Builtin}
		if resource.Target != "" {
			return fmt.Errorf("%s needs no target, so Metadata.Belay.Target has no meaning here", resource.Type)
		}
		return nil
	}
	var err error
	d.Binding, err = s.binding(resource, served)
	return err
}

// unsupported refuses what the resource asks for and would not get.
func (s *Scope) unsupported(d *Desired) (problems template.Diagnostics) {
	resource := d.Resource
	if resource.DeletionPolicy == template.Snapshot || resource.UpdateReplacePolicy == template.Snapshot {
		problems = append(problems, resource.Place.Errorf("%s cannot be snapshotted. Use the policy Retain or Delete.", resource.Type))
	}
	return problems
}

func (d *Desired) placeOf(property string) template.Place {
	if place, ok := d.Resource.PropertyPlaces.Of(property); ok {
		return place
	}
	return d.Resource.Place
}

// stronger returns the policy that keeps more.
func stronger(inherited, own template.Policy) template.Policy {
	if inherited == template.Retain || own == template.Delete {
		return inherited
	}
	return own
}

// Explain returns err as diagnostics, at place if it has no place of its own.
func Explain(err error, place template.Place) template.Diagnostics {
	if many, ok := errors.AsType[template.Diagnostics](err); ok {
		return many
	}
	if one, ok := errors.AsType[template.Diagnostic](err); ok {
		return template.Diagnostics{one}
	}
	return template.Diagnostics{place.Errorf("%s.", strings.TrimSuffix(err.Error(), "."))}
}

// Set records what a resource has turned out to be.
func (s *Scope) Set(d *Desired, outputs provider.Outputs) {
	settled := result{Outputs: outputs}
	if outputs.Ref.IsUnknown() { // it was lost, and all of it with it
		settled.absent = new(value.Unknown())
	} else if d.Type.Open && !d.Type.Freeform {
		settled.absent = new(value.Null())
	}
	s.set(d.Resource.ID, settled)
}

// Revise replaces the outputs of a resource that has been Set.
func (s *Scope) Revise(id string, outputs provider.Outputs) {
	revised, _ := s.result(id)
	revised.Outputs = outputs
	s.set(id, revised)
}

// forecast records what is known of a resource that is yet to change.
func (s *Scope) forecast(id string, known provider.Outputs) {
	if known.Ref.IsNull() {
		known.Ref = value.Unknown()
	}
	s.set(id, result{Outputs: known, absent: new(value.Unknown())})
}

func (s *Scope) set(id string, r result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results[id] = r
}

func (s *Scope) result(id string) (result, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	r, ok := s.results[id]
	if !ok {
		return r, fmt.Errorf("%s does not exist at this point", id)
	}
	return r, nil
}

// Ref implements template.Resolver.
func (s *Scope) Ref(id string) (value.Value, error) {
	r, err := s.result(id)
	return r.Ref, err
}

// Attribute implements template.Resolver. A dotted name may lead into a map.
func (s *Scope) Attribute(id, name string) (value.Value, error) {
	r, err := s.result(id)
	if err != nil {
		return value.Null(), err
	}
	if found, ok := r.Attributes[name]; ok {
		return found, nil
	}
	candidates := slices.Sorted(maps.Keys(r.Attributes))
	if head, rest, dotted := strings.Cut(name, "."); dotted {
		if within, ok := r.Attributes[head]; ok {
			return descend(within, id, head, rest)
		}
	}
	if r.absent != nil {
		return *r.absent, nil
	}
	return value.Null(), fmt.Errorf("%s has no attribute %q.%s", id, name, template.DidYouMean(name, candidates))
}

func descend(within value.Value, id, reached, rest string) (value.Value, error) {
	if within.IsUnknown() {
		return within, nil
	}
	if found, ok := within.Lookup(rest); ok {
		return found, nil
	}
	head, rest, dotted := strings.Cut(rest, ".")
	if next, ok := within.Lookup(head); ok && dotted {
		return descend(next, id, reached+"."+head, rest)
	}
	hint := ""
	if !within.IsSensitive() {
		hint = template.DidYouMean(head, within.Keys())
	}
	return value.Null(), fmt.Errorf("%s.%s has no %q.%s", id, reached, head, hint)
}

// Publish evaluates the scope's outputs, in order of name, once every resource
// has been Set. A forecast may leave an export's name unknown, and so empty.
// An output that has no value is reported, and is null.
func (s *Scope) Publish() (outputs []record.Output, problems template.Diagnostics) {
	var exportScope string
	if scopes := s.Source.Revision.ExportScopes(s.alias); len(scopes) == 1 {
		exportScope = scopes[0]
	}
	for _, output := range s.Outputs {
		v, err := output.Value.Eval(s)
		if err != nil {
			problems, v = append(problems, Explain(err, output.Place)...), value.Null()
		}
		if name := output.Export.Text(); len(name) > maxExportName || strings.ContainsRune(name, 0) {
			problems = append(problems, output.Place.Errorf("an export's name is text of at most %d bytes.", maxExportName))
		}
		outputs = append(outputs, record.Output{
			Name: output.Name, Value: v, Description: output.Description, Export: output.Export.Text(), ExportScope: exportScope,
		})
	}
	slices.SortFunc(outputs, func(a, b record.Output) int { return strings.Compare(a.Name, b.Name) })
	return outputs, problems
}
