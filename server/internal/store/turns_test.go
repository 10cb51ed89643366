package store

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/record"
)

// behindABacklog counts how many of a busy project's changes are made while one more waits.
func behindABacklog(t *testing.T, s *Store, backlog int, project string) int {
	var begun, made atomic.Int64
	var all sync.WaitGroup
	defer all.Wait()
	ready := make(chan struct{})
	for range backlog {
		all.Go(func() {
			begun.Add(1)
			if err := s.Change(t.Context(), DefaultProject, func(*Tx) error { <-ready; made.Add(1); time.Sleep(2 * time.Millisecond); return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	for begun.Load() < int64(backlog) {
		time.Sleep(time.Millisecond)
	}
	time.Sleep(100 * time.Millisecond) // for the last of them to get in line
	close(ready)
	var passed int64
	must(t, s.Change(t.Context(), project, func(*Tx) error { passed = made.Load(); return nil }))
	return int(passed)
}

func TestOneProjectsBacklogOfWritesHoldsUpNoOther(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Store, _ opener) {
		const backlog = 200
		if same := behindABacklog(t, s, backlog, DefaultProject); same < backlog*3/4 {
			t.Errorf("in the same line a change should wait out the backlog, but it waited for %d", same)
		}
		must(t, s.Write(t.Context(), func(tx *Tx) error { return tx.AddProject(t.Context(), "quiet") }))
		if other := behindABacklog(t, s, backlog, "quiet"); other > backlog/4 {
			t.Errorf("another project's change waited for %d of %d", other, backlog)
		}
	})
}

func TestAnAuditEntryIsCommittedWithItsChangeOrNotAtAll(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Store, _ opener) {
		ctx := Audited(t.Context(), record.AuditEntry{ID: record.NewID(), Project: DefaultProject, Caller: "ada"})
		for want, outcome := range []error{context.Canceled, nil} {
			if err := s.Write(ctx, func(*Tx) error { return outcome }); !errors.Is(err, outcome) {
				t.Fatal(err)
			}
			if entries, err := s.ListAuditEntries(ctx, DefaultProject, "ada", Page{Limit: 9}); err != nil || len(entries) != want {
				t.Errorf("after a write that gave %v, the trail is %v, %v", outcome, entries, err)
			}
		}
	})
}
