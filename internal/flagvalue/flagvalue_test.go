package flagvalue_test

import (
	"testing"
	"time"

	"github.com/belay-run/belay/internal/flagvalue"
)

func TestADurationMayBeWholeDays(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "0d": 0, "90m": 90 * time.Minute, "30d": 720 * time.Hour} {
		if got, ok := flagvalue.ParseDuration(text); got != want || !ok {
			t.Errorf("%q gave %v and %t, and should give %v", text, got, ok, want)
		}
	}
	for _, text := range []string{"", "30", "d", "-1h", "-1d", "1.5d", "1d12h", "999999d"} {
		if got, ok := flagvalue.ParseDuration(text); ok {
			t.Errorf("%q gave %v, and should be refused", text, got)
		}
	}
}

func TestAChoiceTakesCapitalsOnlyIfToldTo(t *testing.T) {
	format := flagvalue.Choice{Value: "text", Words: []string{"text", "json"}}
	if err := format.Set("JSON"); err == nil || err.Error() != "choose text or json" || format.Value != "text" {
		t.Errorf("got %q and %v", format.Value, err)
	}
	format.AnyCase = true
	if err := format.Set("JSON"); err != nil || format.Value != "json" {
		t.Errorf("got %q and %v", format.Value, err)
	}
}
