package compiler

import (
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Parameter is a parsed declaration.
type Parameter struct {
	template.Parameter
	Node *document.Node
	// Accept converts an argument to the parameter's type and checks it.
	Accept func(value.Value, *Matcher) (value.Value, error)
	// Resolve, if set, checks an accepted argument against the world, and returns
	// what a reference to the parameter gives.
	Resolve func(*Binder, value.Value) value.Value
	// Internal marks one that the dialect passes to a nested template itself.
	Internal bool
}

// bindArguments returns each parameter's accepted value, which can be passed to
// a later Bind.
func (b *Binder) bindArguments(arguments map[string]value.Value) map[string]value.Value {
	accepted := make(map[string]value.Value, len(b.program.Parameters))
	for _, d := range b.program.Parameters {
		argument := b.argument(d, arguments[d.Name])
		if !d.Internal {
			accepted[d.Name] = argument
		}
		if d.Resolve != nil {
			argument = d.Resolve(b, argument)
		}
		b.Parameters[d.Name] = argument
	}

	place := template.Place{File: b.program.file}
	if section := b.program.ParameterSection; section != nil {
		place = section.KeyPlace()
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if _, declared := b.Parameters[name]; !declared {
			hint := b.Suggest(name, KeysOf(accepted))
			b.Add(place.Errorf("a value was given for %q, but the template has no such parameter.%s", name, hint))
		}
	}
	return accepted
}

func (b *Binder) argument(d *Parameter, given value.Value) value.Value {
	source := ""
	if given.IsNull() {
		if d.Required {
			b.KeyErrorf(d.Node, "this parameter has no default, so it needs a value. Give it one.")
			return value.Unknown()
		}
		given = d.Default
		source = "no value was given, and the default cannot be used: "
	}
	typed, err := d.Accept(given.SensitiveIf(d.Sensitive), &b.matcher)
	if err != nil {
		b.KeyErrorf(d.Node, "%s%v.", source, err)
		return value.Unknown()
	}
	return typed
}
