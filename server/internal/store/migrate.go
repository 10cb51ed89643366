package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"entgo.io/ent/dialect"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/belay-run/belay/ent/migrations"
	"github.com/belay-run/belay/server/internal/platform/backoff"
	"github.com/belay-run/belay/server/internal/store/secret"
)

// migrationLock is "belay" in ASCII, as a Postgres advisory lock.
const migrationLock = 0x62656c6179

// exclusively runs work while no other replica is starting up.
func (db *database) exclusively(ctx context.Context, work func() error) error {
	if db.dialect != dialect.Postgres {
		return work()
	}
	for {
		lock, err := db.tryMigrationLock(ctx)
		if err != nil {
			return err
		}
		if lock != nil {
			// If this fails the connection is broken, which releases the lock too.
			defer func() { _ = lock.Rollback() }()
			return work()
		}
		// Poll, and do not block in the database: blocked replicas could take all of a
		// pooler's connections from the one that has the lock.
		if err := backoff.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// tryMigrationLock returns the transaction that holds the lock, or nil if another has it.
// Behind a pooler, only a transaction is sure to stay with one Postgres process.
func (db *database) tryMigrationLock(ctx context.Context) (*sql.Tx, error) {
	tx, err := db.writer.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	var locked bool
	err = tx.QueryRowContext(ctx, "SELECT pg_try_advisory_xact_lock($1)", migrationLock).Scan(&locked)
	if err != nil || !locked {
		return nil, errors.Join(err, tx.Rollback())
	}
	// The lock's transaction is idle while the work goes on in others, so it must not time out.
	if _, err := tx.ExecContext(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0"); err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	return tx, nil
}

// migrator also returns the database's schema version, and the latest that this Belay knows.
func (db *database) migrator(ctx context.Context) (migrator *goose.Provider, current, latest int64, err error) {
	folder, gooseDialect := "sqlite", goose.DialectSQLite3
	if db.dialect == dialect.Postgres {
		folder, gooseDialect = "postgres", goose.DialectPostgres
	}
	files, err := fs.Sub(migrations.Files, folder)
	if err != nil {
		return nil, 0, 0, err
	}
	migrator, err = goose.NewProvider(gooseDialect, db.writer, files)
	if err != nil {
		return nil, 0, 0, err
	}
	current, latest, err = migrator.GetVersions(ctx)
	if err != nil {
		return nil, 0, 0, fmt.Errorf("reading the schema version: %w", err)
	}
	return migrator, current, latest, nil
}

func tooNew(what string, version, latest int64) error {
	return fmt.Errorf("the %s has schema version %d, and this Belay knows only %d. Run a newer Belay", what, version, latest)
}

func (db *database) migrate(ctx context.Context, keys []*secret.Key) error {
	migrator, current, latest, err := db.migrator(ctx)
	if err != nil {
		return err
	}
	if current > latest {
		return tooNew("database", current, latest)
	}
	// Check the keys before migrating. A server that cannot go on to serve must
	// not leave a schema that shuts the older servers out.
	if current > 0 {
		if err := checkKeys(ctx, db.writer, keys); err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
	}
	db.version = latest
	if _, err := migrator.Up(ctx); err != nil {
		return fmt.Errorf("migrating the schema: %w", err)
	}
	queue, err := rivermigrate.New(db.queue, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if _, err := queue.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return fmt.Errorf("migrating the job queue: %w", err)
	}
	return nil
}
