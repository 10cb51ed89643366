package janitor

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/belay-run/belay/server/internal/platform/duty"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
)

const (
	expiryInterval = 2 * time.Second
	// destroyAgainAfter is the wait after an unattended destroy that failed.
	destroyAgainAfter = time.Hour
)

// Expire starts to destroy the stacks whose time to live has ended, and names
// them. Those that cannot go yet are left for a later pass.
func (j Janitor) Expire(ctx context.Context, now time.Time) (started []string, err error) {
	expired, err := j.Stacks.Store.ExpiredStacks(ctx, now)
	for _, s := range expired {
		if s.Holder != "" {
			continue
		}
		c, failed := j.candidate(ctx, s, nil, false, s.Expiry.DeleteResults)
		if failed == nil && c.SkipReason == "" {
			failed = j.remove(ctx, c, false, func(current *record.Stack) error {
				if !current.Expiry.At.Equal(s.Expiry.At) {
					return refusal.StalePlan.Errorf("stack", s.Name, "its time to live has just been changed.")
				}
				current.Expiry.At = now.Add(destroyAgainAfter)
				return nil
			})
			if failed == nil {
				started = append(started, s.Name)
			}
		}
		if _, refused := errors.AsType[*refusal.Error](failed); !refused {
			err = errors.Join(err, failed)
		}
	}
	return started, err
}

// Duty calls Expire at intervals.
func (j Janitor) Duty(log *slog.Logger) duty.Periodic {
	return duty.Periodic{Name: "ending times to live", Interval: expiryInterval, Pass: func(ctx context.Context) error {
		started, err := j.Expire(ctx, time.Now())
		for _, name := range started {
			log.InfoContext(ctx, "destroying a stack whose time to live has ended", "stack", name)
		}
		return err
	}}
}
