package engine

import (
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/signalled"
	"github.com/belay-run/belay/server/internal/record"
)

const signalPoll = 250 * time.Millisecond

// awaitSignals holds back a new object until its CreationPolicy is met.
func (s *step) awaitSignals() error {
	expected := s.row.Expects
	if expected.Count == 0 || s.row.Object.WasReady || s.options.SkipSignals {
		return nil
	}
	s.journal.record(entry{events: []record.Event{{Path: s.row.Path, Message: fmt.Sprintf(
		"Waiting for `belay stack signal %s %s` (%d needed).", s.stack.Name, s.row.Path, expected.Count)}}})
	for {
		now := time.Now()
		var signals []record.Signal
		err := s.Store.Patiently(s.ctx, func() (err error) {
			signals, err = s.Store.Signals(s.ctx, s.row.ID)
			return err
		})
		switch phase, reason := signalled.Judge(expected, signals, s.row.MadeAt, now); {
		case s.ctx.Err() != nil:
			return errInterrupted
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

// keepDisplaced gives a row of its own to the object that a freeform type's
// update has swapped for another, so that clean-up deletes it.
func (s *step) keepDisplaced(now provider.Outputs) {
	object := s.row.Object
	if !s.kind.Freeform || len(object.Earlier) == 0 || s.row.Outputs.Ref.IsUnknown() || s.row.Outputs.Ref.Equal(now.Ref) {
		return
	}
	// A rollback may have brought back an object that was displaced before.
	var revived []string
	for _, other := range s.rows.At(s.row.Path) {
		if other.Standing == record.Obsolete && other.Object.ID == now.Ref.Text() {
			revived = append(revived, other.ID)
		}
	}
	s.journal.record(entry{drop: revived, put: []*record.Resource{s.row.With(func(row *record.Resource) {
		// The ID follows from the step, so that a crash cannot make two such rows.
		row.ID = uuid.NewSHA1(uuid.Nil, fmt.Append(nil, s.row.ID, object.Step)).String()
		row.Standing, row.Stage, row.Baseline = record.Obsolete, record.Broken, record.Baseline{}
		row.Spare, row.Protected, row.Pinned = s.spareDisplaced, false, false
		row.Object = provider.Object{Identity: provider.Identity{ID: s.row.Outputs.Ref.Text()}, Spec: object.Earlier[0], Action: provider.Update, WasReady: true}
		row.Object.Mark.Token = row.ID
	})}})
}
