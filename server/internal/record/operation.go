package record

import (
	"encoding/json"
	"time"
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

// UnmarshalJSON reads the options as those of the operation's kind.
func (o *Operation) UnmarshalJSON(data []byte) (err error) {
	type fields Operation // without this method
	stored := struct {
		*fields
		Options json.RawMessage `json:"options"`
	}{fields: (*fields)(o)}
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	o.Options, err = decodeOptions(o.Kind, stored.Options)
	return err
}

// Common returns the options that operations of several kinds have.
func (o *Operation) Common() CommonOptions {
	if o.Options == nil {
		return CommonOptions{}
	}
	return o.Options.common()
}

// Change returns the options of a change, or zero ones for an operation of another kind.
func (o *Operation) Change() ChangeOptions {
	change, _ := o.Options.(ChangeOptions)
	return change
}

// Forced reports whether the operation is a destroy that gives up on what will not go.
func (o *Operation) Forced() bool {
	destroy, _ := o.Options.(DestroyOptions)
	return destroy.Force
}

// Background reports whether Belay started the operation by itself.
func (o *Operation) Background() bool { return o.Common().Attempt > 0 || o.Change().Reaction != nil }

// Progress counts the steps of a phase.
type Progress struct {
	Total  int `json:"total"`
	Done   int `json:"done"`
	Failed int `json:"failed"`
}
