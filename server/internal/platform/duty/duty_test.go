package duty_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/belay-run/belay/server/internal/platform/duty"
)

func TestADutyThatPanicsIsLoggedAndStartedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		starts := 0
		duty.Keep(t.Context(), slog.New(slog.NewTextHandler(&log, nil)), "counting", func(context.Context) {
			starts++
			if starts < 3 {
				panic("miscounted")
			}
		})
		if starts != 3 || strings.Count(log.String(), "duty=counting panic=miscounted") != 2 {
			t.Errorf("it started %d times, and logged:\n%s", starts, &log)
		}
	})
}
