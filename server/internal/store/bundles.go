package store

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/ent/bundle"
	"github.com/belay-run/belay/server/internal/record"
)

// BundleID returns the ID that a bundle is stored under. Equal bundles share it.
func (q Queries) BundleID(b *record.Bundle) string {
	parts := [][]byte{[]byte(b.Entry), []byte(strings.Join(b.MappedURLs, "\n")), []byte(strings.Join(b.Environments, "\n"))}
	for _, name := range slices.Sorted(maps.Keys(b.Files)) {
		parts = append(parts, []byte(name), b.Files[name])
	}
	return q.Digest(parts...)
}

// Bundle returns a stored bundle.
func (q Queries) Bundle(ctx context.Context, id string) (*record.Bundle, error) {
	row, err := q.client.Bundle.Get(ctx, id)
	if err != nil {
		return nil, missing(err, "bundle", id)
	}
	b := new(record.Bundle)
	return b, q.unseal(row.Sealed, b)
}

// PutBundle stores a bundle under its BundleID, unless it is there already.
func (tx *Tx) PutBundle(ctx context.Context, id string, b *record.Bundle) error {
	if stored, err := tx.client.Bundle.Query().Where(bundle.ID(id)).Exist(ctx); err != nil || stored {
		return failed(err)
	}
	// Another project may be storing the same bundle at this moment.
	return failed(tx.client.Bundle.Create().SetID(id).SetSealed(tx.seal(b)).OnConflictColumns(bundle.FieldID).Ignore().Exec(ctx))
}
