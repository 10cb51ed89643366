package aws

import (
	"context"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// claimPrefix and a token make the claim tag. That is written before a create, and
// stands in for the mark of an object that cannot have one.
const claimPrefix = provider.TagPrefix + "claim:"

// link describes a kind of object that has no tags, and only points from a slot (a table's destination, a subnet, a
// VPC) at a target. It is ours while it is on record and still points where we pointed it.
//
// If a create's reply is lost, a link in the slot may be ours or may have been there before. So once the slot is seen
// to be empty, a claim tag is put on one of the stack's own objects that the link joins, and stays until the link is
// on record. If the stack owns neither end there can be no tag, and such a link is taken for someone else's.
type link struct {
	// slot names the place, for messages.
	slot   func(properties value.Value) string
	target func(properties value.Value) string
	// ends returns the IDs of the objects that the link joins.
	ends func(properties value.Value) []string
	// observe returns what is in the slot, or nil.
	observe func(context.Context, *connection, value.Value) (*occupant, error)
	connect func(context.Context, *connection, value.Value) (id string, err error)
	// repoint changes the target, of a slot that may be empty. Optional.
	repoint    func(context.Context, *connection, value.Value, *occupant) error
	disconnect func(context.Context, *connection, value.Value, *occupant) error
	attributes func(provider.Object) map[string]value.Value // optional
	// parent is the kind of the ends, if they are not EC2's.
	parent *marked
}

// idAs gives a link its ID as its one attribute.
func idAs(name string) func(provider.Object) map[string]value.Value {
	return func(object provider.Object) map[string]value.Value {
		return map[string]value.Value{name: value.String(object.ID)}
	}
}

// named makes a link's slot out of a property.
func named(words, property string) func(value.Value) string {
	return func(properties value.Value) string { return words + " " + properties.Get(property).String() }
}

// textsOf makes a link's ends out of those properties that are set.
func textsOf(names ...string) func(value.Value) []string {
	return func(properties value.Value) []string {
		var all []string
		for _, name := range given(properties, names...) {
			all = append(all, properties.Get(name).Text())
		}
		return all
	}
}

// oneText makes a link's target out of the first of the properties that is set.
func oneText(names ...string) func(value.Value) string {
	return func(properties value.Value) string { return firstOf(properties, names).Text() }
}

// occupant is the link that is in a slot, whoever made it.
type occupant struct {
	id string
	// targets are the names by which AWS knows the one target.
	targets []string
	pending bool
	failure string
}
