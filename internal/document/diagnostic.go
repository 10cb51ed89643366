package document

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Place is where something was written.
type Place struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`   // from 1; 0 when there is none
	Column int    `json:"column,omitempty"` // from 1, in characters
	// Path is the way there inside the file: "Resources.Vpc.Properties.CidrBlock".
	Path string `json:"path,omitempty"`
}

// String gives "cluster.yaml:41:7: Resources.Role", less the missing parts.
func (p Place) String() string {
	position := p.File
	if p.Line > 0 {
		position = fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
	}
	if position == "" || p.Path == "" {
		return position + p.Path
	}
	return position + ": " + p.Path
}

// Errorf returns an error at this place.
func (p Place) Errorf(format string, args ...any) Diagnostic {
	return Diagnostic{Place: p, Message: fmt.Sprintf(format, args...)}
}

// Warningf returns a warning at this place.
func (p Place) Warningf(format string, args ...any) Diagnostic {
	return Diagnostic{Place: p, Message: fmt.Sprintf(format, args...), Warning: true}
}

// Diagnostic is one problem with what a user wrote. It never holds a secret.
type Diagnostic struct {
	Place   Place
	Message string // the cause, then the way out
	Warning bool
	// MissingFile names a file that the bundle lacks, which a client may add.
	MissingFile string
	// Cause is the error behind the problem, such as a failed look-up. On the server it also carries the remedies.
	Cause error
}

func (d Diagnostic) Error() string {
	if place := d.Place.String(); place != "" {
		return place + ": " + d.Message
	}
	return d.Message
}

func (d Diagnostic) Unwrap() error { return d.Cause }

// Diagnostics is every problem found in one pass.
type Diagnostics []Diagnostic

// Failed reports whether any diagnostic is an error.
func (ds Diagnostics) Failed() bool {
	return slices.ContainsFunc(ds, func(d Diagnostic) bool { return !d.Warning })
}

// Sorted returns the diagnostics in the order of their places, without repeats.
func (ds Diagnostics) Sorted() Diagnostics {
	order := func(a, b Diagnostic) int {
		return cmp.Or(
			cmp.Compare(a.Place.File, b.Place.File), cmp.Compare(a.Place.Line, b.Place.Line),
			cmp.Compare(a.Place.Column, b.Place.Column), cmp.Compare(a.Place.Path, b.Place.Path),
			cmp.Compare(a.Message, b.Message))
	}
	return slices.CompactFunc(slices.SortedFunc(slices.Values(ds), order), func(a, b Diagnostic) bool { return order(a, b) == 0 })
}

// Errors returns the diagnostics that are no warnings. It is not called Unwrap,
// so that the cause of one problem is not taken for the cause of them all.
func (ds Diagnostics) Errors() (errs []error) {
	for _, d := range ds {
		if !d.Warning {
			errs = append(errs, d)
		}
	}
	return errs
}

// Error lists the errors, one a line, and leaves out the warnings.
func (ds Diagnostics) Error() string {
	var lines []string
	for _, err := range ds.Errors() {
		lines = append(lines, err.Error())
	}
	return strings.Join(lines, "\n")
}
