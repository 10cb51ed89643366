package record

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/template"
)

// Kind is what an operation is for.
type Kind string

// The kinds.
const (
	KindCreate         Kind = "CREATE"
	KindUpdate         Kind = "UPDATE"
	KindDestroy        Kind = "DESTROY"
	KindRollback       Kind = "ROLLBACK"
	KindCleanup        Kind = "CLEANUP"
	KindMove           Kind = "MOVE"
	KindMark           Kind = "MARK"
	KindRecover        Kind = "RECOVER"
	KindRetryLeftovers Kind = "RETRY_LEFTOVERS"
	KindScale          Kind = "SCALE"
	KindRestart        Kind = "RESTART"
	KindRun            Kind = "RUN"
)

// SetsStatus reports whether an operation of this kind decides its stack's status.
func (k Kind) SetsStatus() bool { return k != KindRetryLeftovers && k != KindMark && k != KindRun }

// State is where an operation is in its life.
type State string

// The states.
const (
	Queued    State = "QUEUED"
	Running   State = "RUNNING"
	Succeeded State = "SUCCEEDED"
	Failed    State = "FAILED"
	Cancelled State = "CANCELLED"
)

// Done reports whether the state is final.
func (s State) Done() bool { return s != Queued && s != Running }

// Phase is the part of its work that an operation is in. It resumes there.
type Phase string

// The phases.
const (
	Applying    Phase = "APPLYING"
	CleaningUp  Phase = "CLEANING_UP"
	RollingBack Phase = "ROLLING_BACK"
	Destroying  Phase = "DESTROYING"
	RunningJobs Phase = "RUNNING_JOBS"
)

// Stop is a stored request to end an operation early.
type Stop string

// The requests. The empty one is none.
const (
	StopCancel  Stop = "cancel"  // treat it as a failure
	StopPreempt Stop = "preempt" // settle the calls already sent, and make way
	// StopHandover is never stored. The server is stopping, and another resumes.
	StopHandover Stop = "handover"
)

// Operation is a mutation that takes time.
type Operation struct {
	ID      string `json:"-"`
	Project string `json:"-"`
	StackID string `json:"-"`
	State   State  `json:"-"`

	// Who runs it. See the schema.
	Replica string `json:"-"`
	Epoch   int    `json:"-"`
	Writes  int64  `json:"-"`
	JobID   int64  `json:"-"`
	Crashes int    `json:"-"`
	Stop    Stop   `json:"-"`

	Kind        Kind      `json:"kind"`
	StackName   string    `json:"stackName"`
	StackStatus Status    `json:"stackStatus,omitempty"`
	Options     Options   `json:"options"`
	Phase       Phase     `json:"phase,omitempty"`
	Progress    Progress  `json:"progress,omitzero"`
	Failures    []Failure `json:"failures,omitempty"`
	Warnings    []Warning `json:"warnings,omitempty"`
	// Remarks say what Belay started it for. They end up in Reason.
	Remarks  []string `json:"remarks,omitempty"`
	Reason   string   `json:"reason,omitempty"`
	Sequence int64    `json:"sequence"` // of its last event
	// Doubts pass to the stack when the operation ends.
	Doubts []Doubt `json:"doubts,omitempty"`

	Deadline  time.Time `json:"deadline,omitzero"`
	CreatedAt time.Time `json:"createdAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// Options is what was asked of an operation.
type Options struct {
	Revision int           `json:"revision,omitempty"`
	Hold     bool          `json:"hold,omitempty"`
	Parallel int           `json:"parallel,omitempty"`
	Timeout  time.Duration `json:"timeout,omitempty"`
	Force    bool          `json:"force,omitempty"`
	Retain   []string      `json:"retain,omitempty"`
	Move     Move          `json:"move,omitzero"`
	// Leftovers holds the IDs of the rows to delete.
	Leftovers []string `json:"leftovers,omitempty"`
	// Path is the resource whose marks are to be brought up to date.
	Path string `json:"path,omitempty"`
	// EmptyBuckets lets a delete destroy the data that would block it.
	EmptyBuckets bool `json:"emptyBuckets,omitempty"`
	// DeleteResults lets it remove workspaces in which a job has run, and run reverts there.
	DeleteResults bool `json:"deleteResults,omitempty"`
	// DeleteUnmarked lets a reap delete what hangs on its objects with no mark to say whose it is.
	DeleteUnmarked bool `json:"deleteUnmarked,omitempty"`
	// ScanFailures say why a reap may not have found everything.
	ScanFailures []string `json:"scanFailures,omitempty"`
	// Cause is why the stack needed the rollback that this operation is.
	Cause string `json:"cause,omitempty"`
	// Run is a run's number. With KeepGoing, a failed job stops only its descendants.
	Run       int  `json:"run,omitempty"`
	KeepGoing bool `json:"keepGoing,omitempty"`
	// SkipSignals counts every CreationPolicy as met.
	SkipSignals bool `json:"skipSignals,omitempty"`
	// Reaction is set if a signal or an alarm started the operation.
	Reaction *Reaction `json:"reaction,omitempty"`
	// Altered holds the IDs of the rows whose attributes a delete has changed, for
	// the clean-up to read again. A background retry takes them over.
	Altered []string `json:"altered,omitempty"`
	// Attempt counts background retries, from 1. A user's operation has 0.
	Attempt int `json:"attempt,omitempty"`
}

// Background reports whether Belay started the operation by itself.
func (o *Operation) Background() bool { return o.Options.Attempt > 0 || o.Options.Reaction != nil }

// Progress counts the steps of a phase.
type Progress struct {
	Total  int `json:"total"`
	Done   int `json:"done"`
	Failed int `json:"failed"`
}

// Failure is a cause. A step that was only interrupted is none.
type Failure struct {
	Phase   Phase          `json:"phase"`
	Path    string         `json:"path,omitempty"`
	Message string         `json:"message"`
	Place   template.Place `json:"place,omitzero"`
	// Cell is the path of the cell that it is confined to, if any.
	Cell string `json:"cell,omitempty"`
	// Cancel marks the user's own request to stop.
	Cancel bool `json:"cancel,omitempty"`
}

// SortedFailures returns a copy in an order that does not depend on timing.
func SortedFailures(failures []Failure) []Failure {
	phases := []Phase{Applying, RollingBack, CleaningUp, Destroying}
	return slices.SortedFunc(slices.Values(failures), func(a, b Failure) int {
		return cmp.Or(cmp.Compare(slices.Index(phases, a.Phase), slices.Index(phases, b.Phase)),
			cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
	})
}

// Warning is no failure, and yet something that the user has to be told.
type Warning struct {
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
}

func (w Warning) String() string {
	if w.Path == "" {
		return w.Message
	}
	return w.Path + ": " + w.Message
}

// maxWarnings bounds those that an operation holds. Its events have them all.
const maxWarnings = 1000

// Warn adds a warning. It returns the event that announces it, or none for a repeat.
func (o *Operation) Warn(warning Warning) []Event {
	if slices.Contains(o.Warnings, warning) {
		return nil
	}
	if len(o.Warnings) < maxWarnings {
		// Copies of an operation share the list, so it must not grow in place.
		o.Warnings = append(slices.Clip(o.Warnings), warning)
	}
	return []Event{o.Stamp(Event{Path: warning.Path, Message: warning.Message, Warning: true})}
}

// Sentence ends a message with a full stop, and makes it valid text for the record.
func Sentence(text string) string {
	text = strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD")
	if strings.HasSuffix(text, ".") || strings.HasSuffix(text, "?") {
		return text
	}
	return text + "."
}

// SortedWarnings returns a copy in an order that does not depend on timing.
func SortedWarnings(warnings []Warning) []Warning {
	return slices.SortedFunc(slices.Values(warnings), func(a, b Warning) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message))
	})
}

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
	// Warning is set on the notice of one.
	Warning bool `json:"warning,omitempty"`
	// JobState makes it an event of the job whose ID is in ResourceID.
	JobState JobState `json:"jobState,omitempty"`
}

// Stamp makes event the operation's next one.
func (o *Operation) Stamp(event Event) Event {
	o.Sequence++
	event.OperationID, event.Sequence, event.Phase, event.Time = o.ID, o.Sequence, o.Phase, time.Now()
	return event
}
