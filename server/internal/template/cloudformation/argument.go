package cloudformation

import (
	"maps"
	"slices"

	"github.com/belay-run/belay/server/internal/fact"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/value"
)

// bindArguments returns each parameter's typed value. For a Systems Manager
// type that is the name and not what it holds, so that the result can be passed
// to a later Bind.
func (b *binder) bindArguments(arguments map[string]value.Value) map[string]value.Value {
	accepted := make(map[string]value.Value, len(b.program.parameters))
	for _, d := range b.program.parameters {
		argument := b.argument(d, arguments[d.Name])
		accepted[d.Name] = argument
		if d.kind.stored {
			argument = b.storedValue(d, argument)
		}
		b.checkExistence(d, argument)
		b.parameters[d.Name] = argument
	}

	place := template.Place{File: b.program.root.Place().File}
	if section := b.program.root.Get("Parameters"); section != nil {
		place = section.KeyPlace()
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if _, declared := accepted[name]; !declared {
			b.add(place.Errorf("a value was given for %q, but the template has no such parameter.%s", name, b.suggest(name, keysOf(accepted))))
		}
	}
	return accepted
}

func (b *binder) argument(d *parameter, given value.Value) value.Value {
	source := ""
	if given.IsNull() {
		if d.Required {
			b.keyErrorf(d.node, "this parameter has no default, so it needs a value. Give it one.")
			return value.Unknown()
		}
		given, source = d.Default, "no value was given, and the default cannot be used: "
	}
	typed, err := d.accept(given, &b.matcher)
	if err != nil {
		b.keyErrorf(d.node, "%s%v.", source, err)
		return value.Unknown()
	}
	return typed
}

func (b *binder) storedValue(d *parameter, name value.Value) value.Value {
	stored := b.lookUpKey(d.node, fact.Parameter, name)
	if stored.IsNull() {
		b.keyErrorf(d.node, "there is no Systems Manager parameter %v. Check the name, and the target's region.", name)
		return value.Unknown()
	}
	typed, err := d.kind.convert(stored)
	if err != nil {
		b.keyErrorf(d.node, "the Systems Manager parameter %v does not hold this type: %v.", name, err)
		return value.Unknown()
	}
	return typed
}

func (b *binder) checkExistence(d *parameter, argument value.Value) {
	if _, ok := objectTypes[d.kind.element]; !ok {
		return
	}
	for _, id := range members(argument) {
		if b.describeObject(d, id).IsNull() {
			b.keyErrorf(d.node, "there is no %s %v. Check the value, and the target's account and region.", d.kind.element, id)
		}
	}
}

// describeObject serves only checks, so an unknown ID leaves nothing undecided.
func (b *binder) describeObject(d *parameter, id value.Value) value.Value {
	if id.IsUnknown() {
		return id
	}
	return b.lookUp(d.node, fact.Query{Kind: fact.Object, Type: d.kind.element, Key: id.Text()}, id.IsSensitive())
}
