package record

import (
	"time"

	"github.com/belay-run/belay/server/internal/platform/remedy"
)

// Event is one thing that happened: to the stack if it has a status and no
// path, to a resource if it has both, and otherwise a notice.
type Event struct {
	Position    int64  `json:"-"` // among all events
	OperationID string `json:"-"`
	Sequence    int64  `json:"-"`
	Path        string `json:"-"`

	Time       time.Time `json:"time"`
	Phase      Phase     `json:"phase,omitempty"`
	Status     Status    `json:"status,omitempty"`
	Message    string    `json:"message,omitempty"`
	ResourceID string    `json:"resourceId,omitempty"`
	PhysicalID string    `json:"physicalId,omitempty"`
	Type       string    `json:"type,omitempty"`
	// Remedies are the ways out that Message speaks of.
	Remedies []remedy.Remedy `json:"remedies,omitempty"`
	// Warning is set on the notice of one.
	Warning bool `json:"warning,omitempty"`
	// JobState makes it an event of the job whose ID is in ResourceID.
	JobState JobState `json:"jobState,omitempty"`
}

// Stamp makes event the operation's next one.
func (o *Operation) Stamp(event Event) Event {
	o.Sequence++
	event.OperationID = o.ID
	event.Sequence = o.Sequence
	event.Phase = o.Phase
	event.Time = time.Now()
	return event
}
