package host

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestALoginThatIsAlwaysRefusedIsTriedOnlyAFewTimes(t *testing.T) {
	const quarter = 15 * time.Minute
	for _, c := range []struct {
		rule    string
		failure ConnectError
		check   bool
		// want is the waits between the tries of a whole month.
		want []time.Duration
	}{
		{"a password gets one more try", ConnectError{Refused: true, offered: offeredPassword}, false, []time.Duration{quarter}},
		{"a key outlasts a day's maintenance", ConnectError{Refused: true, offered: offeredKeys}, false,
			[]time.Duration{quarter, time.Hour, 4 * time.Hour, 16 * time.Hour}},
		{"checks in a loop end too", ConnectError{Refused: true, offered: offeredPassword}, true,
			[]time.Duration{quarter, time.Hour, 4 * time.Hour}},
		{"hanging up is forgiven once", ConnectError{offered: offeredPassword}, false, []time.Duration{time.Minute, quarter}},
	} {
		t.Run(c.rule, func(t *testing.T) {
			var l lockout
			c.failure.Err = errors.New("no")
			began := time.Unix(0, 0)
			_ = l.note(&c.failure, began)
			var waits []time.Duration
			for last, now := began, began.Add(time.Minute); now.Before(began.AddDate(0, 1, 0)); now = now.Add(time.Minute) {
				if l.forbids(now, c.check) == nil {
					_ = l.note(&c.failure, now)
					waits = append(waits, now.Sub(last))
					last = now
				}
			}
			if diff := cmp.Diff(c.want, waits); diff != "" {
				t.Error(diff)
			}
		})
	}
}
