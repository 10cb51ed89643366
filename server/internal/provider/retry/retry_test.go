package retry

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
)

func TestEachClassOfErrorGetsItsOwnPatience(t *testing.T) {
	for name, c := range map[string]struct {
		class    provider.Class
		budget   Budget
		from, to time.Duration
	}{
		"a bad request fails at once":       {provider.Permanent, Budget{}, 0, 0},
		"a name collision fails at once":    {provider.Foreign, Budget{}, 0, 0},
		"throttling is waited out":          {provider.Transient, Budget{}, 18 * time.Second, 37 * time.Second},
		"a time-out gets a few tries":       {provider.Unsure, Budget{}, 3 * time.Second, 7 * time.Second},
		"a person is not kept waiting":      {provider.Transient, Budget{Brief: true}, 150 * time.Millisecond, 300 * time.Millisecond},
		"in use is final by default":        {provider.InUse, Budget{}, 0, 0},
		"in use lasts as the type says":     {provider.InUse, Budget{InUseWait: time.Minute}, time.Minute, time.Minute + maxDelay},
		"unfinished work gets the time-out": {provider.Unfinished, Budget{Timeout: time.Hour}, time.Hour, time.Hour + maxDelay},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				err := c.budget.Do(t.Context(), func() error { return c.class.Errorf("no") })
				if took := time.Since(began); !c.class.Is(err) || took < c.from || took > c.to {
					t.Errorf("it gave %v after %s", err, took)
				}
			})
		})
	}
}
