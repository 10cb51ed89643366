package object

import (
	"fmt"
	"time"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

const signalPoll = 250 * time.Millisecond

// awaitSignals holds back a new object until its CreationPolicy is met.
func (s *Step) awaitSignals() error {
	config, expected := s.manager.config, s.row.Expects
	if expected.Count == 0 || s.row.Object.WasReady || config.SkipSignals {
		return nil
	}
	s.notice(fmt.Sprintf("Waiting for signals (%d needed).", expected.Count), remedy.Signal.OnResource(config.Stack.Name, s.row.Path))
	for {
		now := time.Now()
		var signals []record.Signal
		err := config.Store.WithRetry(s.ctx, func() (err error) {
			signals, err = config.Store.Signals(s.ctx, s.row.ID)
			return err
		})
		phase, reason := expected.Judge(signals, s.row.MadeAt, now)
		switch {
		case s.ctx.Err() != nil:
			return ErrInterrupted
		case err != nil || phase == provider.Ready:
			return err
		case phase == provider.Failed:
			return s.redacted(provider.Permanent, reason)
		}
		if err := s.sleep(signalPoll); err != nil {
			return err
		}
	}
}
