package store

import (
	"context"
	"time"
)

// SignIn is what a sign-in code holds. The code is not stored; only its use is.
type SignIn struct {
	// Token has a JSON name that no other sealed document uses, so no such document can pass for a code.
	Token   string    `json:"signInToken"`
	Expires time.Time `json:"expires"`
}

// SealSignIn encrypts a sign-in, so that any replica can open it and nobody else.
func (q Queries) SealSignIn(signIn SignIn) []byte { return q.seal(signIn) }

// OpenSignIn reports false for anything that SealSignIn did not return.
func (q Queries) OpenSignIn(sealed []byte) (signIn SignIn, ok bool) {
	err := q.unseal(sealed, &signIn)
	return signIn, err == nil && signIn.Token != ""
}

// SpendSignIn records the use of a sealed sign-in, and reports whether it is the first.
func (s *Store) SpendSignIn(ctx context.Context, sealed []byte) (first bool, err error) {
	digest := s.Digest([]byte("sign-in"), sealed)
	_, err = s.Once(ctx, Request{Project: DefaultProject, ID: digest, Digest: digest}, func(*Tx) (string, error) {
		first = true
		return "", nil
	})
	return first && err == nil, err
}
