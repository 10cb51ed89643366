package auth

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/store"
)

const codeLifetime = 15 * time.Minute

// ErrBadCode means that a sign-in code cannot be redeemed.
var ErrBadCode = remedy.Attach(errors.New("this sign-in link has been used, has expired or is incomplete. Get another"),
	remedy.SignIn.Remedy())

// NewCode returns a one-time code for the token in an Authorization header.
func NewCode(q store.Queries, header string, now time.Time) (code string, expires time.Time) {
	_, token, _ := strings.Cut(header, " ")
	signIn := store.SignIn{Token: strings.TrimSpace(token), Expires: now.Add(codeLifetime)}
	return base64.RawURLEncoding.EncodeToString(q.SealSignIn(signIn)), signIn.Expires
}

// Redeem returns a code's token the first time, and otherwise ErrBadCode.
func Redeem(ctx context.Context, st *store.Store, code string, now time.Time) (token string, err error) {
	sealed, err := base64.RawURLEncoding.DecodeString(code)
	signIn, ok := st.OpenSignIn(sealed)
	if err != nil || !ok || now.After(signIn.Expires) {
		return "", ErrBadCode
	}
	switch first, err := st.SpendSignIn(ctx, sealed); {
	case err != nil:
		return "", err
	case !first:
		return "", ErrBadCode
	}
	return signIn.Token, nil
}
