package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/belay-run/belay/server/internal/platform/filesystem"
)

// The contents of a data folder.
const (
	databaseFile = "belay.db"
	keyFile      = "secret.key"
	tokenFile    = "admin.token"
	idFile       = "folder.id"
	urlFile      = "server.url"
	lockFile     = "server.lock"
	occupantFile = "server.host"
	localDir     = "local"
	replicasDir  = "replicas"
)

// folder is a data folder.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) create() error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return fmt.Errorf("making the data folder: %w", err)
	}
	return nil
}

// lock keeps a second server off a folder's SQLite database. The system releases the lock
// when the process ends, however that happens. The context that lock returns ends if the
// folder is lost to another machine, and unlock then says so.
func (f folder) lock(ctx context.Context) (locked context.Context, unlock func() error, err error) {
	lock := flock.New(f.path(lockFile))
	free, err := lock.TryLock()
	if err != nil {
		return nil, nil, fmt.Errorf("locking the data folder: %w. Choose one on a local disk with --data, or use --database-url", err)
	}
	if !free {
		return nil, nil, f.inUse("another server")
	}
	if filesystem.IsLocal(string(f)) {
		return ctx, lock.Unlock, nil
	}
	host, _ := os.Hostname()
	locked, leave, err := f.occupy(ctx, host)
	if err != nil {
		return nil, nil, errors.Join(err, lock.Unlock())
	}
	return locked, func() error { return errors.Join(leave(), lock.Unlock()) }, nil
}

func (f folder) inUse(by string) error {
	return fmt.Errorf("%s is already using the data folder %s. Stop it, or choose another folder with --data. "+
		"To run several, use --database-url", by, f)
}

// readOrCreate returns a file's text, after making the file if there is none. Of
// several servers that start together, all get the same text.
func (f folder) readOrCreate(name string, generate func() string) (string, error) {
	content, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		if err := f.writeAtomically(name, generate(), os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
		content, err = os.ReadFile(f.path(name))
	}
	text := strings.TrimSpace(string(content))
	if err == nil && text == "" {
		return "", fmt.Errorf("%s is empty. Restore it, or remove it to have a new one made", f.path(name))
	}
	return text, err
}

// writeAtomically makes a file appear whole and durable, readable by its owner alone. With os.Link
// for publish it fails if the file exists, and with os.Rename it replaces it.
func (f folder) writeAtomically(name, text string, publish func(from, to string) error) error {
	draft, err := os.CreateTemp(string(f), "."+name+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	_, err = draft.WriteString(text + "\n")
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := publish(draft.Name(), f.path(name)); err != nil {
		return err
	}
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
