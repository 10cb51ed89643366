package template

import (
	"cmp"
	"errors"
	"slices"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/platform/remedy"
)

// The compilers report problems in the same terms as the reader of documents, which the CLI shares.
type (
	// Place is where something was written.
	Place = document.Place
	// Diagnostic is one problem with what a user wrote.
	Diagnostic = document.Diagnostic
	// Diagnostics is every problem found in one pass.
	Diagnostics = document.Diagnostics
)

// Remedied returns d with remedies, which [remedy.Of] finds. They ride on its cause,
// since the type is shared with the CLI and so cannot name a type of the server.
func Remedied(d Diagnostic, remedies ...remedy.Remedy) Diagnostic {
	if len(remedies) > 0 {
		d.Cause = remedy.Attach(cmp.Or(d.Cause, errors.New(d.Message)), remedies...)
	}
	return d
}

// Places says where a few named things were written. A map would be most of the
// memory that a compiled resource takes.
type Places []NamedPlace

// NamedPlace is one entry of Places.
type NamedPlace struct {
	Name string
	Place
}

// Of returns the last place given for a name.
func (p Places) Of(name string) (Place, bool) {
	for _, named := range slices.Backward(p) {
		if named.Name == name {
			return named.Place, true
		}
	}
	return Place{}, false
}

// With returns the places with one more appended.
func (p Places) With(name string, place Place) Places { return append(p, NamedPlace{name, place}) }
