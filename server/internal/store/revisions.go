package store

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/ent/bundle"
	"github.com/belay-run/belay/ent/revision"
	"github.com/belay-run/belay/server/internal/record"
)

// Revision returns one of a stack's revisions.
func (q Queries) Revision(ctx context.Context, stackID string, number int) (*record.Revision, error) {
	row, err := q.client.Revision.Query().Where(revision.StackID(stackID), revision.Number(number)).Only(ctx)
	if err != nil {
		return nil, missing(err, "revision", strconv.Itoa(number))
	}
	return q.decodeRevision(row)
}

// ListRevisions lists by number, newest first.
func (q Queries) ListRevisions(ctx context.Context, stackID string, page Page) ([]*record.Revision, error) {
	query := q.client.Revision.Query().Where(revision.StackID(stackID))
	if page.After.Number > 0 {
		query.Where(revision.NumberLT(int(page.After.Number)))
	}
	rows, err := query.Order(ent.Desc(revision.FieldNumber)).Limit(page.Limit).All(ctx)
	return decodeAll(rows, err, q.decodeRevision)
}

// PutRevision stores a revision.
func (tx *Tx) PutRevision(ctx context.Context, r *record.Revision) error {
	return failed(tx.client.Revision.Create().SetStackID(r.StackID).SetNumber(r.Number).SetSealed(tx.seal(r)).
		OnConflictColumns(revision.FieldStackID, revision.FieldNumber).UpdateSealed().Exec(ctx))
}

func (q Queries) decodeRevision(row *ent.Revision) (*record.Revision, error) {
	r := new(record.Revision)
	return r, q.unseal(row.Sealed, r)
}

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
