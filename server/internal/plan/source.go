package plan

import (
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Source is a revision, with the means to read what it refers to. The
// functions are this package's only way out to the world.
type Source struct {
	Types    *provider.Registry
	Revision *record.Revision
	// Mark has what all the stack's marks share. StackID is empty in the plan of
	// a stack that does not exist yet.
	Mark provider.Mark
	// Template compiles the file that `name`, written at `from`, refers to.
	// An empty name is the bundle's entry.
	Template func(name string, from template.Place) (*template.Template, template.Diagnostics)
	Lookup   func(fact.Query) (value.Value, error)
	Reserve  template.Reserve

	census census
}

// Root binds the revision's own template.
func (s *Source) Root() (*Scope, template.Diagnostics) {
	compiled, problems := s.Template("", template.Place{})
	if compiled == nil {
		return nil, problems
	}
	scope, more := s.bind(compiled, s.Revision.Arguments, inherited{tags: s.Revision.Tags})
	return s.census.admit(scope, append(problems, more...), template.Place{File: compiled.File})
}

func (s *Source) bind(compiled *template.Template, arguments map[string]value.Value, inherited inherited) (*Scope, template.Diagnostics) {
	graph, problems := compiled.Bind(arguments, template.Environment{
		StackName: s.stackName(inherited.declaredPath),
		StackID:   s.stackID(inherited.declaredPath),
		Reserve:   s.Reserve,
		Lookup: func(query fact.Query) (value.Value, error) {
			if s.Revision.AliasedFacts {
				query.Alias = inherited.alias
			}
			return s.Lookup(query)
		},
	})
	if graph == nil {
		return nil, problems
	}
	if err := s.Reserve.Add(resourceWeight * len(graph.Resources)); err != nil {
		return nil, append(problems, overLimit(template.Place{File: compiled.File}, err))
	}
	return newScope(s, graph, inherited), problems
}

// recordedPath returns where a path that the bundle declares is on record.
func (s *Source) recordedPath(declared string) string {
	for _, move := range s.Revision.Moves {
		declared = move.Apply(declared)
	}
	return declared
}
