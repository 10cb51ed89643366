// Package setting reads the maps of settings that a template gives a resource, such as its policies.
package setting

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// OnlyKeys refuses settings that are no map, or have another key. what names them for the user.
func OnlyKeys(settings value.Value, what string, allowed ...string) error {
	if kind := settings.Kind(); kind != value.KindMap && kind != value.KindNull && kind != value.KindUnknown {
		return fmt.Errorf("%s must be a map, but is %s", what, kind)
	}
	for _, key := range settings.Keys() {
		if !slices.Contains(allowed, key) {
			return fmt.Errorf("Belay does not support %s in %s.%s", key, what, cmp.Or(template.DidYouMean(key, allowed), " Remove it."))
		}
	}
	return nil
}

// WholeNumber returns fallback for a setting that is absent or unknown.
func WholeNumber(settings value.Value, key string, fallback, least, most int) (int, error) {
	given := settings.Get(key)
	if given.IsNull() || given.IsUnknown() {
		return fallback, nil
	}
	n, ok := given.AsInt()
	if !ok || n < int64(least) || n > int64(most) {
		return fallback, fmt.Errorf("%s must be a whole number from %d to %d, but is %s", key, least, most, given)
	}
	return int(n), nil
}

var isoDuration = regexp.MustCompile(`^PT(?:(\d{1,6})H)?(?:(\d{1,6})M)?(?:(\d{1,6})S)?$`)

// Duration takes seconds, or the form PT1H30M. It returns fallback for a setting that is absent or unknown.
func Duration(settings value.Value, key string, fallback, most time.Duration) (time.Duration, error) {
	given := settings.Get(key)
	if given.IsNull() || given.IsUnknown() {
		return fallback, nil
	}
	total, ok := given.AsFloat()
	if parts := isoDuration.FindStringSubmatch(given.Text()); parts != nil && given.Text() != "PT" {
		ok = true
		for _, part := range parts[1:] {
			n, _ := strconv.Atoi(part) // 0 if absent
			total = total*60 + float64(n)
		}
	}
	if !ok || total < 0 || total > most.Seconds() {
		return fallback, fmt.Errorf("%s must be a time of at most %s, such as PT5M, but is %s", key, most, given)
	}
	return Seconds(value.Float(total)), nil
}

// Seconds reads a number of seconds. Anything else is 0.
func Seconds(v value.Value) time.Duration {
	n, _ := v.AsFloat()
	return time.Duration(n * float64(time.Second))
}
