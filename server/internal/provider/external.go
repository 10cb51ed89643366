package provider

import (
	"context"
	"strings"
)

const (
	externalPrefix = "external "
	// ExternalID is the one property of an external type.
	ExternalID = "external_id"
)

// External returns the name of the type that only reads objects of another.
func External(typeName string) string { return externalPrefix + typeName }

// IsExternal reports whether a type's objects are someone else's.
func IsExternal(typeName string) bool { return strings.HasPrefix(typeName, externalPrefix) }

func externalType(name string) *Type {
	return &Type{
		Name: name, Unmarked: true, Dataless: true,
		Properties: map[string]Property{ExternalID: {Kind: String, Required: true, Replaces: true}},
	}
}

// external passes on no call that could change the object.
type external struct{ reader Handler }

func (e external) Create(ctx context.Context, object Object) (*Result, error) {
	id := object.Properties.Get(ExternalID)
	identifier, ok := e.reader.(Identifier)
	if !ok {
		return nil, Permanent.Errorf("an object of this type cannot be found by its ID. Remove external_id")
	}
	identity, err := identifier.Identify(ctx, Object{}, id.Text())
	if NotFound.Is(err) {
		err = Permanent.Errorf("the target has no object %s. Correct external_id", id)
	}
	return Made(identity, err)
}

func (external) Find(context.Context, Object) (Identity, error) {
	return Identity{}, NotFound.Errorf("nothing was made")
}

func (e external) Read(ctx context.Context, object Object) (State, error) {
	switch {
	case object.Action == Delete:
		return State{}, NotFound.Errorf("the stack has let go of it")
	case object.WasReady:
		// Nothing that becomes of it may keep the stack from letting go.
		if state, err := e.reader.Read(ctx, Object{Identity: object.Identity}); err == nil {
			return State{Outputs: state.Outputs}, nil
		}
		return State{}, nil
	}
	return e.reader.Read(ctx, Object{Identity: object.Identity})
}

func (external) Update(context.Context, Object) (*Result, error)           { return nil, nil }
func (external) Delete(context.Context, Object, Deletion) (*Result, error) { return nil, nil }
