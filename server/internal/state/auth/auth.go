// Package auth makes and checks bearer tokens. Only their hashes are stored.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// prefix lets a secret scanner recognise a token.
const prefix = "belay_"

// FolderToken is the name of the token that a server keeps in its data folder.
const FolderToken = "admin.token"

// ErrDenied means that a request has no token, or one that is unknown, expired or revoked.
var ErrDenied = errors.New("this needs a valid token, sent as `Authorization: Bearer TOKEN`")

// NewToken returns a random token.
func NewToken() string { return prefix + rand.Text() }

// RegisterAdmin records a token that may do anything, unless it has been revoked. It also lifts the token's suspension
// after a restore: whoever can read it can read the database's key, and someone must be able to reinstate the rest.
func RegisterAdmin(ctx context.Context, st *store.Store, name, secret string) error {
	token := &record.Token{ID: record.NewID(), Name: name, Role: record.Admin, CreatedAt: time.Now()}
	return st.Write(ctx, func(tx *store.Tx) error {
		known, err := tx.Token(ctx, hash(secret))
		if err != nil {
			return err
		}
		if known != nil && known.Suspended {
			return tx.ReinstateToken(ctx, known)
		}
		return tx.AddToken(ctx, token, hash(secret))
	})
}

// Check returns the token in an Authorization header, or ErrDenied or ErrSuspended.
func Check(ctx context.Context, q store.Queries, header string) (*record.Token, error) {
	scheme, secret, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, ErrDenied
	}
	token, err := q.Token(ctx, hash(strings.TrimSpace(secret)))
	if err == nil && (token == nil || !token.ExpiresAt.IsZero() && !time.Now().Before(token.ExpiresAt)) {
		return nil, ErrDenied
	}
	if err == nil && token.Suspended {
		return nil, ErrSuspended
	}
	return token, err
}

// Holds reports whether a token has a role, or a higher one.
func Holds(token *record.Token, role record.Access) bool {
	order := []record.Access{record.Viewer, record.Operator, record.Admin}
	return slices.Index(order, token.Role) >= slices.Index(order, role)
}

// Issue records the token of a new person, and its project if that is new. It returns the secret.
func Issue(ctx context.Context, st *store.Store, token *record.Token) (secret string, err error) {
	secret = NewToken()
	token.Person = token.ID
	return secret, st.Change(ctx, store.DefaultProject, func(tx *store.Tx) error { return add(ctx, tx, token, secret) })
}

// Renew records a token for the person who has its name in its project, or who had it
// last, and revokes the one that they had. It returns the secret.
//
// The caller sees that secret. So unless they are that person, it also removes
// the person's logins, and returns the names of their targets.
func Renew(ctx context.Context, st *store.Store, token *record.Token) (secret string, loggedOut []string, err error) {
	secret = NewToken()
	err = st.Change(ctx, store.DefaultProject, func(tx *store.Tx) error {
		former, err := tx.LatestToken(ctx, token.Project, token.Name)
		if err != nil {
			return err
		}
		if err := tx.RevokeToken(ctx, former.ID); err != nil {
			return err
		}
		if TokenOf(ctx).ID != former.ID {
			loggedOut, err = tx.DropLoginsOf(ctx, former.Project, former.Holder())
			if err != nil {
				return err
			}
		}
		token.Person = former.Person
		return add(ctx, tx, token, secret)
	})
	return secret, loggedOut, err
}

// add records a token whose name is free. It runs under the default project's lock. That one lock keeps a name unique
// across a project and the admins of all projects, so that a name in the audit trail is unambiguous.
func add(ctx context.Context, tx *store.Tx, token *record.Token, secret string) error {
	filter := store.TokenFilter{Name: token.Name}
	if token.Project != "" {
		filter.Projects = []string{token.Project, ""}
		if err := tx.AddProject(ctx, token.Project); err != nil {
			return err
		}
	}
	namesakes, err := tx.ListTokens(ctx, filter, store.Page{Limit: 1})
	if err != nil {
		return err
	}
	if len(namesakes) > 0 {
		return refusal.AlreadyExists.Errorf("token", token.Name,
			"the name %q is taken. Choose another, or if this is for the same person, renew their token.", token.Name).
			With(remedy.RenewToken.OnName(token.Name))
	}
	return tx.AddToken(ctx, token, hash(secret))
}

// Revoke ends the tokens of a name in some projects. Only the name admin.token can have several, one for each data folder.
func Revoke(ctx context.Context, st *store.Store, projects []string, name string) error {
	return st.Write(ctx, func(tx *store.Tx) error {
		tokens, err := tx.ListTokens(ctx, store.TokenFilter{Projects: projects, Name: name}, store.Page{Limit: 1000})
		if err == nil && len(tokens) == 0 {
			return refusal.Missing("token", name)
		}
		for _, token := range tokens {
			err = errors.Join(err, tx.RevokeToken(ctx, token.ID))
		}
		return err
	})
}

// A token is random and long, so a fast hash is as good as a slow one.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
