package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/belay-run/belay/server/internal/store"
	"github.com/belay-run/belay/server/internal/store/secret"
)

// Restore fills the configured database, which must be new, from a backup. It
// returns the moment that the backup holds.
func Restore(ctx context.Context, config Config, file string) (time.Time, error) {
	archive, err := store.OpenArchive(file)
	if err != nil {
		return time.Time{}, err
	}
	defer func() { _ = archive.Close() }()
	data := folder(config.Data)
	if _, err := os.Stat(data.path(keyFile)); config.Key == "" && errors.Is(err, fs.ErrNotExist) {
		return time.Time{}, fmt.Errorf("a backup needs the key of the server that made it. "+
			"Copy its %s to %s, or set BELAY_SECRET_KEY to its text", keyFile, data)
	}
	keys, origin, err := keysOf(config)
	if err != nil {
		return time.Time{}, err
	}
	if config.DatabaseURL == "" {
		err = restoreSQLite(ctx, data, archive, keys)
	} else {
		err = archive.RestorePostgres(ctx, config.DatabaseURL, keys...)
	}
	switch {
	case errors.Is(err, secret.ErrWrongKey):
		err = fmt.Errorf("the key in %s is not the one that the backup was encrypted with, so nothing was restored", origin)
	case errors.Is(err, store.ErrNotEmpty):
		err = fmt.Errorf("%w, so it was left untouched. Move %s* out of the data folder, or give --database-url a new database",
			store.ErrNotEmpty, databaseFile)
	}
	return archive.Time(), err
}

func restoreSQLite(ctx context.Context, data folder, archive *store.Archive, keys []*secret.Key) error {
	if err := data.create(); err != nil {
		return err
	}
	ctx, unlock, err := data.lock(ctx)
	if err != nil {
		return err
	}
	return errors.Join(archive.RestoreSQLite(ctx, data.path(databaseFile), keys...), unlock())
}
