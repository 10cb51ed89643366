package store

import (
	"archive/zip"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"regexp"
	"slices"
	"time"

	"entgo.io/ent/dialect"
	entsql "entgo.io/ent/dialect/sql"

	"github.com/belay-run/belay/server/internal/store/secret"
)

// ErrNotEmpty means that a restore would overwrite a record.
var ErrNotEmpty = errors.New("the database is not empty")

// maxInsertBytes keeps rows that hold bundles from filling the memory.
const maxInsertBytes = 4 << 20

var identifier = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// Archive is a backup that is open for reading.
type Archive struct {
	files    *zip.ReadCloser
	manifest manifest
}

// OpenArchive opens what [Store.Backup] wrote.
func OpenArchive(file string) (*Archive, error) {
	files, err := zip.OpenReader(file)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%s is not a whole backup: %w", file, err)
	}
	a := &Archive{files: files}
	if err := a.readManifest(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s is not a backup that this Belay can read: %w", file, err), files.Close())
	}
	return a, nil
}

func (a *Archive) readManifest() error {
	text, err := fs.ReadFile(a.files, manifestFile)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &a.manifest); err != nil {
		return err
	}
	if a.manifest.Format != backupFormat {
		return fmt.Errorf("it has format %d", a.manifest.Format)
	}
	for _, table := range a.manifest.Tables {
		badName := func(c backupColumn) bool { return !identifier.MatchString(c.Name) }
		if !identifier.MatchString(table.Name) || slices.ContainsFunc(table.Columns, badName) {
			return fmt.Errorf("the table %q, or one of its columns, has an impossible name", table.Name)
		}
	}
	return nil
}

// Time is the moment that the backup holds.
func (a *Archive) Time() time.Time { return a.manifest.Time }

// Close closes the file.
func (a *Archive) Close() error { return a.files.Close() }

// RestoreSQLite fills a new database file. See [Archive.RestorePostgres].
func (a *Archive) RestoreSQLite(ctx context.Context, file string, keys ...*secret.Key) error {
	db, err := connectSQLite(file)
	if err != nil {
		return err
	}
	return errors.Join(a.restore(ctx, db, keys), db.close())
}

// RestoreMemory opens a copy of the backup that is never written to disk, as [OpenMemory] does.
func (a *Archive) RestoreMemory(ctx context.Context, keys ...*secret.Key) (*Store, error) {
	db, err := connectMemory()
	if err != nil {
		return nil, err
	}
	if err := a.restore(ctx, db, keys); err != nil {
		return nil, errors.Join(err, db.close())
	}
	return open(ctx, db, keys)
}

func connectMemory() (*database, error) {
	db, err := sql.Open("sqlite", "file::memory:?_time_format=sqlite")
	if err != nil {
		return nil, err
	}
	return newSQLite(db, db), nil
}

// RestorePostgres fills an empty database, with all of the backup or none. One of
// the keys must open it. The schema is the backup's, until a server migrates it.
func (a *Archive) RestorePostgres(ctx context.Context, databaseURL string, keys ...*secret.Key) error {
	db, err := connectPostgres(ctx, databaseURL)
	if err != nil {
		return err
	}
	return errors.Join(a.restore(ctx, db, keys), db.close())
}

func (a *Archive) restore(ctx context.Context, db *database, keys []*secret.Key) error {
	return db.exclusively(ctx, func() error {
		migrator, current, latest, err := db.migrator(ctx)
		switch {
		case err != nil:
			return err
		case a.manifest.Schema > latest:
			return tooNew("backup", a.manifest.Schema, latest)
		case current == 0:
			if _, err := migrator.UpTo(ctx, a.manifest.Schema); err != nil {
				return fmt.Errorf("making the schema: %w", err)
			}
		case current != a.manifest.Schema: // an equal version may be the empty schema that a failed restore left
			return ErrNotEmpty
		}
		return newStore(db).Write(ctx, func(tx *Tx) error { return a.fill(ctx, tx, keys) })
	})
}

// fill uses no generated code, which may be of a later schema than the backup.
func (a *Archive) fill(ctx context.Context, tx *Tx, keys []*secret.Key) error {
	if tx.dialect == dialect.Postgres {
		if _, err := tx.SQL.ExecContext(ctx, allowPauses); err != nil {
			return failed(err)
		}
	}
	var used bool
	if err := tx.SQL.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM installations)").Scan(&used); err != nil {
		return failed(err)
	} else if used {
		return ErrNotEmpty
	}
	for _, table := range a.manifest.Tables {
		if err := a.load(ctx, tx, table); err != nil {
			return fmt.Errorf("restoring %s: %w", table.file(), err)
		}
	}
	if err := checkKeys(ctx, tx.SQL, keys); err != nil {
		return err
	}
	if err := tx.suspendTokens(ctx); err != nil {
		return err
	}
	return tx.holdEverything(ctx, a.manifest.Time, keys)
}

func (a *Archive) load(ctx context.Context, tx *Tx, table backupTable) error {
	file, err := a.files.Open(table.file())
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	names, _, err := table.blankRow()
	if err != nil {
		return err
	}
	// Read to the very end of the file, as that is where its checksum is verified.
	for lines, ended := json.NewDecoder(file), false; !ended; {
		insert := entsql.Dialect(tx.dialect).Insert(table.Name).Columns(names...)
		rows := 0
		for start := lines.InputOffset(); rows < chunkSize && lines.InputOffset()-start < maxInsertBytes; rows++ {
			row, err := table.readRow(lines)
			ended = errors.Is(err, io.EOF)
			if ended {
				break
			} else if err != nil {
				return fmt.Errorf("the backup is damaged: %w", err)
			}
			insert.Values(row...)
		}
		if rows > 0 {
			if err := tx.exec(ctx, insert); err != nil {
				return err
			}
		}
	}
	return tx.continueSerials(ctx, table)
}

func (t backupTable) readRow(lines *json.Decoder) ([]any, error) {
	_, cells, err := t.blankRow()
	if err != nil {
		return nil, err
	}
	if err := lines.Decode(&cells); err != nil {
		return nil, err
	}
	if len(cells) != len(t.Columns) {
		return nil, fmt.Errorf("a row has %d values for %d columns", len(cells), len(t.Columns))
	}
	for i, cell := range cells {
		cells[i] = nil
		if held := reflect.Indirect(reflect.ValueOf(cell)); held.IsValid() && !held.IsNil() {
			cells[i] = held.Elem().Interface()
		}
		if at, ok := cells[i].(time.Time); ok {
			cells[i] = at.UTC() // SQLite compares times as text
		}
	}
	return cells, nil
}

// continueSerials makes Postgres number new rows after the restored ones, as SQLite does by itself.
func (tx *Tx) continueSerials(ctx context.Context, table backupTable) error {
	for _, column := range table.Columns {
		if column.Serial && tx.dialect == dialect.Postgres {
			statement := fmt.Sprintf(`SELECT setval(pg_get_serial_sequence('%[1]s', '%[2]s'), max("%[2]s")) FROM "%[1]s"`,
				table.Name, column.Name)
			if _, err := tx.SQL.ExecContext(ctx, statement); err != nil {
				return failed(err)
			}
		}
	}
	return nil
}
