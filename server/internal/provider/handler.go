package provider

import (
	"context"
	"time"

	"github.com/belay-run/belay/server/internal/template/value"
)

// Handler acts on the objects of one type. No method waits for an object or
// retries a call. Each returns an [*Error], or an error that counts as Unsure.
//
// The process may die at any point, and the engine then calls Update or Delete
// again with the same Object.Step. Both must be safe to repeat.
type Handler interface {
	// Create makes the object with its mark, and returns as soon as there is an
	// ID. An error other than Unsure promises that nothing was made, so work
	// that needs further calls belongs in [Finisher]. If the name is taken,
	// Create fails as Foreign and changes nothing.
	Create(ctx context.Context, object Object) (Identity, error)
	// Find looks for the object of a Create whose outcome is not known, by its
	// token. It returns NotFound if there is none, or only someone else's.
	Find(ctx context.Context, object Object) (Identity, error)
	// Read reports the object's state, or NotFound once it is gone. For a type
	// that carries no mark, it returns Foreign if the object is not as we made it.
	Read(ctx context.Context, object Object) (State, error)
	// Update brings the object to object.Spec from whatever mix of
	// object.Earlier it is in. Only the tags or the mark may have changed.
	Update(ctx context.Context, object Object) error
	// Delete starts the deletion, of an object in any phase. The engine reads
	// until the object is gone. NotFound counts as success.
	Delete(ctx context.Context, object Object) error
}

// Finisher is a Handler whose Create cannot set every property.
type Finisher interface {
	// Finish sets the rest once the new object is ready, and its identity is durable. It is safe to repeat.
	Finish(ctx context.Context, object Object) error
}

// ConflictChecker is a Handler whose objects are known by their specs alone, so that
// recording a spec lays claim to whatever matches it.
type ConflictChecker interface {
	// CheckConflicts fails as Foreign if next asks for something that is there already, and is
	// not the object's. It comes before an update is recorded, and changes nothing.
	CheckConflicts(ctx context.Context, object Object, next Spec) error
}

// Stopper is a Handler whose objects do work that must not go on once their
// stack has let go of them.
type Stopper interface {
	// Stop ends that work, of an object that is being retained, and changes
	// nothing else. It returns Unfinished until the work has ended.
	Stop(ctx context.Context, object Object) error
}

// Leaver is a Handler whose objects can leave behind something that no record has.
type Leaver interface {
	// Survivors returns a warning for each such thing. It comes before Delete, and changes nothing.
	Survivors(ctx context.Context, object Object) ([]string, error)
}

// Detacher is a Handler whose objects hand attachments over to their replacements. Both
// methods are safe to repeat, and fail as Unfinished until they are done.
type Detacher interface {
	// Detach lets go of the attachments that [Type.Attachments] named.
	Detach(ctx context.Context, object Object, attachments []string) error
	// Reattach takes back all that the object's properties give it.
	Reattach(ctx context.Context, object Object) error
}

// Spec is what an object should be.
type Spec struct {
	// Properties is a fully known map that has passed [Type.Prepare].
	Properties value.Value `json:"properties"`
	// Tags are the stack's. A resource's own tags win over them.
	Tags map[string]string `json:"tags,omitempty"`
	Mark Mark              `json:"mark"`
}

// Identity is how an object is found again. It never changes.
type Identity struct {
	// ID is shown to users, so it is never a secret.
	ID string `json:"id,omitempty"`
	// Memo is anything else the handler needs to remember, such as a generated
	// secret. It is stored encrypted, and a later version must still read its keys.
	Memo value.Value `json:"memo,omitzero"`
}

// Action is something done to an object. Its text is stored.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Object is all that is on record about one physical object.
type Object struct {
	Identity // empty for Create and Find
	// Spec is what was asked for last.
	Spec
	// Earlier is empty when the object is known to match Spec. During an update,
	// and after one that failed, it holds the specs that the object may still
	// reflect, in whole or in part, oldest first.
	Earlier []Spec `json:"earlier,omitempty"`
	// Action is the last one that the engine set out to do, and Since is when.
	// A crash may have kept the call itself from being made.
	Action Action    `json:"action"`
	Since  time.Time `json:"since"`
	// Step counts the actions. With the token it makes an idempotency key.
	Step int `json:"step"`
	// WasReady is whether the object's creation ever completed.
	WasReady bool `json:"wasReady,omitempty"`
}

// Changed reports whether an update has to set any of the named properties.
func (o Object) Changed(properties ...string) bool {
	for _, earlier := range o.Earlier {
		for _, name := range properties {
			if !earlier.Properties.Get(name).Equal(o.Properties.Get(name)) {
				return true
			}
		}
	}
	return false
}

// Phase is how far an object is with its last action.
type Phase uint8

// The phases.
const (
	Ready        Phase = iota
	Pending            // being created, updated or deleted
	Failed             // its create or update went wrong; it can still be deleted
	DeleteFailed       // its deletion went wrong, and waiting will not help
)

// State is what Read found.
type State struct {
	Phase  Phase
	Reason string // why it failed
	// Mark is read from the object, never copied from the request. It is empty
	// if the object has none, and ignored for an unmarked type.
	Mark Mark
	// Outputs are needed once the object is ready. A null Ref means the ID.
	Outputs
	// CheckAfter says when a pending object will be done, if the handler knows.
	CheckAfter time.Duration
}

// Outputs is what a template can read of an object.
type Outputs struct {
	Ref        value.Value            `json:"ref,omitzero"`
	Attributes map[string]value.Value `json:"attributes,omitempty"`
}
