package duty

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// Periodic is work that is done in passes, at an interval. Passes never overlap.
type Periodic struct {
	// Name says in the log what the duty does: "evaluating alarms".
	Name string
	// Interval is the time from the start of one pass to the start of the next. Zero turns the duty off.
	Interval time.Duration
	// Pass does the work once. After an error or a panic, the next pass comes as usual.
	Pass func(context.Context) error

	// AtStart makes the first pass at once, not after one interval.
	AtStart bool
	// Wake starts a pass before it is due. It may be nil.
	Wake <-chan struct{}
	// Timeout bounds each pass. Zero means no bound.
	Timeout time.Duration
}

// Start runs each duty in the background until ctx ends or stop is called. stop waits for the passes that are under way.
func Start(ctx context.Context, log *slog.Logger, duties ...Periodic) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, duty := range duties {
		running.Go(func() { duty.Run(ctx, log) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// Run makes passes until ctx ends. It logs only the first of a run of failures or of panics, so that an outage does not flood the log.
func (p Periodic) Run(ctx context.Context, log *slog.Logger) {
	if p.Interval == 0 {
		return
	}
	ticker := time.NewTicker(p.Interval)
	defer ticker.Stop()
	var last error
	if p.AtStart {
		last = p.pass(ctx, log, nil)
	}
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
		case <-p.Wake:
		case <-ctx.Done():
			return
		}
		last = p.pass(ctx, log, last)
	}
}

// pass makes one pass, given how the one before it ended.
func (p Periodic) pass(ctx context.Context, log *slog.Logger, last error) error {
	bounded := ctx
	if p.Timeout > 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, p.Timeout)
		defer cancel()
	}
	panicLog := log
	if errors.Is(last, ErrPanicked) {
		panicLog = slog.New(slog.DiscardHandler)
	}
	err := Once(bounded, panicLog, p.Name, p.Pass)
	if err != nil && last == nil && ctx.Err() == nil {
		log.WarnContext(ctx, "a background duty is failing", "duty", p.Name, "error", err)
	}
	return err
}
