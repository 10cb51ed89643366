package store

import (
	"context"
	"time"

	"github.com/belay-run/belay/ent/token"
	"github.com/belay-run/belay/server/internal/record"
)

// HasToken reports whether a token with this hash is on record.
func (q Queries) HasToken(ctx context.Context, hash string) (bool, error) {
	found, err := q.client.Token.Query().Where(token.Hash(hash)).Exist(ctx)
	return found, failed(err)
}

// AddAdminToken records a token for every project, unless it is on record.
func (tx *Tx) AddAdminToken(ctx context.Context, name, hash string) error {
	return failed(tx.client.Token.Create().SetID(record.NewID()).SetName(name).SetHash(hash).SetRole("admin").SetProject("").
		SetCreatedAt(time.Now().UTC()).OnConflictColumns(token.FieldHash).Ignore().Exec(ctx))
}
