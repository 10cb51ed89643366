package auth

import "context"

type callerKey struct{}

// WithCaller returns the context of a request that was made with the named token.
func WithCaller(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, callerKey{}, name)
}

// Caller returns the name of the request's token, or "" for Belay's own work.
func Caller(ctx context.Context) string {
	name, _ := ctx.Value(callerKey{}).(string)
	return name
}
