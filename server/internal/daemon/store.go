package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/store/secret"
)

func openStore(ctx context.Context, config Config) (st *store.Store, err error) {
	keys, origin, err := keysOf(config)
	if err != nil {
		return nil, err
	}
	if config.DatabaseURL == "" {
		st, err = store.OpenSQLite(ctx, folder(config.Data).path(databaseFile), keys...)
	} else {
		st, err = store.OpenPostgres(ctx, config.DatabaseURL, keys...)
	}
	switch {
	case errors.Is(err, secret.ErrWrongKey):
		return nil, fmt.Errorf("the key in %s is not the one that the database was encrypted with. "+
			"Every server of a database needs the %s of the first: copy that file here, or set BELAY_SECRET_KEY to its text",
			origin, keyFile)
	case err != nil:
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	st.Log = config.Log
	return st, nil
}

// keysOf returns the key, then any previous one, and where the first came from.
func keysOf(config Config) (keys []*secret.Key, origin string, err error) {
	data := folder(config.Data)
	text, origin := config.Key, "BELAY_SECRET_KEY"
	if text == "" {
		origin = data.path(keyFile)
		text, err = data.readOrCreate(keyFile, secret.Generate)
		if err != nil {
			return nil, "", err
		}
	}
	key, err := secret.Parse(text)
	if err != nil {
		return nil, "", fmt.Errorf("%s: %w", origin, err)
	}
	keys = []*secret.Key{key}
	if config.PreviousKey != "" {
		previous, err := secret.Parse(config.PreviousKey)
		if err != nil {
			return nil, "", fmt.Errorf("BELAY_PREVIOUS_SECRET_KEY: %w", err)
		}
		// A stale key file would be taken for the key of later starts and backups, and the real key would be lost.
		held, err := os.ReadFile(data.path(keyFile))
		if err == nil && !strings.EqualFold(strings.TrimSpace(string(held)), strings.TrimSpace(text)) {
			return nil, "", fmt.Errorf("%s does not hold the new key. Put that in it, or move it away, before you rotate",
				data.path(keyFile))
		}
		keys = append(keys, previous)
	}
	return keys, origin, nil
}
