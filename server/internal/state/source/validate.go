package source

import (
	"context"
	"errors"

	"github.com/belay-run/belay/server/internal/nest"
	"github.com/belay-run/belay/server/internal/platform/memory"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Validate checks a bundle's entry and the templates it names literally, with
// no target and no parameter values. The result is nil if the entry has an error.
func (l *Loader) Validate(ctx context.Context, bundle *record.Bundle, dialect string) (*template.Template, template.Diagnostics) {
	v := &validation{done: map[string]bool{}, files: &files{
		Loader: l, bundle: bundle, key: cacheKey{bundleID: l.store.BundleID(bundle), dialect: dialect},
		reserve: memory.Meter(ctx),
		lookup:  func(fact.Query) (value.Value, error) { return value.Null(), errors.New("a validation has no target") },
	}}
	entry := v.visit(template.Mention{})
	return entry, v.problems.Sorted()
}

type validation struct {
	*files
	done     map[string]bool
	problems template.Diagnostics
}

func (v *validation) visit(include template.Mention) *template.Template {
	if file, err := v.resolve(include.Name, include.Place.File); err == nil && v.remote(file) {
		warning := include.Place.Warningf(
			"%s was not checked, since only a target can read it. To check a local copy, map its URL to a folder.", file)
		v.problems = append(v.problems, template.Remedied(warning, remedy.MapURL.Remedy()))
		return nil
	}
	compiled, problems := v.template(include.Name, include.Place)
	v.problems = append(v.problems, problems...)
	// Visit each file once. A template may include itself under a condition, and only a plan can tell whether that ends.
	if compiled == nil || v.done[compiled.File] {
		return compiled
	}
	v.done[compiled.File] = true
	warned := map[string]bool{}
	for _, mention := range compiled.Types {
		if _, served := v.types.Type(mention.Name); !served && !nest.Is(mention.Name) && !warned[mention.Name] {
			warned[mention.Name] = true
			v.problems = append(v.problems,
				mention.Place.Warningf("no provider serves the type %s, so a plan will refuse it.", mention.Name))
		}
	}
	for _, nested := range compiled.Includes {
		v.visit(nested)
	}
	return compiled
}
