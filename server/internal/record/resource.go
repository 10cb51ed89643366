package record

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Standing is an object's place in its stack.
type Standing string

// The standings. Only a commit or a rollback makes an object live or obsolete.
const (
	Provisional Standing = "provisional" // made for a revision that is not committed
	Live        Standing = "live"
	Obsolete    Standing = "obsolete" // waiting for clean-up
	Leftover    Standing = "leftover" // given up on
)

// Stage is what is known to have happened to an object.
type Stage string

// The stages. Intended, Updating and Deleting are durable before the call that they stand for is sent.
const (
	Intended    Stage = "intended" // a create may have been sent; there is no ID
	Rejected    Stage = "rejected" // nothing was made
	Creating    Stage = "creating" // there is an ID
	Broken      Stage = "broken"   // it was made, and will never be ready
	Found       Stage = "found"    // known by its mark alone
	Ready       Stage = "ready"
	Updating    Stage = "updating"
	UpdateBroke Stage = "update-failed"
	Deleting    Stage = "deleting"
	DeleteBroke Stage = "delete-failed"
)

// Cause is why an object became a leftover.
type Cause string

// The causes.
const (
	Retained  Cause = "RETAINED"
	Forced    Cause = "FORCED"
	Foreign   Cause = "FOREIGN"
	Unmatched Cause = "UNMATCHED"
)

// Resource is one physical object, with all that is needed to delete it.
//
// A nested stack or a cell has a row too, though it has no object. Its edges
// lead to the objects in it, so whatever uses it goes before they do.
type Resource struct {
	ID       string   `json:"-"` // the token in its mark
	StackID  string   `json:"-"`
	Path     string   `json:"-"`
	Type     string   `json:"type"`
	Standing Standing `json:"-"`

	// WrittenType is the type as the template spells it, if that is another.
	WrittenType string `json:"writtenType,omitempty"`
	// Expects is what its CreationPolicy waits for.
	Expects Expectation `json:"expects,omitzero"`

	Binding Binding          `json:"binding"`
	Object  provider.Object  `json:"object"`
	Outputs provider.Outputs `json:"outputs,omitzero"`
	Stage   Stage            `json:"stage"`
	// Note says why the last action did not complete, or why the row is still here.
	Note string `json:"note,omitempty"`
	// Remedies are the ways out that Note speaks of. [Resource.SetNote] keeps the two together.
	Remedies []remedy.Remedy `json:"remedies,omitempty"`
	// DependsOn holds the sorted IDs of the rows that must outlive this one.
	DependsOn []string `json:"dependsOn,omitempty"`

	DeletionPolicy template.Policy `json:"deletionPolicy,omitempty"`
	// Protected comes from the template, and ProtectedByUser from `stack protect`.
	Protected       bool `json:"protected,omitempty"`
	ProtectedByUser bool `json:"pinned,omitempty"`
	// Retain is set on an object that is to be left in place once the stack no longer wants it.
	Retain bool  `json:"spare,omitempty"`
	Cause  Cause `json:"cause,omitempty"`
	// Intact is set when a delete was turned away, so the object can be used again.
	Intact bool `json:"intact,omitempty"`

	// Imported objects were not made by the stack. Until the import commits they
	// are Borrowed, and are given back where others would be deleted.
	Imported bool `json:"imported,omitempty"`
	Borrowed bool `json:"borrowed,omitempty"`
	// Former is the mark that a borrowed object had as one of the project's leftovers.
	Former provider.Mark `json:"former,omitzero"`
	// Contested is set when a create that may have gone through later found its name taken.
	Contested bool `json:"contested,omitempty"`
	// Lost is set on the stand-in for what a recovery could not find.
	Lost bool `json:"lost,omitempty"`
	// Wave orders the deletion of objects that were found, and so have no edges.
	Wave int `json:"wave,omitempty"`
	// Displaced is set when the object that it replaces was deleted first.
	Displaced bool `json:"displaced,omitempty"`
	// Outdated is set when a resize or a restart could not give it what its template now asks.
	Outdated bool `json:"outdated,omitempty"`
	// Detached is set once the object may have given up attachments, such as ports, for its replacement.
	Detached bool `json:"yielded,omitempty"`
	// Secrets are those that went into its sensitive properties. A provider may
	// echo one alone, so each is masked in what the provider says.
	Secrets []string `json:"secrets,omitempty"`
	// Baseline is what a live object was before the pending revision changed it.
	Baseline Baseline `json:"baseline,omitzero"`
	// Cell is the path of the innermost cell that the object is in.
	Cell string `json:"cell,omitempty"`
	// Nest is set on the row of a nested stack, a set of cells or a cell.
	Nest *Nest `json:"nest,omitempty"`

	MadeAt    time.Time `json:"madeAt,omitzero"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Baseline identifies the properties that an object had under a revision.
type Baseline struct {
	Revision int    `json:"revision"`
	Digest   string `json:"digest"`
}

// Digest identifies a value.
func Digest(v value.Value) string {
	digest := sha256.Sum256([]byte(v.JSON()))
	return hex.EncodeToString(digest[:12])
}

// Nest says where the members of a nested stack or cell came from, which lets
// a cell go back to its own last good revision.
type Nest struct {
	Revision     int    `json:"revision"`
	DeclaredPath string `json:"declaredPath"`
	DeclaredIn   string `json:"declaredIn"` // the file
	Depth        int    `json:"depth,omitempty"`
	Alias        string `json:"alias,omitempty"`

	UpdateReplacePolicy template.Policy `json:"updateReplacePolicy,omitempty"`
	// Membership is set for a scaling group.
	Membership *Membership `json:"roster,omitempty"`
}

// ShownType is the type as users see it.
func (r *Resource) ShownType() string { return cmp.Or(r.WrittenType, r.Type) }

// Guarded reports whether the object is protected from deletion. Protection
// starts at the commit, so it never keeps a failed create from being undone.
func (r *Resource) Guarded() bool {
	return r.Nest == nil && r.Stage != Rejected && (r.ProtectedByUser || r.Protected && r.Standing == Live)
}

// MayHoldData reports whether the object works, or may yet.
func (r *Resource) MayHoldData() bool {
	return r.Nest == nil && (r.Object.WasReady || r.Stage == Creating)
}

// UnderWay reports whether an action on the object has begun and not ended.
func (r *Resource) UnderWay() bool {
	return r.Stage == Intended || r.Stage == Creating || r.Stage == Updating || r.Stage == Deleting
}

// Usable reports whether an update could make the object right.
func (r *Resource) Usable() bool {
	return r.Stage == Ready || r.Stage == Updating || r.Stage == UpdateBroke || r.Stage == DeleteBroke && r.Intact
}

// With returns a changed copy of the row.
func (r *Resource) With(change func(*Resource)) *Resource {
	changed := *r
	change(&changed)
	changed.UpdatedAt = time.Now()
	return &changed
}

// Event returns the event of the row's reaching a status.
func (r *Resource) Event(status Status, message string) Event {
	event := Event{Path: r.Path, Type: r.ShownType(), Status: status, Message: message}
	if message == r.Note {
		event.Remedies = r.Remedies
	}
	if r.Nest == nil {
		event.ResourceID = r.ID
		event.PhysicalID = r.Object.ID
	}
	return event
}

// Status is the row's stage as users see it.
func (r *Resource) Status() Status {
	// An action that is under way has a note only if it was abandoned.
	underWay := func(going, abandoned Status) Status {
		if r.Note != "" {
			return abandoned
		}
		return going
	}
	if r.Standing == Leftover {
		return DeleteSkipped
	}
	switch r.Stage {
	case Intended, Creating:
		return underWay(CreateInProgress, CreateFailed)
	case Rejected, Broken:
		return CreateFailed
	case Updating:
		return underWay(UpdateInProgress, UpdateFailed)
	case UpdateBroke:
		return UpdateFailed
	case Deleting:
		return underWay(DeleteInProgress, DeleteFailed)
	case DeleteBroke:
		return DeleteFailed
	default:
		if r.Object.Action == provider.Create {
			return CreateComplete
		}
		return UpdateComplete
	}
}

// SetNote replaces the note and its remedies.
func (r *Resource) SetNote(note string, remedies ...remedy.Remedy) {
	r.Note = note
	r.Remedies = remedies
}
