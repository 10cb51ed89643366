package local

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// bookkeeping is the folder under the root that templates cannot name.
const bookkeeping = ".belay"

// draftPrefix starts the name of a file that has not been put in place yet.
const draftPrefix = "draft-"

// ledger is one object's folder in the bookkeeping.
type ledger struct {
	root  *os.Root
	token string
}

func openLedger(rootPath, token string) (ledger, error) {
	root, err := os.OpenRoot(rootPath)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(rootPath, 0o755); err == nil {
			root, err = os.OpenRoot(rootPath)
		}
	}
	return ledger{root, token}, err
}

func (l ledger) folder() string          { return path.Join(bookkeeping, "object-"+l.token) }
func (l ledger) path(name string) string { return path.Join(l.folder(), name) }

// draft returns a path in the ledger that nothing else uses.
func (l ledger) draft() string { return l.path(draftPrefix + rand.Text()) }

// begin makes the folder, if it is not there.
func (l ledger) begin() error {
	for _, folder := range []string{bookkeeping, l.folder()} {
		err := l.root.Mkdir(folder, 0o700)
		if err == nil {
			err = l.sync(path.Dir(folder))
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// erase removes the folder. The rename comes first so that neither a crash nor
// another process ever sees half a ledger.
func (l ledger) erase() error {
	erased := path.Join(bookkeeping, "erased-"+l.token)
	if err := l.root.RemoveAll(erased); err != nil {
		return err
	}
	if err := l.root.Rename(l.folder(), erased); err != nil && !isAbsent(err) {
		return err
	}
	return l.root.RemoveAll(erased)
}

// list returns the paths of the ledger's files whose names have the prefix.
func (l ledger) list(prefix string) ([]string, error) {
	names, err := l.namesIn(l.folder())
	if isAbsent(err) {
		return nil, nil
	}
	var paths []string
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			paths = append(paths, l.path(name))
		}
	}
	return paths, err
}

// namesIn returns what a directory holds, in order.
func (l ledger) namesIn(directory string) ([]string, error) {
	opened, err := l.root.Open(directory)
	if err != nil {
		return nil, err
	}
	names, err := opened.Readdirnames(0)
	slices.Sort(names)
	return names, errors.Join(err, opened.Close())
}

// writeNew makes a file with exactly this mode, whatever the umask.
func (l ledger) writeNew(name string, data []byte, mode fs.FileMode) error {
	opened, err := l.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = opened.Write(data)
	return errors.Join(err, opened.Chmod(mode), opened.Sync(), opened.Close())
}

// store replaces a file of the bookkeeping, atomically and durably.
func (l ledger) store(name string, data []byte) error {
	draft := l.draft()
	if err := l.writeNew(draft, data, 0o600); err != nil {
		return err
	}
	if err := l.root.Rename(draft, name); err != nil {
		return err
	}
	return l.sync(path.Dir(name))
}

func (l ledger) storeJSON(name string, content any) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return l.store(name, data)
}

func (l ledger) loadJSON(name string, into any) error {
	data, err := l.root.ReadFile(name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", name, err)
	}
	return nil
}

// remove deletes a file or an empty directory, if it is there.
func (l ledger) remove(name string) error {
	if err := l.root.Remove(name); !isAbsent(err) {
		return err
	}
	return nil
}

// sync makes a directory's entries durable.
func (l ledger) sync(directory string) error {
	opened, err := l.root.Open(directory)
	if err != nil {
		return err
	}
	return errors.Join(opened.Sync(), opened.Close())
}
