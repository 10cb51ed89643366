package store

import (
	"context"
	"time"

	"github.com/belay-run/belay/ent/token"
	"github.com/belay-run/belay/server/internal/record"
)

// TokenName returns the name of the token with this hash, or "" if there is none.
func (q Queries) TokenName(ctx context.Context, hash string) (string, error) {
	names, err := q.client.Token.Query().Where(token.Hash(hash)).Select(token.FieldName).Strings(ctx)
	if len(names) == 0 {
		return "", failed(err)
	}
	return names[0], nil
}

// AddAdminToken records a token for every project, unless it is on record.
func (tx *Tx) AddAdminToken(ctx context.Context, name, hash string) error {
	return failed(tx.client.Token.Create().SetID(record.NewID()).SetName(name).SetHash(hash).SetRole("admin").SetProject("").
		SetCreatedAt(time.Now().UTC()).OnConflictColumns(token.FieldHash).Ignore().Exec(ctx))
}
