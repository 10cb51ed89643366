package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// errVanished means that the object was found to be gone, and its row dropped.
var errVanished = errors.New("the object no longer exists")

// update changes the object in place. also adds to the row of its intent.
func (s *step) update(spec provider.Spec, also func(*record.Resource)) error {
	before := s.row
	if vetter, ok := s.handler.(provider.Vetter); ok {
		if err := s.ask(func(ctx context.Context) error { return vetter.Vet(ctx, before.Object, spec) }); err != nil {
			return s.setback(before.Stage, record.UpdateFailed, err)
		}
	}
	tries, err := s.change(before.With(func(row *record.Resource) {
		also(row)
		row.Stage, row.Note = record.Updating, ""
		// The same Step tells the handler that this is a repeat, and not a new update.
		if before.Stage != record.Updating || !plan.Matches(s.kind, before.Object.Spec, spec) {
			row.Object.Earlier = s.withSpec(before.Object.Earlier, before.Object.Spec)
			row.Object.Action, row.Object.Since, row.Object.Step = provider.Update, time.Now(), before.Object.Step+1
		}
		row.Object.Spec = spec
	}), s.handler.Update)
	switch {
	case err == nil:
		// A delete that was turned away may have taken off some of the object first.
		err = s.complete(before.Intact)
	case provider.NotFound.Is(err):
		return s.vanished()
	case !tries.made:
		s.row = before
		return s.setback(before.Stage, record.UpdateFailed, err)
	}
	if err != nil && !interrupted(err) {
		return s.setback(record.UpdateBroke, record.UpdateFailed, err)
	}
	return err
}

func (s *step) withSpec(specs []provider.Spec, spec provider.Spec) []provider.Spec {
	others := slices.DeleteFunc(slices.Clone(specs), func(other provider.Spec) bool { return plan.Matches(s.kind, other, spec) })
	return append(others, spec)
}

// reclassify serves a change in nothing but which values are secret.
func (s *step) reclassify(spec provider.Spec, secrets []string) error {
	s.row = s.row.With(func(row *record.Resource) { row.Object.Spec, row.Secrets = spec, secrets })
	err := s.reread()
	if provider.NotFound.Is(err) {
		return s.vanished()
	}
	return err
}

// reread records the object's outputs as they are now.
func (s *step) reread() error {
	state, err := s.inspect()
	if err == nil && state.Phase != provider.Ready {
		state, err = s.awaitReady()
	}
	if err == nil {
		s.put(s.row.With(func(row *record.Resource) { row.Outputs = s.outputsOf(state) }))
	}
	return err
}

func (s *step) vanished() error {
	s.forget(s.row, "It had been deleted outside Belay.")
	if !s.kind.Dataless {
		s.warn(s.row.Path, "It had been deleted outside Belay, with its data.")
	}
	return errVanished
}
