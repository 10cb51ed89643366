// Package store keeps the record in SQLite or Postgres. It is the only importer
// of ent, and it encrypts whatever may hold a secret.
//
// Reads are methods of [Queries], which both a [Store] and a [Tx] embed. Writes
// need a Tx.
package store

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"

	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/project"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/store/secret"
)

// DefaultProject always exists.
const DefaultProject = "default"

// Store is an open database.
type Store struct {
	Queries
	database     *database
	installation string
	turns        turns
	// Log is told of outages. It discards by default.
	Log *slog.Logger
	// Hooks let a simulation delay a transaction, or fail it on either side of
	// its commit. It is nil in a server.
	Hooks Hooks
}

// Hooks are called around each transaction.
type Hooks interface {
	BeforeBegin(context.Context) error
	BeforeCommit(context.Context) error
	AfterCommit(context.Context) error
}

// Queries reads the record.
type Queries struct {
	client  *ent.Client
	sql     entsql.ExecQuerier
	key     *secret.Key
	dialect string
}

// Tx is a transaction. On SQLite it has the only writing connection.
type Tx struct {
	Queries
	// SQL lets the job queue join the transaction.
	SQL *sql.Tx
}

// Error is a failure of the database itself, which may pass.
type Error struct{ Err error }

func (e *Error) Error() string { return "database: " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Installation is the random ID of this database, which marks its objects.
func (s *Store) Installation() string { return s.installation }

// Shared reports whether other servers may be using the database.
func (s *Store) Shared() bool { return s.dialect == dialect.Postgres }

// Digest identifies data that may hold a secret.
func (q Queries) Digest(parts ...[]byte) string { return q.key.Digest(parts...) }

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return failed(s.database.reader.PingContext(ctx)) }

// Close closes the database.
func (s *Store) Close() error { return s.database.close() }

// Write runs work in a transaction, and returns once that is on disk.
func (s *Store) Write(ctx context.Context, work func(*Tx) error) error {
	if err := s.hook(ctx, Hooks.BeforeBegin); err != nil {
		return err
	}
	leave, err := s.awaitTurn(ctx)
	if err != nil {
		return err
	}
	defer leave()
	sqlTx, err := s.database.writer.BeginTx(ctx, nil)
	if err != nil {
		return failed(err)
	}
	defer func() { _ = sqlTx.Rollback() }()
	driver := joinedDriver{entsql.NewDriver(s.dialect, entsql.Conn{ExecQuerier: sqlTx})}
	tx := &Tx{Queries: Queries{client: ent.NewClient(ent.Driver(driver)), sql: sqlTx, key: s.key, dialect: s.dialect}, SQL: sqlTx}
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.carryAuditEntry(ctx); err != nil {
		return err
	}
	if err := s.hook(ctx, Hooks.BeforeCommit); err != nil {
		return err
	}
	if err := sqlTx.Commit(); err != nil {
		return failed(err)
	}
	return s.hook(ctx, Hooks.AfterCommit)
}

func (s *Store) hook(ctx context.Context, which func(Hooks, context.Context) error) error {
	if s.Hooks == nil {
		return nil
	}
	return failed(which(s.Hooks, ctx))
}

// Change is Write with the project locked first. Whatever reads a stack, target
// or export in order to change one runs under that lock.
func (s *Store) Change(ctx context.Context, projectName string, work func(*Tx) error) error {
	leave, err := s.turns.lock.Enter(ctx, projectName)
	if err != nil {
		return failed(err)
	}
	defer leave()
	return s.Write(OnBehalfOf(ctx, projectName), func(tx *Tx) error {
		found, err := tx.client.Project.Update().Where(project.ID(projectName)).AddChanges(1).Save(ctx)
		if err != nil {
			return failed(err)
		}
		if found == 0 {
			return refusal.Missing("project", projectName)
		}
		return work(tx)
	})
}

// joinedDriver makes ent work inside a transaction that it did not open.
type joinedDriver struct{ *entsql.Driver }

func (d joinedDriver) Tx(context.Context) (dialect.Tx, error) { return dialect.NopTx(d), nil }

func failed(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Err: err}
}

func missing(err error, kind, name string) error {
	if ent.IsNotFound(err) {
		return refusal.Missing(kind, name)
	}
	return failed(err)
}

// Unavailable reports whether err came from the database, not from the request.
func Unavailable(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}
