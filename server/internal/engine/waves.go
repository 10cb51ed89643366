package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// sweepInWaves is a destroy's sweep. Rows with edges are all of wave 0. Rows that
// a scan found have none, so a wave orders them but a failure blocks nothing.
func (r *run) sweepInWaves(all sweeping) {
	for _, failure := range r.options.ScanFailures {
		r.fail(record.Failure{Message: "The scan is incomplete, so more may be left: " + sentence(failure)})
	}
	waves := map[int][]*record.Resource{}
	doomed := map[provider.Peer]bool{}
	for _, row := range all.doomed {
		waves[row.Wave] = append(waves[row.Wave], row)
		if r.reaps(row) {
			doomed[peerOf(row)] = true
		}
	}
	for _, wave := range slices.Sorted(maps.Keys(waves)) {
		all.doomed = r.prepareWave(waves[wave], doomed)
		r.sweep(r.wanted, all)
		r.obstructed = r.obstructed || slices.ContainsFunc(waves[wave], func(row *record.Resource) bool {
			return row.Object.Mark.Keep || r.rows.Get(row.ID) != nil
		})
	}
}

// reaps reports whether a row's object is to be deleted on the word of a scan alone.
func (r *run) reaps(row *record.Resource) bool {
	return row.Wave > 0 && !row.Object.Mark.Keep && !record.WithinAny(row.Path, r.options.Retain)
}

func peerOf(row *record.Resource) provider.Peer {
	return provider.Peer{Type: row.Type, ID: row.Object.ID}
}

// prepareWave returns the rows that the sweep may have, and takes the others out of
// doomed. It severs a whole wave first, since its objects may hold each other.
func (r *run) prepareWave(rows []*record.Resource, doomed map[provider.Peer]bool) []*record.Resource {
	found := slices.DeleteFunc(slices.Clone(rows), func(row *record.Resource) bool { return !r.reaps(row) })
	objections := make([]error, len(found))
	for i := range objections {
		objections[i] = errInterrupted // unless the walk gets to it
	}
	r.walk(r.wanted, independent(len(found), func(i int) bool {
		objections[i] = r.prepareToReap(found[i], doomed)
		return objections[i] == nil
	}))

	held := map[string]bool{}
	for i, row := range found {
		if objections[i] != nil {
			held[row.ID] = true
			delete(doomed, peerOf(row))
			r.holdBack(row, objections[i])
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row *record.Resource) bool { return held[row.ID] })
}

// prepareToReap severs a found object, or returns why it must stay as it is.
func (r *run) prepareToReap(row *record.Resource, doomed map[provider.Peer]bool) error {
	s, err := r.stepOn(r.wanted, row)
	if err != nil {
		return err
	}
	if !r.options.DeleteUnmarked {
		children, err := s.reapableChildren(doomed)
		if err != nil || len(children) == 0 {
			return err
		}
	}
	if severer, ok := s.handler.(provider.Severer); ok {
		_, _ = s.change(s.row, severer.Sever) // if this fails, the delete says what is in the way
	}
	return nil
}

// reapableChildren returns a found object's children. It fails if the marks alone
// do not show that the object and all of them may go.
func (s *step) reapableChildren(doomed map[provider.Peer]bool) ([]provider.Child, error) {
	// The scan found such an object by a mark that is fixed when it is created.
	if s.kind.Unmarked {
		return nil, errors.New("its type cannot be marked to keep later on, so it may have been retained. " +
			"It was left untouched. To delete it, reap again with --delete-unmarked")
	}
	parent, ok := s.handler.(provider.Parent)
	if !ok {
		return nil, nil
	}
	var children []provider.Child
	err := s.ask(func(ctx context.Context) (err error) {
		children, err = parent.Children(ctx, s.row.Object)
		return err
	})
	if err != nil && !provider.NotFound.Is(err) {
		return nil, err
	}
	if unaccounted := provider.Unaccounted(children, doomed); len(unaccounted) > 0 {
		return nil, fmt.Errorf("it would take with it %s, which may be someone else's. "+
			"It was left untouched. To delete all of that, reap again with --delete-unmarked", abridged(unaccounted))
	}
	return children, nil
}

func abridged(descriptions []string) string {
	const most = 20
	if len(descriptions) <= most {
		return strings.Join(descriptions, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(descriptions[:most], ", "), len(descriptions)-most)
}

// holdBack records that a found object was not tried.
func (r *run) holdBack(row *record.Resource, why error) {
	if interrupted(why) {
		return
	}
	r.journal.record(entry{progress: record.Progress{Total: 1}})
	if r.options.Force {
		// A forced leftover may be deleted unasked later, and a retained one may not.
		r.giveUp(row, record.Retained, why)
		r.journal.record(entry{progress: record.Progress{Done: 1}})
		return
	}
	failed := (&step{row: row}).deleteFailed(row, calls{}, why)
	r.journal.record(setbackEntry(r.wanted, failed, record.Failure{Phase: record.Destroying, Path: row.Path}))
}
