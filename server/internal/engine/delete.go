package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/results"
)

// delete removes an object, using nothing but its row. When it returns nil the
// object is gone, or has turned out to be someone else's.
func (r *run) delete(ctx context.Context, row *record.Resource) error {
	if row.Lost && row.Binding.Target != "" {
		if row.Standing == record.Leftover {
			return errors.New("a recovery could not identify it, so it cannot be deleted. If it exists, delete it by hand. Then dismiss it")
		}
		r.leave(row, record.Unmatched, "It may still exist. "+row.Note)
		return nil
	}
	if row.Stage == record.Rejected {
		r.forget(row, "It was never made.")
		return nil
	}
	s, err := r.stepOn(ctx, row)
	if err == nil {
		return s.delete()
	}
	return (&step{row: row}).deleteFailed(row, calls{}, err)
}

// stepOn returns a step on an object that is on record.
func (r *run) stepOn(ctx context.Context, row *record.Resource) (*step, error) {
	served, ok := r.Types.Type(row.Type)
	if !ok {
		return nil, fmt.Errorf("this server has no provider for the type %s", row.Type)
	}
	return r.newStep(ctx, row, served.Type, row.Binding)
}

func (s *step) delete() error {
	if s.row.Borrowed {
		return s.giveBack()
	}
	if s.row.Stage == record.Intended {
		identity, found, err := s.seek()
		if err != nil {
			return s.deleteFailed(s.row, calls{}, err)
		}
		if !found && s.row.Contested && s.row.Standing != record.Leftover {
			s.leave(s.row, record.Foreign, "The reply to its create was lost, and what has its name has no mark. That may be what the create made.")
			return nil
		}
		if !found {
			s.doubt()
			s.forget(s.row, "It was never made.")
			return nil
		}
		s.row = s.row.With(func(row *record.Resource) {
			row.Stage, row.Object.Identity, row.MadeAt = record.Creating, identity, time.Now()
		})
	}
	before := s.row
	twin := s.rows.Twin(before)
	if twin != nil && s.kind.Unmarked {
		s.forget(before, "Its ID is that of "+twin.Path+", so it was not deleted.")
		return nil
	}
	tries, err := s.change(before.With(func(row *record.Resource) {
		row.Stage, row.Note, row.Intact = record.Deleting, "", false
		if before.Stage != record.Deleting {
			row.Object.Action, row.Object.Since, row.Object.Step = provider.Delete, time.Now(), before.Object.Step+1
		}
	}), s.emptyAndDelete)
	if err == nil {
		tries.unsure, err = true, s.awaitGone()
	}
	switch {
	case provider.NotFound.Is(err) && !tries.made && s.kind.Stops && before.Stage != record.Deleting:
		return s.deleteVanishedWorker(before)
	case err == nil, provider.NotFound.Is(err):
		s.forget(s.row, "")
	case provider.Foreign.Is(err) && twin != nil:
		s.forget(s.row, "Its ID is that of "+twin.Path+", so it was not deleted.")
	case provider.Foreign.Is(err):
		// It holds up nothing else. It is a failure only if the user asked for this very object.
		if s.leave(before, record.Foreign, sentence(err.Error())); s.askedFor(before) {
			s.fail(record.Failure{Path: before.Path, Message: sentence(err.Error())})
		}
	default:
		return s.deleteFailed(before, tries, err)
	}
	return nil
}

// deleteVanishedWorker ends the work of an object whose records someone has removed.
// What it started may live on, and what it owed can no longer be done.
func (s *step) deleteVanishedWorker(row *record.Resource) error {
	const lostRevert = "its workspace is gone, so its revert was not run"
	if err := s.stopWork(s.ctx, row); err != nil {
		return s.deleteFailed(row, calls{}, err)
	}
	if results.OwesRevert(row) && s.askedFor(row) {
		return s.deleteFailed(row, calls{}, errors.New(lostRevert+". Undo its bootstrap by hand, then dismiss it"))
	}
	if results.OwesRevert(row) {
		s.warn(row.Path, "Its deletion found that "+lostRevert+".")
	}
	s.forget(row, "")
	return nil
}

// emptyAndDelete destroys stored data only if the user has asked for that.
func (s *step) emptyAndDelete(ctx context.Context, object provider.Object) error {
	emptier, stores := s.handler.(provider.Emptier)
	for more, began := stores && s.options.EmptyBuckets, time.Now(); more; {
		if time.Since(began) > callTimeout/2 || s.ctx.Err() != nil {
			return provider.Unfinished.Errorf("%s is not empty yet", object.ID)
		}
		var err error
		if more, err = emptier.Empty(ctx, object); err != nil {
			return err
		}
	}
	return s.handler.Delete(ctx, object)
}

func (s *step) deleteFailed(before *record.Resource, tries calls, err error) error {
	if !tries.made {
		s.row = before
	}
	switch {
	case interrupted(err) && tries.unsure:
		return err
	case interrupted(err) && !tries.made, before.Stage == record.Intended:
		return s.setback(before.Stage, record.DeleteFailed, err)
	}
	s.row = s.row.With(func(row *record.Resource) { row.Intact = before.Usable() && !tries.unsure })
	return s.setback(record.DeleteBroke, record.DeleteFailed, err)
}

// forget drops the row of an object that is known not to exist.
func (r *run) forget(row *record.Resource, why string) {
	e := entry{drop: []string{row.ID}, events: []record.Event{eventOf(row, record.DeleteComplete, why)}, headway: true}
	if row.Standing == record.Obsolete {
		for _, used := range r.rows.AlteredByDelete(row) {
			e.altered = append(e.altered, used.ID)
		}
	}
	r.journal.record(e)
}

// leave gives up on an object, and keeps it listed as a leftover.
func (r *run) leave(row *record.Resource, cause record.Cause, why string) {
	row = row.With(func(row *record.Resource) {
		row.Standing, row.Cause, row.Note, row.DependsOn = record.Leftover, cause, why, r.pastNests(row.DependsOn)
	})
	r.journal.record(entry{
		put: []*record.Resource{row}, events: []record.Event{eventOf(row, record.DeleteSkipped, why)}, headway: true,
		warnings: []record.Warning{{Message: "Some objects were left in place. `belay leftover list` shows them."}},
	})
}

// giveUp lists an object that could not be deleted, or retained in good order.
func (r *run) giveUp(row *record.Resource, cause record.Cause, err error) {
	if left, ok := errors.AsType[setback](err); ok {
		row = left.row
	}
	r.leave(row, cause, "Given up on: "+sentence(err.Error()))
}

// pastNests replaces each edge to a nest with the nest's own. A leftover outlives
// the rows of nests, and a later try at it must still know the order.
func (r *run) pastNests(edges []string) (objects []string) {
	seen := map[string]bool{}
	for queue := slices.Clone(edges); len(queue) > 0; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		if row := r.rows.Get(queue[0]); row != nil && row.Nest != nil {
			queue = append(queue, row.DependsOn...)
		} else {
			objects = append(objects, queue[0])
		}
	}
	slices.Sort(objects)
	return objects
}

// retain leaves an object in place, marked so that a clear-up which has no
// record spares it too.
func (r *run) retain(ctx context.Context, row *record.Resource, why string) error {
	served, known := r.Types.Type(row.Type)
	mark := known && !served.Unmarked && !row.Object.Mark.Keep && row.Usable()
	if known && served.Stops && row.Object.ID != "" {
		if err := r.stopWork(ctx, row); err != nil {
			return (&step{row: row}).deleteFailed(row, calls{}, err)
		}
		// To mark it would take up an update that broke off, and so start more work.
		mark = mark && len(row.Object.Earlier) == 0
	}
	if mark {
		var err error
		switch row, err = r.setKeep(ctx, row, true); {
		case errors.Is(err, errVanished):
			return nil
		case interrupted(err):
			return err
		case err != nil:
			why += " It could not be marked to keep: " + sentence(err.Error())
		}
	}
	r.leave(row, record.Retained, why)
	return nil
}

func (r *run) stopWork(ctx context.Context, row *record.Resource) error {
	s, err := r.stepOn(ctx, row)
	if err != nil {
		return err
	}
	stopper, ok := s.handler.(provider.Stopper)
	if !ok {
		return nil
	}
	return s.ask(func(ctx context.Context) error { return stopper.Stop(ctx, row.Object) })
}
