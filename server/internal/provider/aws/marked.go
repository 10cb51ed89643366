package aws

import (
	"context"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// marked describes a kind of object that carries its mark. The functions return
// the SDK's own errors, and those after delete are optional.
type marked struct {
	create func(context.Context, *connection, creation) (id *string, err error)
	read   func(ctx context.Context, c *connection, id string) (summary, error)
	// retag is nil if the API has no tags. The generated name then stands in.
	retag func(context.Context, *connection, summary, tagChange) error
	// list returns the ID of every object that may be marked.
	list   func(context.Context, *connection) ([]string, error)
	delete step

	// holder returns the ID that goes with the name or place which a creation
	// asks for, or "" if that is surely free. Looking first matters, since many
	// creates succeed on an object that is already there.
	holder func(context.Context, *connection, creation) (string, error)
	// search returns candidates for a token, where there is no holder.
	search func(ctx context.Context, c *connection, token string) ([]string, error)
	// siblings returns the IDs among which to seek an object with no tags and no record.
	siblings func(ctx context.Context, c *connection, properties value.Value) ([]string, error)
	// proves is for a create that may leave the tags out. It reports whether an
	// object is known to be ours without them.
	proves func(creation, summary) bool
	// whole reports whether an object is usable though its create's reply was
	// lost. If not, it is deleted and made again.
	whole func(context.Context, *connection, provider.Object, summary) (bool, error)

	// complete adds what takes further calls to a ready object's state.
	complete func(context.Context, *connection, provider.Object, *summary) error
	// inspect fetches further descriptions, to compare properties with.
	inspect func(context.Context, *connection, provider.Object, summary) ([]any, error)
	// configure sets the properties that change in place. With finishes it is
	// also called for a new object, to set what create could not.
	configure step
	finishes  bool
	// resets are what to send for a property that an update removes.
	resets args
	// children and sever are those of [provider.Parent]. A kind with sever needs both.
	children func(context.Context, *connection, summary) ([]provider.Child, error)
	sever    step
	// lingers reports whether AWS is still clearing up after a deleted object, and needs the object's dependencies to do so.
	lingers func(context.Context, *connection, provider.Object) (bool, error)
}

// step is a change to an object that has just been read.
type step func(context.Context, *connection, provider.Object, summary) error

// creation is what a create call is made from.
type creation struct {
	// properties has the name filled in, and every tag in Tags.
	properties value.Value
	// declared is the properties as the template has them.
	declared    value.Value
	name        string
	mark        provider.Mark
	clientToken *string
}

// summary is what a read says of an object.
type summary struct {
	id   *string
	arn  *string // if tagging takes it
	tags map[string]string
	// gone is for objects that stay listed for a while after their deletion.
	gone bool
	// inert objects hold nothing and vanish by themselves. They exist only to
	// explain why their creation failed.
	inert bool
	state provider.State
	// descriptions are the SDK's, in which fields are named as properties are.
	descriptions []any
}

func (s summary) mark() provider.Mark { return provider.MarkOf(s.tags) }

// described returns the summary's description of a type.
func described[T any](found summary) (description T) {
	for _, candidate := range found.descriptions {
		if description, ok := candidate.(T); ok {
			return description
		}
	}
	return description
}

// outputs builds attributes from strings, their pointers and values.
func outputs(attributes args) provider.State {
	state := provider.State{Outputs: provider.Outputs{Attributes: make(map[string]value.Value)}}
	for name, content := range attributes {
		switch content := content.(type) {
		case *string:
			state.Attributes[name] = attribute(content)
		case []string:
			state.Attributes[name] = value.Strings(content...)
		default:
			state.Attributes[name] = value.Of(content)
		}
	}
	return state
}

func readyIf(ready bool) provider.Phase {
	if ready {
		return provider.Ready
	}
	return provider.Pending
}

// due reports whether configure has to set any of the named properties.
func due(object provider.Object, properties ...string) bool {
	if object.Action == provider.Create {
		return len(given(object.Properties, properties...)) > 0
	}
	return object.Changed(properties...)
}

// byName is the holder of a kind whose ID is its name.
func byName(_ context.Context, _ *connection, asked creation) (string, error) { return asked.name, nil }
