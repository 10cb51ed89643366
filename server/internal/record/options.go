package record

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/belay-run/belay/server/internal/platform/remedy"
)

// Options is what was asked of an operation. Its type goes with the operation's kind.
type Options interface {
	common() CommonOptions
}

// CommonOptions are those that several kinds of operation have. A kind that lacks one gives zero.
type CommonOptions struct {
	// Revision is the one that the operation applies, or runs the jobs of.
	Revision int
	// Parallel bounds the objects that are acted on at once.
	Parallel int
	Timeout  time.Duration
	// EmptyBuckets lets a delete destroy the data that would block it.
	EmptyBuckets bool
	// DeleteResults lets it remove workspaces in which a job has run, and run reverts there.
	DeleteResults bool
	// Attempt counts background retries, from 1. A user's operation has 0.
	Attempt int
}

// ChangeOptions are those of a create, an update, a resize and a restart. The rollback
// or the clean-up that retries the end of one takes them over.
type ChangeOptions struct {
	Revision      int           `json:"revision,omitempty"`
	Parallel      int           `json:"parallel,omitempty"`
	Timeout       time.Duration `json:"timeout,omitempty"`
	EmptyBuckets  bool          `json:"emptyBuckets,omitempty"`
	DeleteResults bool          `json:"deleteResults,omitempty"`
	Attempt       int           `json:"attempt,omitempty"`

	// Hold leaves a change that fails as it is, and does not roll it back.
	Hold bool `json:"hold,omitempty"`
	// SkipSignals counts every CreationPolicy as met.
	SkipSignals bool `json:"skipSignals,omitempty"`
	// Reaction is set if a signal or an alarm started the change.
	Reaction *Reaction `json:"reaction,omitempty"`
	// Cause is why the stack needed a rollback that is an operation of its own.
	Cause string `json:"cause,omitempty"`
	// CauseRemedies are the ways out that Cause speaks of.
	CauseRemedies []remedy.Remedy `json:"causeRemedies,omitempty"`
	// Altered holds the IDs of the rows whose attributes a delete has changed, for
	// the clean-up to read again.
	Altered []string `json:"altered,omitempty"`
}

func (o ChangeOptions) common() CommonOptions {
	return CommonOptions{
		Revision: o.Revision, Parallel: o.Parallel, Timeout: o.Timeout,
		EmptyBuckets: o.EmptyBuckets, DeleteResults: o.DeleteResults, Attempt: o.Attempt,
	}
}

// DestroyOptions are those of a destroy and of a reap.
type DestroyOptions struct {
	Parallel      int           `json:"parallel,omitempty"`
	Timeout       time.Duration `json:"timeout,omitempty"`
	EmptyBuckets  bool          `json:"emptyBuckets,omitempty"`
	DeleteResults bool          `json:"deleteResults,omitempty"`
	Attempt       int           `json:"attempt,omitempty"`

	// Force lists what will not go as leftovers, and so always ends the stack.
	Force bool `json:"force,omitempty"`
	// Retain holds the paths to leave in place.
	Retain []string `json:"retain,omitempty"`
	// DeleteUnmarked lets a reap delete what hangs on its objects with no mark to say whose it is.
	DeleteUnmarked bool `json:"deleteUnmarked,omitempty"`
	// ScanFailures say why a reap may not have found everything.
	ScanFailures []string `json:"scanFailures,omitempty"`
}

func (o DestroyOptions) common() CommonOptions {
	return CommonOptions{
		Parallel: o.Parallel, Timeout: o.Timeout, EmptyBuckets: o.EmptyBuckets, DeleteResults: o.DeleteResults, Attempt: o.Attempt,
	}
}

// LeftoverOptions are those of another try at leftovers.
type LeftoverOptions struct {
	// Leftovers holds the IDs of the rows to delete.
	Leftovers     []string `json:"leftovers,omitempty"`
	EmptyBuckets  bool     `json:"emptyBuckets,omitempty"`
	DeleteResults bool     `json:"deleteResults,omitempty"`
}

func (o LeftoverOptions) common() CommonOptions {
	return CommonOptions{EmptyBuckets: o.EmptyBuckets, DeleteResults: o.DeleteResults}
}

// RunOptions are those of a run of jobs.
type RunOptions struct {
	// Run is its number.
	Run      int           `json:"run,omitempty"`
	Revision int           `json:"revision,omitempty"`
	Timeout  time.Duration `json:"timeout,omitempty"`
	// KeepGoing has a failed job stop only its descendants.
	KeepGoing bool `json:"keepGoing,omitempty"`
}

func (o RunOptions) common() CommonOptions {
	return CommonOptions{Revision: o.Revision, Timeout: o.Timeout}
}

// RecoverOptions are those of a recovery.
type RecoverOptions struct {
	Revision int `json:"revision,omitempty"`
}

func (o RecoverOptions) common() CommonOptions { return CommonOptions{Revision: o.Revision} }

// MoveOptions are those of a rename.
type MoveOptions struct {
	Move Move `json:"move,omitzero"`
}

func (MoveOptions) common() CommonOptions { return CommonOptions{} }

// MarkOptions are those of bringing marks up to date with a change in protection.
type MarkOptions struct {
	// Path is the resource, or "" for the whole stack.
	Path string `json:"path,omitempty"`
}

func (MarkOptions) common() CommonOptions { return CommonOptions{} }

func decodeOptions(kind Kind, data []byte) (Options, error) {
	switch kind {
	case KindCreate, KindUpdate, KindScale, KindRestart, KindRollback, KindCleanup:
		return decodeAs[ChangeOptions](data)
	case KindDestroy:
		return decodeAs[DestroyOptions](data)
	case KindRetryLeftovers:
		return decodeAs[LeftoverOptions](data)
	case KindRun:
		return decodeAs[RunOptions](data)
	case KindRecover:
		return decodeAs[RecoverOptions](data)
	case KindMove:
		return decodeAs[MoveOptions](data)
	case KindMark:
		return decodeAs[MarkOptions](data)
	case "":
		return nil, nil
	default:
		return nil, fmt.Errorf("%q is no kind of operation", kind)
	}
}

func decodeAs[T Options](data []byte) (Options, error) {
	var options T
	err := json.Unmarshal(data, &options)
	return options, err
}
