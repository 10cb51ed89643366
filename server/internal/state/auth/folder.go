package auth

import (
	"context"
	"time"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// FolderToken is the name of the token that a server keeps in its data folder.
const FolderToken = "admin.token"

// RegisterAdmin records a data folder's token, which may do anything. One that is on record, even as revoked, stays as it is.
func RegisterAdmin(ctx context.Context, st *store.Store, secret string) error {
	return st.Write(ctx, func(tx *store.Tx) error { return tx.AddToken(ctx, newFolderToken(), hash(secret)) })
}

// ReplaceAdmin is [RegisterAdmin], and also revokes the folder's former token.
func ReplaceAdmin(ctx context.Context, st *store.Store, secret, formerSecret string) error {
	return st.Write(ctx, func(tx *store.Tx) error {
		former, err := tx.Token(ctx, hash(formerSecret))
		if err != nil {
			return err
		}
		if former != nil {
			if err := tx.RevokeToken(ctx, former.ID); err != nil {
				return err
			}
		}
		return tx.AddToken(ctx, newFolderToken(), hash(secret))
	})
}

func newFolderToken() *record.Token {
	return &record.Token{ID: record.NewID(), Name: FolderToken, Role: record.Admin, CreatedAt: time.Now()}
}

// MayHaveBeenRevoked reports whether a restore could have lost the revocation of a data folder's
// token. The restore suspended the token if it is older than the backup. If it is younger, the
// database has never heard of it, though a server has started on that database before.
func MayHaveBeenRevoked(ctx context.Context, q store.Queries, secret string) (bool, error) {
	token, err := q.Token(ctx, hash(secret))
	if err != nil || token != nil {
		return token != nil && token.Suspended, err
	}
	revoked, err := q.HasToken(ctx, hash(secret))
	if err != nil || revoked {
		return false, err
	}
	_, err = q.LatestToken(ctx, "", FolderToken)
	if refusal.NotFound.Is(err) {
		return false, nil
	}
	return err == nil, err
}

// isFolderToken tells a data folder's token from a person's that was given its name.
func isFolderToken(token *record.Token) bool { return token.Name == FolderToken && token.Person == "" }
