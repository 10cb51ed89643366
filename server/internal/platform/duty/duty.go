// Package duty runs the server's background work, and keeps a panic in it from ending the process.
package duty

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/belay-run/belay/server/internal/platform/backoff"
)

// ErrPanicked stands for a panic that has been logged.
var ErrPanicked = errors.New("it panicked")

// Once runs one pass of a duty. It logs a panic, and returns ErrPanicked in its place.
func Once(ctx context.Context, log *slog.Logger, name string, pass func(context.Context) error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			log.ErrorContext(ctx, "a background duty panicked", "duty", name, "panic", fault, "stack", string(debug.Stack()))
			err = ErrPanicked
		}
	}()
	return pass(ctx)
}

// Keep runs a duty that has a loop of its own. After each panic it waits, longer
// each time, and starts the duty again.
func Keep(ctx context.Context, log *slog.Logger, name string, loop func(context.Context)) {
	for panics := 0; ; panics++ {
		err := Once(ctx, log, name, func(ctx context.Context) error {
			loop(ctx)
			return nil
		})
		if err == nil || backoff.Sleep(ctx, backoff.Delay(name, panics, time.Second, time.Minute)) != nil {
			return
		}
	}
}
