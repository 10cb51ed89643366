package store

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/url"
	"path/filepath"

	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	_ "modernc.org/sqlite" // registers the driver

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/server/internal/platform/filesystem"
	"github.com/belay-run/belay/server/internal/store/secret"
)

// database is the connections to one database.
type database struct {
	dialect        string
	writer, reader *sql.DB
	listener       *pgxpool.Pool // only for Postgres with no pooler in between
	queue          riverdriver.Driver[*sql.Tx]
	// version is that of the schema, once it has been migrated.
	version int64
}

// OpenSQLite opens the database in a file, creating and migrating it as needed.
// The caller makes sure that no other server has it open.
func OpenSQLite(ctx context.Context, file string, keys ...*secret.Key) (*Store, error) {
	db, err := connectSQLite(file)
	if err != nil {
		return nil, err
	}
	return open(ctx, db, keys)
}

func connectSQLite(file string) (*database, error) {
	return connectSQLiteOn(file, !filesystem.IsLocal(filepath.Dir(file)))
}

func connectSQLiteOn(file string, network bool) (*database, error) {
	location := (&url.URL{Scheme: "file", OmitHost: true, Path: file}).String() +
		"?_pragma=busy_timeout(10000)&_time_format=sqlite&_pragma=temp_store(memory)"
	if network {
		// The write-ahead log's index is usually a mapped file, which a network file system does not keep coherent.
		// This VFS keeps the index in memory, and locks all other processes out of the database.
		location += "&vfs=unix-excl"
	}
	// Foreign keys stay off, which keeps a migration that rebuilds a table from
	// deleting rows by cascade.
	writer, err := sql.Open("sqlite", location+
		"&_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=cache_size(-4000)")
	if err != nil {
		return nil, err
	}
	reader, err := sql.Open("sqlite", location+"&_pragma=query_only(1)")
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	reader.SetMaxOpenConns(4)
	reader.SetMaxIdleConns(4)
	return newSQLite(writer, reader), nil
}

// OpenMemory opens a SQLite database that is never written to disk.
func OpenMemory(ctx context.Context, keys ...*secret.Key) (*Store, error) {
	db, err := connectMemory()
	if err != nil {
		return nil, err
	}
	return open(ctx, db, keys)
}

func newSQLite(writer, reader *sql.DB) *database {
	writer.SetMaxOpenConns(1)
	return &database{dialect: dialect.SQLite, writer: writer, reader: reader, queue: riversqlite.New(writer)}
}

func newStore(db *database) *Store {
	reads := meteredDriver{entsql.OpenDB(db.dialect, db.reader)}
	return &Store{
		Queries:  Queries{client: ent.NewClient(ent.Driver(reads)), sql: db.reader, dialect: db.dialect},
		database: db,
		turns:    newTurns(db.dialect),
		Log:      slog.New(slog.DiscardHandler),
	}
}

func open(ctx context.Context, db *database, keys []*secret.Key) (*Store, error) {
	s := newStore(db)
	err := db.exclusively(ctx, func() error {
		if err := db.migrate(ctx, keys); err != nil {
			return err
		}
		return s.Write(ctx, func(tx *Tx) error { return s.loadInstallation(ctx, tx, keys) })
	})
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	return s, nil
}

// QueueDriver returns River's view of the database.
func (s *Store) QueueDriver() riverdriver.Driver[*sql.Tx] { return s.database.queue }

// Pooled reports whether a pooler stands before Postgres, so that no notification arrives.
func (s *Store) Pooled() bool { return s.Shared() && s.database.listener == nil }

func (db *database) close() error {
	if db.listener != nil {
		db.listener.Close()
	}
	return errors.Join(db.reader.Close(), db.writer.Close())
}
