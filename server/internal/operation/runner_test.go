package operation

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestADutyGoesOnAfterAPassPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		r := &Runner{log: slog.New(slog.NewTextHandler(&log, nil))}
		ctx, stop := context.WithCancel(t.Context())
		passes := 0
		r.every(ctx, time.Second, nil, "counting", func(context.Context) error {
			passes++
			if passes == 1 {
				panic("miscounted")
			}
			stop()
			return nil
		})
		if passes != 2 || !strings.Contains(log.String(), "panic=miscounted") {
			t.Errorf("there were %d passes, and the log is:\n%s", passes, &log)
		}
	})
}
