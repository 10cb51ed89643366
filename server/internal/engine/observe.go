package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/retry"
	"github.com/belay-run/belay/server/internal/value"
)

const (
	firstPoll = 10 * time.Millisecond
	maxPoll   = 5 * time.Second
	// firstLook is longer, since an object that does not show is rarely about to.
	firstLook = 100 * time.Millisecond
	// defaultTimeout bounds the wait for an action whose type sets no bound.
	defaultTimeout = time.Hour
)

func (s *step) read() (state provider.State, err error) {
	err = s.ask(func(ctx context.Context) (err error) {
		state, err = s.handler.Read(ctx, s.row.Object)
		return err
	})
	return state, err
}

func (s *step) ours(state provider.State) bool { return s.kind.Owns(s.row.Object, state) }

// inspect reads the object, and fails as Foreign unless it is ours. NotFound
// from it is proof.
func (s *step) inspect() (provider.State, error) {
	for attempt := 0; ; attempt++ {
		hidden := s.mayBeHidden()
		state, err := s.read()
		unseen := provider.NotFound.Is(err)
		if err == nil && !s.ours(state) {
			unseen = state.Mark.Token == "" // a mark can lag as its object can
			err = provider.Foreign.Errorf("%s does not carry this stack's mark, so it was left untouched", s.row.Object.ID)
		}
		if err == nil && s.kind.Remade(s.row.Outputs, state.Outputs) {
			err = provider.Foreign.Errorf("%s was deleted outside Belay, and another has its name. That one was left untouched", s.row.Object.ID)
		}
		if !unseen || !hidden {
			return state, err
		}
		if err := s.awaitVisibility(attempt); err != nil {
			return state, err
		}
	}
}

// seek looks for the object of a create whose outcome is not known.
func (s *step) seek() (identity provider.Identity, found bool, err error) {
	for attempt := 0; ; attempt++ {
		hidden := s.mayBeHidden()
		err = s.ask(func(ctx context.Context) (err error) {
			identity, err = s.handler.Find(ctx, s.row.Object)
			return err
		})
		if !provider.NotFound.Is(err) {
			return identity, err == nil, err
		}
		if !hidden {
			return identity, false, nil
		}
		if err := s.awaitVisibility(attempt); err != nil {
			return identity, false, err
		}
	}
}

// mayBeHidden reports whether the object is so new that it may not show yet.
func (s *step) mayBeHidden() bool {
	made := s.row.MadeAt
	// An earlier worker may have sent the create at any time until this one began.
	if s.row.Stage == record.Intended && made.Before(s.started) {
		made = s.started
	}
	return time.Since(made) < s.kind.Lag
}

func (s *step) awaitVisibility(attempt int) error {
	return s.sleep(retry.Delay(s.row.Path, attempt, firstLook, max(firstLook, s.kind.Lag/4)))
}

// pollDelay doubles with every second poll.
func (s *step) pollDelay(attempt int) time.Duration {
	return retry.Delay(s.row.Path, attempt/2, firstPoll, maxPoll)
}

func (s *step) timeout() time.Duration { return cmp.Or(s.kind.Timeout, defaultTimeout) }

// poll calls check until it is done, for as long as the type allows.
func (s *step) poll(check func() (state provider.State, done bool, err error)) (provider.State, error) {
	timeout := s.timeout()
	deadline := time.Now().Add(timeout)
	for attempt := 0; ; attempt++ {
		state, done, err := check()
		if done || err != nil {
			return state, err
		}
		left := time.Until(deadline)
		if left <= 0 {
			return state, provider.Permanent.Errorf("its %s was not done within %s", s.row.Object.Action, timeout)
		}
		if err := s.sleep(min(cmp.Or(state.CheckAfter, s.pollDelay(attempt)), left)); err != nil {
			return state, err
		}
	}
}

func (s *step) awaitReady() (provider.State, error) {
	return s.poll(func() (provider.State, bool, error) {
		state, err := s.inspect()
		switch {
		case provider.NotFound.Is(err):
			err = provider.Permanent.Errorf("%s disappeared before it was ready", s.row.Object.ID)
		case err == nil && (state.Phase == provider.Failed || state.Phase == provider.DeleteFailed):
			err = s.redacted(provider.Permanent, cmp.Or(state.Reason, "the target reports that it failed"))
		}
		return state, state.Phase == provider.Ready, err
	})
}

func (s *step) awaitGone() error {
	_, err := s.poll(func() (provider.State, bool, error) {
		state, err := s.read()
		switch {
		case provider.NotFound.Is(err), provider.Foreign.Is(err):
			return state, true, nil
		case err == nil && state.Phase == provider.DeleteFailed:
			err = s.redacted(provider.Permanent, cmp.Or(state.Reason, "the target reports that its deletion failed"))
		}
		// Ours is gone if someone else's has taken its name.
		return state, state.Phase != provider.Pending && !s.ours(state), err
	})
	return err
}

// complete waits for the object, lets its handler finish it if asked to, and
// records it as ready.
func (s *step) complete(finish bool) error {
	state, err := s.awaitReady()
	if finisher, ok := s.handler.(provider.Finisher); ok && finish && err == nil {
		// Finish may remove the claim by which the object would be found without its ID.
		if s.journal.sync(s.alive) != nil {
			return errInterrupted
		}
		if _, err = s.change(s.row, finisher.Finish); err == nil {
			state, err = s.awaitReady()
		}
	}
	if err == nil {
		err = s.awaitSignals()
	}
	if err != nil {
		return err
	}
	s.keepDisplaced(state.Outputs)
	s.put(s.row.With(func(row *record.Resource) {
		row.Stage, row.Note, row.Intact, row.Outputs = record.Ready, "", false, s.outputsOf(state)
		row.Object.Earlier, row.Object.WasReady = nil, true
	}))
	return nil
}

func (s *step) outputsOf(state provider.State) provider.Outputs {
	if state.Ref.IsNull() {
		state.Ref = value.String(s.row.Object.ID)
	}
	return classified(state.Outputs, slices.Concat(s.row.Secrets, s.row.Object.Properties.Secrets()))
}
