// Package auth makes and checks bearer tokens. Only their hashes are stored.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/belay-run/belay/server/internal/store"
)

// prefix lets a secret scanner recognise a token.
const prefix = "belay_"

// ErrDenied means that a request has no token, or one that is not on record.
var ErrDenied = errors.New("this needs a valid token, sent as `Authorization: Bearer TOKEN`")

// NewToken returns a random token.
func NewToken() string { return prefix + rand.Text() }

// Admit records a token that may do anything.
func Admit(ctx context.Context, st *store.Store, name, token string) error {
	return st.Write(ctx, func(tx *store.Tx) error { return tx.AddAdminToken(ctx, name, hash(token)) })
}

// Check returns the name of the token in an Authorization header, or ErrDenied.
func Check(ctx context.Context, q store.Queries, header string) (name string, err error) {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", ErrDenied
	}
	name, err = q.TokenName(ctx, hash(strings.TrimSpace(token)))
	if err == nil && name == "" {
		return "", ErrDenied
	}
	return name, err
}

// A token is random and long, so a fast hash is as good as a slow one.
func hash(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}
