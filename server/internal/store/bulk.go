package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"entgo.io/ent/dialect"

	"github.com/belay-run/belay/server/internal/platform/memory"
)

// A large operation writes a few rows for each of its resources. Building a
// statement for them with ent costs more than the database does, so these are
// written out once.

// bulk is one statement to run for many rows.
type bulk struct {
	// sqlite takes one row, and is prepared once. postgres takes a column at a
	// time, which needs one round trip.
	sqlite, postgres string
}

// insertion returns the bulk that adds rows to a table. Each column is "name type",
// with Postgres's name for the type.
func insertion(table, onConflict string, columns ...string) bulk {
	var names, marks, arrays []string
	for i, column := range columns {
		name, kind, _ := strings.Cut(column, " ")
		names = append(names, name)
		marks = append(marks, "?")
		arrays = append(arrays, fmt.Sprintf("$%d::%s[]", i+1, kind))
	}
	head := fmt.Sprintf("INSERT INTO %s (%s)", table, strings.Join(names, ", "))
	return bulk{
		sqlite:   fmt.Sprintf("%s VALUES (%s) %s", head, strings.Join(marks, ", "), onConflict),
		postgres: fmt.Sprintf("%s SELECT * FROM unnest(%s) %s", head, strings.Join(arrays, ", "), onConflict),
	}
}

// run applies the statement to so many rows, in order.
func (b bulk) run(ctx context.Context, tx *Tx, rows int, row func(int) []any) error {
	switch {
	case rows == 0:
		return nil
	case tx.dialect == dialect.Postgres:
		return failed(b.runByColumn(ctx, tx.SQL, rows, row))
	default:
		return failed(b.runByRow(ctx, tx.SQL, rows, row))
	}
}

func (b bulk) runByRow(ctx context.Context, tx *sql.Tx, rows int, row func(int) []any) error {
	statement, err := tx.PrepareContext(ctx, b.sqlite)
	if err != nil {
		return err
	}
	defer statement.Close()
	// Without this, database/sql starts a goroutine for each row to watch ctx. The transaction itself still ends with ctx.
	ctx = context.WithoutCancel(ctx)
	for i := 0; i < rows && err == nil; i++ {
		_, err = statement.ExecContext(ctx, row(i)...)
	}
	return err
}

func (b bulk) runByColumn(ctx context.Context, tx *sql.Tx, rows int, row func(int) []any) error {
	for first := 0; first < rows; first += chunkSize {
		var columns []any
		for i := first; i < min(rows, first+chunkSize); i++ {
			for c, cell := range row(i) {
				if c == len(columns) {
					columns = append(columns, nil)
				}
				columns[c] = appendCell(columns[c], cell)
			}
		}
		if _, err := tx.ExecContext(ctx, b.postgres, columns...); err != nil {
			return err
		}
	}
	return nil
}

// appendCell grows a slice of the cell's own type, which the driver sends as an array.
func appendCell(column, cell any) any {
	switch cell := cell.(type) {
	case string:
		texts, _ := column.([]string)
		return append(texts, cell)
	case int64:
		numbers, _ := column.([]int64)
		return append(numbers, cell)
	default:
		blobs, _ := column.([][]byte)
		return append(blobs, cell.([]byte))
	}
}

// scan runs a query, and after reading each row into the cells, calls next.
func (q Queries) scan(ctx context.Context, query string, arguments, cells []any, next func() error) error {
	rows, err := q.sql.QueryContext(ctx, query, arguments...)
	if err != nil {
		return failed(err)
	}
	defer rows.Close()
	claim := memory.ClaimOf(ctx)
	var read tally
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return failed(err)
		}
		if err := claim.Take(read.add(cells) * memory.PerStoredByte); err != nil {
			return err
		}
		if err := next(); err != nil {
			return err
		}
	}
	return failed(rows.Err())
}
