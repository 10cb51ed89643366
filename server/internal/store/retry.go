package store

import (
	"context"
	"time"

	"github.com/belay-run/belay/server/internal/platform/backoff"
)

// WithRetry repeats work for as long as the database is unavailable. That way an
// outage or a full disk pauses an operation, and does not fail it.
func (s *Store) WithRetry(ctx context.Context, work func() error) error {
	for attempt := 0; ; attempt++ {
		err := work()
		if !Unavailable(err) || ctx.Err() != nil {
			return err
		}
		if attempt%30 == 0 {
			s.Log.WarnContext(ctx, "work is paused until the database recovers", "error", err)
		}
		if err := backoff.Sleep(ctx, backoff.Delay("", attempt, 20*time.Millisecond, time.Second)); err != nil {
			return err
		}
	}
}
