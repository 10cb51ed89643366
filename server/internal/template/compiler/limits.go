package compiler

import (
	"fmt"
	"time"

	"github.com/belay-run/belay/server/internal/template/value"
)

// The limits, which docs/limits.md lists. They protect the server from a
// runaway template and are meant to be far from any real one.
const (
	maxDeclarations   = 200_000 // resources, outputs or conditions, with loops expanded
	maxNameLength     = 255
	maxConditionDepth = 1000 // conditions that refer to conditions
	MaxStringBytes    = 16 << 20
	MaxListItems      = 1_000_000

	// maxExpansion bounds the weight of all that one Bind or Eval produces.
	maxExpansion = 512 << 20
	ValueWeight  = 64 // of any value, before its text

	matchTimeout    = time.Second     // for one value and one pattern
	matchesTimeout  = 5 * time.Second // for all of a template's
	maxPatternBytes = 64 << 10
	maxMatchSteps   = 1 << 28 // bytes of pattern times bytes of value

	maxDiagnostics   = 1000
	maxMessageBytes  = 16 << 10
	maxComparedBytes = 10_000_000
)

// The errors for exceeding the limits.
var (
	ErrStringTooLong = fmt.Errorf("the result would be longer than %d MiB. Keep large content in a file or a bucket", MaxStringBytes>>20)
	ErrListTooLong   = fmt.Errorf("the result would have more than %d items. Use a shorter list", MaxListItems)
	errExpansion     = fmt.Errorf("loops and functions expand to more than %d MiB. Repeat less, or split the template", maxExpansion>>20)
)

// Budget is the weight produced so far. A value counts each time it is used,
// even if its memory is shared, since it will be stored that many times.
type Budget int

// Spend adds a weight, and fails once there is too much.
func (b *Budget) Spend(weight int) error {
	*b += Budget(weight)
	if *b > maxExpansion {
		return errExpansion
	}
	return nil
}

// Weigh estimates the bytes that a value takes.
func Weigh(v value.Value) int {
	weight := ValueWeight + len(v.Text())
	for _, item := range v.Items() {
		weight += Weigh(item)
	}
	if v.Kind() == value.KindMap {
		for _, key := range v.Keys() {
			weight += len(key) + Weigh(v.Get(key))
		}
	}
	return weight
}
