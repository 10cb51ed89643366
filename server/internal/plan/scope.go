package plan

import (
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

// PathOf returns where a resource of this scope is on record.
func (s *Scope) PathOf(resource *template.Resource) string {
	return s.Source.recordedPath(record.Join(s.declaredPath, resource.ID))
}

// Set records what a resource has turned out to be.
func (s *Scope) Set(d *Desired, outcome Outcome) {
	settled := result{Outputs: outcome.Outputs}
	if outcome.Forecast && settled.Ref.IsNull() {
		settled.Ref = value.Unknown()
	}
	switch {
	case outcome.Forecast, settled.Ref.IsUnknown(): // a lost object's attributes were lost with it
		settled.absent = new(value.Unknown())
	case d.Type.Open && !d.Type.Freeform:
		settled.absent = new(value.Null())
	}
	s.set(d.Resource.ID, settled)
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

// publish evaluates the scope's outputs, in order of name, once every resource
// has been Set. A forecast may leave an export's name unknown, and so empty.
// An output that has no value is reported, and is null.
func (s *Scope) publish() (outputs []record.Output, problems template.Diagnostics) {
	var exportScope string
	if scopes := s.Source.Revision.ExportScopes(s.alias); len(scopes) == 1 {
		exportScope = scopes[0]
	}
	for _, output := range s.Outputs {
		v, err := output.Value.Eval(s)
		if err != nil {
			problems = append(problems, Explain(err, output.Place)...)
			v = value.Null()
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
