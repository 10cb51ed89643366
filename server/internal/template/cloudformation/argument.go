package cloudformation

import (
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/value"
)

// resolve replaces the name of a Systems Manager parameter with its value, and checks that the objects named exist.
func (d *parameter) resolve(b *compiler.Binder, argument value.Value) value.Value {
	if d.kind.stored {
		argument = storedValue(b, d, argument)
	}
	checkExistence(b, d, argument)
	return argument
}

func storedValue(b *compiler.Binder, d *parameter, name value.Value) value.Value {
	stored := b.LookUpKey(d.Node, fact.Parameter, name)
	if stored.IsNull() {
		b.KeyErrorf(d.Node, "there is no Systems Manager parameter %v. Check the name, and the target's region.", name)
		return value.Unknown()
	}
	typed, err := d.kind.convert(stored)
	if err != nil {
		b.KeyErrorf(d.Node, "the Systems Manager parameter %v does not hold this type: %v.", name, err)
		return value.Unknown()
	}
	return typed
}

func checkExistence(b *compiler.Binder, d *parameter, argument value.Value) {
	if _, ok := objectTypes[d.kind.element]; !ok {
		return
	}
	for _, id := range compiler.Members(argument) {
		if describeObject(b, d, id).IsNull() {
			b.KeyErrorf(d.Node, "there is no %s %v. Check the value, and the target's account and region.", d.kind.element, id)
		}
	}
}

// describeObject looks an object up for a check. An unknown ID only skips the check, and does not make the graph undecided.
func describeObject(b *compiler.Binder, d *parameter, id value.Value) value.Value {
	if id.IsUnknown() {
		return id
	}
	return b.LookUp(d.Node, fact.Query{Kind: fact.Object, Type: d.kind.element, Key: id.Text()}, id.IsSensitive())
}
