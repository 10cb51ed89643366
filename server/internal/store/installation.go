package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/google/uuid"

	"github.com/belay-run/belay/ent"
	"github.com/belay-run/belay/server/internal/store/secret"
)

// loadInstallation reads the installation's ID and data key, after making them in a new database.
//
// The data key encrypts the rows, and is itself stored encrypted with the first of keys. If only a later key opens it,
// it is encrypted again with the first. That is a rotation, and it leaves rows and signed URLs as they are.
func (s *Store) loadInstallation(ctx context.Context, tx *Tx, keys []*secret.Key) error {
	row, err := tx.client.Installation.Query().Only(ctx)
	if ent.IsNotFound(err) {
		if err := tx.AddProject(ctx, DefaultProject); err != nil {
			return err
		}
		row, err = tx.client.Installation.Create().SetID(uuid.NewString()).SetDataKey(keys[0].Seal([]byte(secret.Generate()))).Save(ctx)
	}
	if err != nil {
		return failed(err)
	}
	for i, key := range keys {
		text, err := key.Open(row.DataKey)
		if err != nil {
			continue
		}
		s.installation = row.ID
		s.key, err = secret.Parse(string(text))
		if err != nil || i == 0 {
			return err
		}
		return failed(row.Update().SetDataKey(keys[0].Seal(text)).Exec(ctx))
	}
	return secret.ErrWrongKey
}

type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, arguments ...any) *sql.Row
}

// checkKeys fails unless one of the keys opens the database. It works on any version of the schema.
func checkKeys(ctx context.Context, db rowQuerier, keys []*secret.Key) error {
	var dataKey []byte
	if err := db.QueryRowContext(ctx, "SELECT data_key FROM installations").Scan(&dataKey); err != nil {
		return failed(err)
	}
	if !slices.ContainsFunc(keys, func(key *secret.Key) bool { _, err := key.Open(dataKey); return err == nil }) {
		return secret.ErrWrongKey
	}
	return nil
}
