package daemon

import (
	"context"
	"os"

	"github.com/belay-run/belay/server/internal/state/auth"
	"github.com/belay-run/belay/server/internal/store"
)

// registerToken gives the folder an admin.token. It replaces one that a restore has left in doubt:
// whoever can read the folder gets the new one, and a copy of the old one gets nothing.
func (f folder) registerToken(ctx context.Context, st *store.Store) error {
	fresh := auth.NewToken()
	kept, err := f.readOrCreate(tokenFile, func() string { return fresh })
	if err != nil {
		return err
	}
	if kept == fresh {
		return auth.RegisterAdmin(ctx, st, fresh)
	}
	doubtful, err := auth.MayHaveBeenRevoked(ctx, st.Queries, kept)
	if err != nil {
		return err
	}
	if !doubtful {
		return auth.RegisterAdmin(ctx, st, kept)
	}
	// The file comes first. After a crash here, the next start finds a token that is not on record, and replaces that.
	if err := f.writeAtomically(tokenFile, fresh, os.Rename); err != nil {
		return err
	}
	st.Log.InfoContext(ctx, "the data folder has a new token, since the database cannot vouch for its old one", "token", f.path(tokenFile))
	return auth.ReplaceAdmin(ctx, st, fresh, kept)
}
