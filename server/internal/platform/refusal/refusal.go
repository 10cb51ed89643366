// Package refusal is the error for a request that Belay turns down, as opposed
// to one that it failed to serve.
package refusal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/belay-run/belay/server/internal/platform/remedy"
)

// Reason is the class of a refusal, named as in the API.
type Reason string

// The reasons.
const (
	Invalid         Reason = "INVALID"
	NotFound        Reason = "NOT_FOUND"
	AlreadyExists   Reason = "ALREADY_EXISTS"
	Busy            Reason = "BUSY"
	WrongState      Reason = "WRONG_STATE"
	InUse           Reason = "IN_USE"
	Protected       Reason = "PROTECTED"
	StalePlan       Reason = "STALE_PLAN"
	RequestIDReused Reason = "REQUEST_ID_REUSED"
	TargetUnusable  Reason = "TARGET_UNUSABLE"
)

// Error is a refusal. Its message gives the cause and the way out.
type Error struct {
	Reason      Reason
	SubjectKind string
	Subject     string
	Blockers    []string
	StackStatus string
	Message     string

	remedies []remedy.Remedy
}

func (e *Error) Error() string { return e.Message }

// Errorf returns a refusal about a subject, such as ("stack", "prod").
func (r Reason) Errorf(kind, subject, format string, args ...any) *Error {
	return &Error{Reason: r, SubjectKind: kind, Subject: subject, Message: fmt.Sprintf(format, args...)}
}

// Is reports whether err is a refusal for this reason.
func (r Reason) Is(err error) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.Reason == r
}

// By names what stands in the way.
func (e *Error) By(blockers ...string) *Error {
	e.Blockers = slices.Sorted(slices.Values(blockers))
	return e
}

// With adds the ways out that the message speaks of.
func (e *Error) With(remedies ...remedy.Remedy) *Error {
	e.remedies = append(e.remedies, remedies...)
	return e
}

// Remedies serves [remedy.Of].
func (e *Error) Remedies() []remedy.Remedy { return e.remedies }

// Missing returns the refusal for something that does not exist.
func Missing(kind, name string) *Error {
	return NotFound.Errorf(kind, name, "there is no %s %q.", kind, name)
}
