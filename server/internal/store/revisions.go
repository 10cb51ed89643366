package store

import (
	"context"
	"strconv"

	"github.com/belay-run/belay/ent"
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
