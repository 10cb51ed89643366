package auth

import (
	"context"

	"github.com/belay-run/belay/server/internal/record"
)

type tokenKey struct{}

// WithToken returns the context of a request that was made with the token.
func WithToken(ctx context.Context, token *record.Token) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

// TokenOf returns the request's token. For Belay's own work it has no name and no role.
func TokenOf(ctx context.Context) *record.Token {
	if token, ok := ctx.Value(tokenKey{}).(*record.Token); ok {
		return token
	}
	return &record.Token{}
}

// Caller returns the name of the request's token.
func Caller(ctx context.Context) string { return TokenOf(ctx).Name }

// Holder returns whose personal logins the request may use. It is empty for Belay's own work.
func Holder(ctx context.Context) string { return TokenOf(ctx).Holder() }
