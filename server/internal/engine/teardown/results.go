package teardown

import (
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// Results knows which objects hold what a stack's jobs have made, which goes only on
// the user's own word, and which objects live inside those.
type Results interface {
	// Kept returns the IDs of those doomed rows that must stay for the results to stay.
	Kept(doomed []*record.Resource) map[string]bool
	// WhyKept tells a user why a row that Kept has named stays.
	WhyKept(row *record.Resource) (string, []remedy.Remedy)
	// CheckUpdate refuses an update that could destroy results.
	CheckUpdate(row *record.Resource, next provider.Spec) error

	// CanBeOccupied reports whether other objects live inside a row's, as jobs do in a workspace.
	CanBeOccupied(row *record.Resource) bool
	// Occupants returns the leftovers that could not be deleted once a row's object had gone.
	Occupants(row *record.Resource, leftovers []*record.Resource) []*record.Resource
	// PutOff returns the leftovers that have been waiting to go with a row's object.
	PutOff(row *record.Resource, leftovers []*record.Resource) []*record.Resource
}
