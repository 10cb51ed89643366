package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	entsql "entgo.io/ent/dialect/sql"
	"entgo.io/ent/dialect/sql/schema"
	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/integration/services"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store/secret"
	"github.com/belay-run/belay/server/internal/template/value"
)

func TestMain(m *testing.M) { os.Exit(services.Run(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKey(t *testing.T) *secret.Key {
	key, err := secret.Parse(secret.Generate())
	must(t, err)
	return key
}

var firstKey, _ = secret.Parse(secret.Generate())

// opener opens one database, as often as a test likes.
type opener func(...*secret.Key) (*Store, error)

func onBothDatabases(t *testing.T, test func(*testing.T, *Store, opener)) {
	for _, name := range []string{"sqlite", "postgres"} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "a b?.db")
			open := func(keys ...*secret.Key) (*Store, error) { return OpenSQLite(t.Context(), file, keys...) }
			if name == "postgres" {
				url := services.Postgres(t)
				open = func(keys ...*secret.Key) (*Store, error) { return OpenPostgres(t.Context(), url, keys...) }
			}
			s, err := open(firstKey)
			must(t, err)
			defer func() { must(t, s.Close()) }()
			test(t, s, open)
		})
	}
}

func TestTheMigrationsGiveTheSchemaThatEntExpects(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Store, _ opener) {
		// Ent will not inspect a SQLite database with these off.
		if !s.Shared() {
			_, err := s.database.writer.ExecContext(t.Context(), "PRAGMA foreign_keys = on")
			must(t, err)
		}
		var missing bytes.Buffer
		client := ent.NewClient(ent.Driver(entsql.OpenDB(s.dialect, s.database.writer)))
		must(t, client.Schema.WriteTo(t.Context(), &missing, schema.WithDropColumn(true), schema.WithDropIndex(true)))
		if missing.Len() > 0 {
			t.Errorf("a migration is missing:\n%s", &missing)
		}
	})
}

func TestADatabaseOpensOnlyWithItsKeyAndItsSchema(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Store, open opener) {
		again, err := open(firstKey)
		must(t, err)
		if must(t, again.Close()); again.Installation() != s.Installation() || s.Installation() == "" {
			t.Errorf("the installation was %q, and is now %q", s.Installation(), again.Installation())
		}
		if _, err := open(newKey(t)); !errors.Is(err, secret.ErrWrongKey) {
			t.Errorf("another key gave %v", err)
		}
		_, err = s.database.writer.ExecContext(t.Context(), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)")
		must(t, err)
		if _, err := open(firstKey); err == nil || !strings.Contains(err.Error(), "newer Belay") {
			t.Errorf("a schema from the future gave %v", err)
		}
	})
}

func TestTheWrongKeyMigratesNothing(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Store, open opener) {
		db := s.database.writer
		// With this gone from its list, the queue has a migration to run.
		_, err := db.ExecContext(t.Context(), "DELETE FROM river_migration WHERE version = (SELECT max(version) FROM river_migration)")
		must(t, err)
		applied := func() (count int) {
			must(t, db.QueryRowContext(t.Context(), "SELECT count(*) FROM river_migration").Scan(&count))
			return count
		}
		before := applied()
		if _, err := open(newKey(t)); !errors.Is(err, secret.ErrWrongKey) || applied() != before {
			t.Errorf("another key gave %v, and ran %d migrations", err, applied()-before)
		}
	})
}

func TestARotatedKeyOpensWhatTheOldOneStored(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Store, open opener) {
		bundle, next := &record.Bundle{Entry: "a", Files: map[string][]byte{"a": []byte("text")}}, newKey(t)
		must(t, s.Write(t.Context(), func(tx *Tx) error { return tx.PutBundle(t.Context(), s.BundleID(bundle), bundle) }))
		for _, keys := range [][]*secret.Key{{next, firstKey}, {next}} {
			rotated, err := open(keys...)
			must(t, err)
			stored, err := rotated.Bundle(t.Context(), rotated.BundleID(bundle))
			if must(t, errors.Join(err, rotated.Close())); !cmp.Equal(stored, bundle) {
				t.Errorf("the bundle is now %v", stored)
			}
		}
		if _, err := open(firstKey); !errors.Is(err, secret.ErrWrongKey) {
			t.Errorf("the old key gave %v", err)
		}
	})
}

func TestARowComesBackAsItWasStored(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Store, _ opener) {
		properties := value.Map(map[string]value.Value{"Password": value.String("a\x00b").Sensitive(), "$sensitive": value.Int(1)})
		row := &record.Resource{
			ID: record.NewID(), StackID: "s", Path: "A/B", Type: "T", Standing: record.Provisional, Stage: record.Creating, DependsOn: []string{"x"},
			Object: provider.Object{Identity: provider.Identity{ID: "id"}, Spec: provider.Spec{Properties: properties}}, UpdatedAt: time.Now(),
		}
		must(t, s.Write(t.Context(), func(tx *Tx) error {
			return errors.Join(tx.PutResources(t.Context(), DefaultProject, []*record.Resource{row}), tx.MakeLive(t.Context(), []string{row.ID}))
		}))
		rows, err := s.Resources(t.Context(), "s")
		must(t, err)
		row.Standing = record.Live
		if diff := cmp.Diff([]*record.Resource{row}, rows, cmp.Comparer(value.Value.Identical)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAWorkerWritesOnceAndNotAtAllAfterATakeover(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Store, _ opener) {
		ctx, op := t.Context(), &record.Operation{ID: "op", Project: DefaultProject, State: record.Queued}
		want := func(want error, work func(*Tx) error) {
			t.Helper()
			if err := s.Write(ctx, work); !errors.Is(err, want) {
				t.Fatalf("got %v, want %v", err, want)
			}
		}
		advance := func(tx *Tx) error { return tx.Advance(ctx, op) }
		want(nil, func(tx *Tx) error { return tx.PutOperation(ctx, op) })
		want(nil, func(tx *Tx) error { return tx.Claim(ctx, "op", 0, "first") })
		want(ErrFenced, func(tx *Tx) error { return tx.Claim(ctx, "op", 0, "second") })
		op.Writes++
		want(nil, advance)
		want(ErrAlreadyWritten, advance)
		want(nil, func(tx *Tx) error { return tx.Reassign(ctx, op, 2, true) })
		want(ErrFenced, func(tx *Tx) error { return tx.Reassign(ctx, op, 3, true) })
		op.Writes++
		want(ErrFenced, advance)
		want(nil, func(tx *Tx) error { return tx.Claim(ctx, "op", 1, "second") })
	})
}

func TestARequestTakesEffectOnce(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Store, _ opener) {
		request, runs := Request{Project: DefaultProject, ID: "r", Digest: "d"}, make(chan bool, 8)
		if _, err := s.Once(t.Context(), request, func(*Tx) (string, error) { return "", errors.New("refused") }); err == nil {
			t.Fatal("the refusal was lost")
		}
		var callers sync.WaitGroup
		for range cap(runs) {
			callers.Go(func() {
				result, err := s.Once(t.Context(), request, func(*Tx) (string, error) {
					runs <- true
					return "done", nil
				})
				if result != "done" || err != nil {
					t.Errorf("got %q, %v", result, err)
				}
			})
		}
		callers.Wait()
		request.Digest = "another"
		if _, err := s.Once(t.Context(), request, nil); len(runs) != 1 || !refusal.RequestIDReused.Is(err) {
			t.Errorf("it ran %d times, and another request with its ID gave %v", len(runs), err)
		}
	})
}

func TestOnlyASilentReplicaIsDeclaredDead(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *Store, _ opener) {
		ctx := t.Context()
		must(t, s.Write(ctx, func(tx *Tx) error {
			return errors.Join(tx.AddReplica(ctx, "r", "home"), tx.DropReplica(ctx, "r", time.Minute), tx.Heartbeat(ctx, "r"))
		}))
		time.Sleep(20 * time.Millisecond)
		err := s.Write(ctx, func(tx *Tx) error {
			return errors.Join(tx.DropReplica(ctx, "r", 10*time.Millisecond), tx.Heartbeat(ctx, "r"))
		})
		if !errors.Is(err, ErrFenced) {
			t.Errorf("a dead replica's heartbeat gave %v", err)
		}
	})
}
