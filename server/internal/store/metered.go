package store

import (
	"context"
	"database/sql"
	"errors"

	entgo "entgo.io/ent"
	entsql "entgo.io/ent/dialect/sql"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/server/internal/platform/memory"
)

// freeBytes is the part of each result that is not charged to the memory budget,
// so that work which polls does not take more and more.
const freeBytes = 64 << 10

// meteredDriver makes a large result wait for room in the memory budget before it is decoded. A
// small request can cause a large result, by naming a large stack or bundle. Transactions do not
// use this driver, since they must not wait while they hold locks.
type meteredDriver struct{ *entsql.Driver }

func (d meteredDriver) Query(ctx context.Context, query string, arguments, result any) error {
	if err := d.Driver.Query(ctx, query, arguments, result); err != nil {
		return err
	}
	rows, ok := result.(*entsql.Rows)
	if !ok || memory.ClaimOf(ctx) == nil {
		return nil
	}
	perByte := int64(memory.PerStoredByte)
	if about := entgo.QueryFromContext(ctx); about != nil && about.Type == ent.TypeBundle {
		perByte = memory.PerTemplateByte // a bundle is read in order to be compiled
	}
	rows.ColumnScanner = &meteredRows{ColumnScanner: rows.ColumnScanner, ctx: ctx, perByte: perByte}
	return nil
}

// meteredRows charges the memory budget for rows as they arrive, and after the last row for the room to decode them.
type meteredRows struct {
	entsql.ColumnScanner
	ctx     context.Context
	perByte int64
	tally   tally
	err     error
}

func (r *meteredRows) Scan(cells ...any) error {
	if err := r.ColumnScanner.Scan(cells...); err != nil {
		return err
	}
	return memory.ClaimOf(r.ctx).Take(r.tally.add(cells))
}

func (r *meteredRows) Next() bool {
	if r.ColumnScanner.Next() {
		return true
	}
	// The connection is back in its pool by now, so this wait holds up no other query.
	if r.tally.chargeable() > 0 {
		r.err = memory.ClaimOf(r.ctx).Reserve(r.ctx, r.tally.chargeable()*r.perByte)
	}
	return false
}

func (r *meteredRows) Err() error { return errors.Join(r.ColumnScanner.Err(), r.err) }

// tally is the size of a result so far.
type tally struct{ bytes int64 }

func (t *tally) chargeable() int64 { return max(t.bytes-freeBytes, 0) }

// add counts a row, and returns how many of its bytes are to be charged.
func (t *tally) add(cells []any) int64 {
	before := t.chargeable()
	for _, cell := range cells {
		switch cell := cell.(type) {
		case *[]byte:
			t.bytes += int64(len(*cell))
		case *sql.RawBytes:
			t.bytes += int64(len(*cell))
		case *sql.NullString:
			t.bytes += int64(len(cell.String))
		}
	}
	return t.chargeable() - before
}
