package store

import (
	"archive/zip"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"
	"entgo.io/ent/dialect/sql/schema"
	"entgo.io/ent/schema/field"

	"github.com/belay-run/belay/ent/migrate"
	"github.com/belay-run/belay/ent/replica"
)

// A backup is a zip archive: a manifest, and for each table a file with a JSON
// array on each line. It is the same for both dialects, and what is sealed in the
// database stays sealed in it. Every later version must be able to read it.
const (
	backupFormat = 1
	manifestFile = "manifest.json"
)

type manifest struct {
	Format       int           `json:"format"`
	Schema       int64         `json:"schema"`
	Installation string        `json:"installation"`
	Time         time.Time     `json:"time"`
	Tables       []backupTable `json:"tables"`
}

type backupTable struct {
	Name    string         `json:"name"`
	Columns []backupColumn `json:"columns"`
}

func (t backupTable) file() string { return t.Name + ".jsonl" }

type backupColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Serial is set if the database numbers the rows.
	Serial bool `json:"serial,omitempty"`
}

var columnTypes = map[field.Type]string{
	field.TypeBool: "bool", field.TypeBytes: "bytes", field.TypeFloat64: "float", field.TypeInt: "int", field.TypeInt64: "int",
	field.TypeString: "text", field.TypeTime: "time",
}

// blankRow returns the columns' names, and cells that both SQL and JSON can fill,
// with a value or with null.
func (t backupTable) blankRow() (names []string, cells []any, err error) {
	for _, column := range t.Columns {
		var cell any
		switch column.Type {
		case "bool":
			cell = new(*bool)
		case "bytes":
			cell = new(*[]byte)
		case "float":
			cell = new(*float64)
		case "int":
			cell = new(*int64)
		case "text":
			cell = new(*string)
		case "time":
			cell = new(*time.Time)
		default:
			return nil, nil, fmt.Errorf("the column %s.%s has a type that a backup cannot hold", t.Name, column.Name)
		}
		names = append(names, column.Name)
		cells = append(cells, cell)
	}
	return names, cells, nil
}

// Backup writes the whole record as it is at one moment, and blocks no writer. It leaves
// out the replicas and the job queue, which a server makes anew.
func (s *Store) Backup(ctx context.Context, to io.Writer) error {
	snapshot, err := s.database.snapshot(ctx)
	if err != nil {
		return failed(err)
	}
	defer func() { _ = snapshot.Rollback() }()
	contents := manifest{Format: backupFormat, Installation: s.installation, Time: time.Now().UTC()}
	if err := snapshot.QueryRowContext(ctx, "SELECT max(version_id) FROM goose_db_version").Scan(&contents.Schema); err != nil {
		return failed(err)
	}
	if contents.Schema != s.database.version {
		return fmt.Errorf("another server has migrated the database to schema version %d, so only one that new can back it up",
			contents.Schema)
	}
	archive := zip.NewWriter(to)
	for _, declared := range migrate.Tables {
		if declared.Name == replica.Table {
			continue
		}
		table := describe(declared)
		file, err := archive.Create(table.file())
		if err != nil {
			return err
		}
		if err := s.dump(ctx, snapshot, table, json.NewEncoder(file)); err != nil {
			return err
		}
		contents.Tables = append(contents.Tables, table)
	}
	file, err := archive.Create(manifestFile)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(file).Encode(contents); err != nil {
		return err
	}
	return archive.Close()
}

func describe(declared *schema.Table) backupTable {
	table := backupTable{Name: declared.Name}
	for _, column := range declared.Columns {
		table.Columns = append(table.Columns, backupColumn{Name: column.Name, Type: columnTypes[column.Type], Serial: column.Increment})
	}
	return table
}

// allowPauses lets a transaction on Postgres wait for a slow file or client.
const allowPauses = "SET LOCAL idle_in_transaction_session_timeout = '10min'"

func (db *database) snapshot(ctx context.Context) (*sql.Tx, error) {
	if db.dialect == dialect.SQLite {
		return db.reader.BeginTx(ctx, nil)
	}
	tx, err := db.reader.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, allowPauses); err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

func (s *Store) dump(ctx context.Context, snapshot *sql.Tx, table backupTable, to *json.Encoder) error {
	names, cells, err := table.blankRow()
	if err != nil {
		return err
	}
	builder := entsql.Dialect(s.dialect)
	query, _ := builder.Select(names...).From(builder.Table(table.Name)).Query()
	return Queries{sql: snapshot}.scan(ctx, query, nil, cells, func() error { return to.Encode(cells) })
}
