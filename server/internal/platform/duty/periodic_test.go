package duty_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/platform/duty"
)

func TestWhenPassesAreMade(t *testing.T) {
	for name, c := range map[string]struct {
		duty         duty.Periodic
		hangs, woken bool
		want         []int // the seconds at which passes start
	}{
		"the first waits for an interval":  {duty: duty.Periodic{Interval: 10 * time.Second}, want: []int{10, 20}},
		"or comes at the start":            {duty: duty.Periodic{Interval: 10 * time.Second, AtStart: true}, want: []int{0, 10, 20}},
		"no interval means none":           {duty: duty.Periodic{AtStart: true}},
		"waking adds one":                  {duty: duty.Periodic{Interval: 10 * time.Second}, woken: true, want: []int{0, 10, 20}},
		"one that hangs holds up the next": {duty: duty.Periodic{Interval: 10 * time.Second}, hangs: true, want: []int{10}},
		"but only until its time-out comes": {
			duty: duty.Periodic{Interval: 10 * time.Second, Timeout: 12 * time.Second}, hangs: true, want: []int{10, 22},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				wake := make(chan struct{}, 1)
				if c.woken {
					wake <- struct{}{}
				}
				var got []int
				began := time.Now()
				c.duty.Wake = wake
				c.duty.Pass = func(ctx context.Context) error {
					got = append(got, int(time.Since(began).Seconds()))
					if c.hangs {
						<-ctx.Done()
					}
					return nil
				}
				stop := duty.Start(t.Context(), slog.New(slog.DiscardHandler), c.duty)
				time.Sleep(25 * time.Second)
				stop()
				if diff := cmp.Diff(c.want, got); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestOnlyTheFirstOfARunOfFailuresIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		script := []string{"first", "repeated", "ok", "second", "panic", "panic", "ok", "stopping"}
		var log strings.Builder
		duty.Periodic{Name: "counting", Interval: time.Second, Pass: func(context.Context) error {
			step := script[0]
			script = script[1:]
			switch step {
			case "ok":
				return nil
			case "panic":
				panic("miscounted")
			case "stopping":
				cancel()
			}
			return errors.New(step)
		}}.Run(ctx, slog.New(slog.NewTextHandler(&log, nil)))

		for text, want := range map[string]int{"error=first": 1, "error=second": 1, "panic=miscounted": 1, "duty=counting": 3} {
			if got := strings.Count(log.String(), text); got != want {
				t.Errorf("%q is logged %d times, and should be %d times:\n%s", text, got, want, &log)
			}
		}
	})
}

func TestADutyGoesOnAfterAPassPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		ctx, stop := context.WithCancel(t.Context())
		passes := 0
		duty.Periodic{Name: "counting", Interval: time.Second, Pass: func(context.Context) error {
			passes++
			if passes == 1 {
				panic("miscounted")
			}
			stop()
			return nil
		}}.Run(ctx, slog.New(slog.NewTextHandler(&log, nil)))
		if passes != 2 || !strings.Contains(log.String(), "panic=miscounted") {
			t.Errorf("there were %d passes, and the log is:\n%s", passes, &log)
		}
	})
}
