package auth

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// ErrSuspended means that a token was restored from a backup, and has not been reinstated.
var ErrSuspended = remedy.Attach(errors.New("this token is suspended: the server was restored from a backup, "+
	"and it may have been revoked since. An admin can reinstate it"),
	remedy.ReinstateToken.Remedy())

// Reinstate ends the suspension of the tokens with some names, and returns those that were suspended. With no
// projects it looks in every one. With no names it takes all but the admin.token of data folders: such a token
// is still suspended only if no server has it, so it may have been replaced.
func Reinstate(ctx context.Context, st *store.Store, projects, names []string) (reinstated []*record.Token, err error) {
	err = st.Write(ctx, func(tx *store.Tx) error {
		tokens, err := tx.ListTokens(ctx, store.TokenFilter{Projects: projects}, store.Page{Limit: math.MaxInt32})
		if err != nil {
			return err
		}
		for _, name := range names {
			if !slices.ContainsFunc(tokens, func(token *record.Token) bool { return token.Name == name }) {
				return refusal.Missing("token", name)
			}
		}
		reinstated = slices.DeleteFunc(tokens, func(token *record.Token) bool {
			wanted := slices.Contains(names, token.Name) || len(names) == 0 && token.Name != FolderToken
			return !wanted || !token.Suspended
		})
		for _, token := range reinstated {
			if err := tx.ReinstateToken(ctx, token); err != nil {
				return err
			}
		}
		return nil
	})
	return reinstated, err
}
