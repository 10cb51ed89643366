package provider

import (
	"context"
	"slices"

	"github.com/belay-run/belay/server/internal/template/value"
)

// Surveyor is a Connection that can find marked objects with no record.
type Surveyor interface {
	// Survey lists the objects of every stack and installation. Unlike a handler
	// it backs off and retries by itself, so that one throttled page does not
	// cost the rest. It never fails as a whole: what went wrong is in the result.
	Survey(ctx context.Context) Survey
}

// Survey is what a target holds. Each list is sorted.
type Survey struct {
	// Found is in order of Wave. Each object was confirmed by a direct read.
	Found []Found
	// Covered names the types that were listed to the end.
	Covered []string
	// Failures say which listings broke off. With any, Found is incomplete.
	Failures []string
	// Warnings say what the target offers no way to list.
	Warnings []string
	// Refused says why, for each type of those that may have marked objects all the same.
	Refused map[string]string
}

// Found is a marked object. An Object with only its Identity and Mark is enough
// for Read, Children, Sever and Delete.
type Found struct {
	Type string
	Identity
	Mark Mark
	// Wave orders deletion: an object may hold those of later waves.
	Wave int
}

// Parent is a Handler whose objects can have others hanging on them, such as a
// zone's records or a role's policies, which cannot stay when their parent goes.
type Parent interface {
	// Children lists all that Sever would remove, and the objects that Delete
	// would take with it. It changes nothing.
	Children(ctx context.Context, object Object) ([]Child, error)
	// Sever removes the children that would make Delete fail, for when there is no record
	// to delete them by. It leaves stored data alone, and is safe to repeat.
	Sever(ctx context.Context, object Object) error
}

// Child is something that hangs on an object.
type Child struct {
	// Description is for a person: "the access key AKIA...".
	Description string
	// Peer is the object that the child is, or that it only links its parent to.
	// If the peer is being deleted too, nobody else loses anything. Optional.
	Peer Peer
}

// Peer names an object as a [Found] does.
type Peer struct{ Type, ID string }

// Unaccounted describes, in order, the children that no doomed peer accounts for.
// With no record, nothing says whose those are.
func Unaccounted(children []Child, doomed map[Peer]bool) []string {
	var descriptions []string
	for _, child := range children {
		if !doomed[child.Peer] {
			descriptions = append(descriptions, child.Description)
		}
	}
	slices.Sort(descriptions)
	return descriptions
}

// Observer is a Handler that can read properties back.
type Observer interface {
	Observe(ctx context.Context, object Object) (Observation, error)
}

// Observation is an object's properties as they are now.
type Observation struct {
	// Properties is Object.Properties with the live value wherever that means
	// something else, so the two are Equal unless the object has drifted. An
	// Update with these as an Earlier spec mends what can change in place.
	Properties value.Value
	// Unread names, in order, the properties that could not be compared.
	Unread []string
}

// Identifier is a Handler that can name an object it did not just create.
type Identifier interface {
	// Identify returns the identity of the object whose ID or Ref is given. With
	// none given it goes by the properties, and for a generated name by the
	// mark's StackID, StackName and Path. It changes nothing, and proves no
	// ownership. It returns NotFound, or Foreign for an unmarked object that is
	// not as the properties say, or Permanent if they do not single one out.
	Identify(ctx context.Context, object Object, given string) (Identity, error)
}

// Adopter is a Handler that can write and erase a mark, and change nothing
// else. Both methods are safe to repeat.
type Adopter interface {
	// Adopt writes object.Mark. It fails as Foreign if there is another.
	Adopt(ctx context.Context, object Object) error
	// Disown erases object.Mark, and leaves any other.
	Disown(ctx context.Context, object Object) error
}

// Recoverer is a Handler whose objects live in the record, and so are lost with it.
type Recoverer interface {
	// Recover returns an identity that stands for the lost one, and changes nothing.
	// It returns NotFound if that needs something which the user has not given.
	Recover(object Object, given string) (Identity, error)
}
