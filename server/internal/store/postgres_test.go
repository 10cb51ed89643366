package store

import (
	"context"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/belay-run/belay/integration/services"
)

func openPostgres(t *testing.T, databaseURL string) *Store {
	t.Helper()
	s, err := OpenPostgres(t.Context(), databaseURL, firstKey)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func directlyAndPooled(t *testing.T, test func(t *testing.T, databaseURL string)) {
	t.Run("directly", func(t *testing.T) { test(t, services.Postgres(t)) })
	t.Run("behind PgBouncer", func(t *testing.T) { test(t, services.PgBouncer(t, services.Postgres(t))) })
}

func TestMoreServersThanConnectionsStartTogether(t *testing.T) {
	directlyAndPooled(t, func(t *testing.T, databaseURL string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		installations := make([]string, 8)
		var starting sync.WaitGroup
		for i := range installations {
			starting.Go(func() {
				s, err := OpenPostgres(ctx, databaseURL, firstKey)
				if err != nil {
					t.Error(err)
					return
				}
				defer s.Close()
				installations[i] = s.Installation()
			})
		}
		starting.Wait()
		for _, installation := range installations {
			if installation != installations[0] {
				t.Fatalf("the servers made several installations: %q", installations)
			}
		}
	})
}

func TestAFrozenServerLosesItsLocks(t *testing.T) {
	directlyAndPooled(t, func(t *testing.T, databaseURL string) {
		frozen := openPostgres(t, databaseURL)
		survivor := openPostgres(t, databaseURL)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		err := frozen.Change(t.Context(), DefaultProject, func(*Tx) error {
			began := time.Now()
			must(t, survivor.Change(ctx, DefaultProject, func(*Tx) error { return nil }))
			if waited := time.Since(began); waited < time.Second {
				t.Errorf("the survivor waited only %s, so the lock was not held", waited)
			}
			return nil
		})
		if !Unavailable(err) {
			t.Errorf("the frozen server's transaction gave %v", err)
		}
	})
}

func TestOnlyAPoolerCostsTheNotificationsAndLeavesNoSettingBehind(t *testing.T) {
	direct := services.Postgres(t)
	pooled := services.PgBouncer(t, direct)
	if openPostgres(t, direct).Pooled() || !openPostgres(t, pooled).Pooled() {
		t.Error("the pooler was not told from Postgres")
	}
	neighbour, err := pgx.Connect(t.Context(), pooled)
	must(t, err)
	defer neighbour.Close(t.Context())
	for range 10 {
		var timeout string
		must(t, neighbour.QueryRow(t.Context(), "SHOW idle_in_transaction_session_timeout", pgx.QueryExecModeExec).Scan(&timeout))
		if timeout != "0" {
			t.Fatalf("another client of the pooler has the time-out %s", timeout)
		}
	}
}

func TestWritesFollowAFailover(t *testing.T) {
	cluster := services.ReplicatedPostgres(t)
	// With the standby named first, a client that takes any host would settle there.
	both, err := url.Parse(cluster.Primary)
	must(t, err)
	standby, err := url.Parse(cluster.Standby)
	must(t, err)
	both.Host = standby.Host + "," + both.Host
	s := openPostgres(t, both.String())
	addProject := func(name string) error {
		return s.Write(t.Context(), func(tx *Tx) error { return tx.AddProject(t.Context(), name) })
	}
	must(t, addProject("before"))

	// The old primary is fenced, and keeps its connections.
	cluster.FailOver()
	if err := addProject("refused"); !Unavailable(err) {
		t.Fatalf("a write to the old primary gave %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	must(t, s.WithRetry(ctx, func() error { return addProject("after") }))

	promoted := openPostgres(t, cluster.Standby)
	must(t, promoted.CheckProject(t.Context(), "before"))
	must(t, promoted.CheckProject(t.Context(), "after"))
}
