package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	"entgo.io/ent/dialect"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"

	"github.com/belay-run/belay/server/internal/store/secret"
)

const (
	// connectTimeout lets the next host of a URL be tried when one does not answer.
	connectTimeout = 10 * time.Second
	// connectionLifetime bounds how long a busy connection stays with a host that its name no longer leads to.
	connectionLifetime = 5 * time.Minute
	// readOnlyTransaction is the code of a write that has reached a standby.
	readOnlyTransaction = "25006"

	// transactionSettings go with each BEGIN, in the same round trip. They cannot be set for the connection: a
	// pooler refuses them at the start, and would pass a session's settings to its other clients. The time-out
	// makes a frozen replica lose its row locks, or nobody could take over from it.
	transactionSettings = "SET LOCAL idle_in_transaction_session_timeout = '4s'; SET LOCAL synchronous_commit = on"
)

// OpenPostgres opens a database that several servers may share, migrating it
// as needed. The URL may be that of a pooler in transaction mode.
func OpenPostgres(ctx context.Context, databaseURL string, keys ...*secret.Key) (*Store, error) {
	db, err := connectPostgres(ctx, databaseURL)
	if err != nil {
		return nil, err
	}
	return open(ctx, db, keys)
}

func connectPostgres(ctx context.Context, databaseURL string) (*database, error) {
	config, err := pgxpool.ParseConfig(databaseURL)
	if err != nil {
		return nil, err
	}
	followPrimary(&config.ConnConfig.Config)
	pooled, err := behindPooler(ctx, config.ConnConfig)
	if err != nil {
		return nil, err
	}
	if pooled {
		// A named statement would stay behind in a Postgres process that next serves another client.
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	connections := sql.OpenDB(connector{stdlib.GetConnector(*config.ConnConfig)})
	connections.SetMaxOpenConns(maxConnections)
	connections.SetMaxIdleConns(maxConnections)
	connections.SetConnMaxIdleTime(time.Minute)
	connections.SetConnMaxLifetime(connectionLifetime)
	db := &database{dialect: dialect.Postgres, writer: connections, reader: connections}
	if pooled {
		db.queue = riverdatabasesql.New(connections)
		return db, nil
	}
	config.MaxConns = 1
	db.listener, err = pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, errors.Join(err, connections.Close())
	}
	db.queue = riverdatabasesql.NewWithPgxListener(connections, db.listener)
	return db, nil
}

// followPrimary accepts only a host that takes writes, and drops a connection whose host has become read-only.
func followPrimary(config *pgconn.Config) {
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	if config.ValidateConnect == nil {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	staysOpen := config.OnPgError
	config.OnPgError = func(connection *pgconn.PgConn, failure *pgconn.PgError) bool {
		return failure.Code != readOnlyTransaction && staysOpen(connection, failure)
	}
}

// behindPooler compares the process ID in the connection's greeting with the real one. A pooler makes one up.
func behindPooler(ctx context.Context, config *pgx.ConnConfig) (bool, error) {
	connection, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return false, err
	}
	var process uint32
	err = connection.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&process)
	return process != connection.PgConn().PID(), errors.Join(err, connection.Close(ctx))
}

// connector gives every transaction the transactionSettings, those of River and the migrations too.
type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	opened, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return connection{opened.(*stdlib.Conn)}, nil
}

type connection struct{ *stdlib.Conn }

func (c connection) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	begin := "BEGIN"
	if level := sql.IsolationLevel(options.Isolation); level != sql.LevelDefault {
		begin += " ISOLATION LEVEL " + level.String()
	}
	if options.ReadOnly {
		begin += " READ ONLY"
	}
	if c.Conn.Conn().IsClosed() {
		return nil, driver.ErrBadConn
	}
	tx, err := c.Conn.Conn().BeginTx(ctx, pgx.TxOptions{BeginQuery: begin + "; " + transactionSettings})
	if err != nil {
		return nil, err
	}
	return transaction{ctx, tx}, nil
}

// transaction adapts pgx's transaction to database/sql.
type transaction struct {
	ctx context.Context
	tx  pgx.Tx
}

func (t transaction) Commit() error   { return t.tx.Commit(t.ctx) }
func (t transaction) Rollback() error { return t.tx.Rollback(t.ctx) }
