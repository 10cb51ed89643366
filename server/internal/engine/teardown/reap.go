package teardown

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/engine/journal"
	"github.com/belay-run/belay/server/internal/engine/object"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

// RemoveInWaves is Remove for a destroy, whose rows may come from a scan. Those have no
// edges, so a wave orders them but a failure blocks nothing. All others are of wave 0.
// deleteUnmarked lets a found object take along what has no mark of the stack's.
func (r Remover) RemoveInWaves(ctx context.Context, request Request, deleteUnmarked bool) {
	reap := reap{Remover: r, force: request.Force, deleteUnmarked: deleteUnmarked, going: map[provider.Peer]bool{}}
	waves := map[int][]*record.Resource{}
	for _, row := range request.Doomed {
		waves[row.Wave] = append(waves[row.Wave], row)
		if reap.takes(row) {
			reap.going[peerOf(row)] = true
		}
	}
	stayed := func(row *record.Resource) bool { return row.Object.Mark.Keep || r.Rows.Get(row.ID) != nil }
	for _, wave := range slices.Sorted(maps.Keys(waves)) {
		request.Doomed = reap.prepareWave(ctx, waves[wave])
		r.Remove(ctx, request)
		if slices.ContainsFunc(waves[wave], stayed) {
			r.Objects.ExpectBlockers()
		}
	}
}

// reap is the deletion of objects on the word of a scan alone.
type reap struct {
	Remover
	force, deleteUnmarked bool
	// going holds the found objects that are still expected to be deleted.
	going map[provider.Peer]bool
}

func (r reap) takes(row *record.Resource) bool {
	return row.Wave > 0 && !row.Object.Mark.Keep && !record.WithinAny(row.Path, r.Retain)
}

func peerOf(row *record.Resource) provider.Peer {
	return provider.Peer{Type: row.Type, ID: row.Object.ID}
}

// prepareWave returns the rows of a wave that may be removed. It severs the whole
// wave before any delete, since its objects may hold each other.
func (r reap) prepareWave(ctx context.Context, rows []*record.Resource) []*record.Resource {
	found := slices.DeleteFunc(slices.Clone(rows), func(row *record.Resource) bool { return !r.takes(row) })
	objections := slices.Repeat([]error{object.ErrInterrupted}, len(found)) // unless the walk gets to it
	r.Walker.Each(ctx, len(found), func(i int) { objections[i] = r.sever(ctx, found[i]) })

	held := map[string]bool{}
	for i, row := range found {
		if objections[i] != nil {
			held[row.ID] = true
			delete(r.going, peerOf(row))
			r.holdBack(ctx, row, objections[i])
		}
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row *record.Resource) bool { return held[row.ID] })
}

// sever removes a found object's children, or returns why it must stay as it is: the
// marks alone do not show that it and all of them may go.
func (r reap) sever(ctx context.Context, row *record.Resource) error {
	step, err := r.Objects.Open(ctx, row)
	if err != nil {
		return err
	}
	if !r.deleteUnmarked {
		// The scan found such an object by a mark that is fixed when it is created.
		if step.Type().Unmarked {
			return remedy.Attach(errors.New("its type cannot be marked to keep later on, so it may have been retained. "+
				"It was left untouched. To delete it, reap again and include what is unmarked"),
				remedy.DeleteUnmarked.Remedy())
		}
		children, err := step.Children()
		if err != nil || len(children) == 0 {
			return err
		}
		if unaccounted := provider.Unaccounted(children, r.going); len(unaccounted) > 0 {
			return remedy.Attach(fmt.Errorf("it would take with it %s, which may be someone else's. "+
				"It was left untouched. To delete all of that, reap again and include what is unmarked", abridged(unaccounted)),
				remedy.DeleteUnmarked.Remedy())
		}
	}
	_ = step.Sever() // if this fails, the delete says what is in the way
	return nil
}

func abridged(descriptions []string) string {
	const most = 20
	if len(descriptions) <= most {
		return strings.Join(descriptions, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(descriptions[:most], ", "), len(descriptions)-most)
}

// holdBack records that a found object was not tried.
func (r reap) holdBack(ctx context.Context, row *record.Resource, why error) {
	if object.Interrupted(why) {
		return
	}
	r.Journal.Record(journal.Entry{Progress: record.Progress{Total: 1}})
	if r.force {
		// A forced leftover may be deleted unasked later, and a retained one may not.
		r.Objects.GiveUp(row, record.Retained, why)
		r.Journal.Record(journal.Entry{Progress: record.Progress{Done: 1}})
		return
	}
	failure := record.Failure{Phase: record.Destroying, Path: row.Path}
	r.Journal.Record(object.FailureEntry(ctx, object.NotDeleted(row, why), failure))
}
