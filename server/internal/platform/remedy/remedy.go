// Package remedy holds the ways out of an error as data. A message gives its advice in words that
// are true in any client, and each client adds its own means: the CLI a flag, the console a button.
package remedy

import (
	"cmp"
	"slices"
)

// Remedy is an action, and what it applies to. It is stored and shown unmasked, so it holds only names.
type Remedy struct {
	Action Action `json:"action"`
	// Stack names a stack or a deployment. Empty means the one that the request or the operation is about.
	Stack string `json:"stack,omitempty"`
	// Path is a resource's logical ID, after those of the nests around it.
	Path   string `json:"path,omitempty"`
	Target string `json:"target,omitempty"`
	// Name is whatever else the action applies to, such as a parameter or an alias.
	Name string `json:"name,omitempty"`
}

// Remedy returns the action with nothing that it applies to.
func (a Action) Remedy() Remedy { return Remedy{Action: a} }

// OnStack returns the action for a stack or a deployment.
func (a Action) OnStack(stack string) Remedy { return Remedy{Action: a, Stack: stack} }

// OnResource returns the action for one resource of a stack.
func (a Action) OnResource(stack, path string) Remedy {
	return Remedy{Action: a, Stack: stack, Path: path}
}

// OnTarget returns the action for a target.
func (a Action) OnTarget(target string) Remedy { return Remedy{Action: a, Target: target} }

// OnName returns the action for something else that has a name, such as a parameter.
func (a Action) OnName(name string) Remedy { return Remedy{Action: a, Name: name} }

// Complete returns remedies whose empty stack, path and target are those of subject.
// It serves errors from code that does not know on whose behalf it runs, such as a connection.
func Complete(remedies []Remedy, subject Remedy) (completed []Remedy) {
	for _, r := range remedies {
		r.Stack = cmp.Or(r.Stack, subject.Stack)
		r.Path = cmp.Or(r.Path, subject.Path)
		r.Target = cmp.Or(r.Target, subject.Target)
		completed = append(completed, r)
	}
	return completed
}

// Merge joins lists in order, without repeats.
func Merge(lists ...[]Remedy) (merged []Remedy) {
	for _, r := range slices.Concat(lists...) {
		if !slices.Contains(merged, r) {
			merged = append(merged, r)
		}
	}
	return merged
}

type remedied struct {
	error
	remedies []Remedy
}

func (e *remedied) Unwrap() error      { return e.error }
func (e *remedied) Remedies() []Remedy { return e.remedies }

// Attach wraps err with remedies, and leaves its text as it is. It returns nil for nil.
func Attach(err error, remedies ...Remedy) error {
	if err == nil || len(remedies) == 0 {
		return err
	}
	return &remedied{err, remedies}
}

// Of returns the remedies of err and of all that it wraps or lists, innermost first and without repeats.
// Code that makes a new error from the text of another has to carry them over with [Attach].
func Of(err error) []Remedy {
	var inner []error
	switch err := err.(type) { //nolint:errorlint // this is the walk of the chain
	case interface{ Unwrap() error }:
		inner = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		inner = err.Unwrap()
	case interface{ Errors() []error }:
		inner = err.Errors()
	}
	var found []Remedy
	for _, cause := range inner {
		found = append(found, Of(cause)...)
	}
	if carrier, ok := err.(interface{ Remedies() []Remedy }); ok {
		found = append(found, carrier.Remedies()...)
	}
	return Merge(found)
}
