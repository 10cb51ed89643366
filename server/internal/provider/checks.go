package provider

import (
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template/value"
)

// CheckRange finds a number that is known and out of bounds.
func CheckRange(properties value.Value, name string, least, most float64) []Problem {
	if n, ok := properties.Get(name).AsFloat(); ok && (n < least || n > most) {
		return []Problem{Problemf(name, "must be from %.0f to %.0f, but is %s.", least, most, properties.Get(name))}
	}
	return nil
}

// CheckChoice finds a word that is known and not among those allowed.
func CheckChoice(properties value.Value, name string, allowed ...string) []Problem {
	if given := properties.Get(name); given.IsScalar() && !slices.Contains(allowed, given.Text()) {
		return []Problem{Problemf(name, "must be one of %s, but is %s.", strings.Join(allowed, ", "), given)}
	}
	return nil
}

// CheckEntries finds an item of a list that is no map, lacks a required key, or
// has one that is neither required nor optional.
func CheckEntries(properties value.Value, name string, required []string, optional ...string) (problems []Problem) {
	allowed := slices.Concat(required, optional)
	for i, entry := range properties.Get(name).Items() {
		if entry.IsUnknown() {
			continue
		}
		if entry.Kind() != value.KindMap {
			problems = append(problems, Problemf(name, "item %d must be a map, but is %s.", i+1, entry.Kind()))
			continue
		}
		for _, key := range required {
			if entry.Get(key).IsNull() {
				problems = append(problems, Problemf(name, "item %d needs the key %s.", i+1, key))
			}
		}
		for _, key := range entry.Keys() {
			if !slices.Contains(allowed, key) {
				problems = append(problems, Problemf(name,
					"Belay does not support the key %s of item %d. It takes %s.", key, i+1, strings.Join(allowed, ", ")))
			}
		}
	}
	return problems
}
