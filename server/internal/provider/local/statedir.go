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

// stateDir is one object's folder in the bookkeeping. Its methods take paths relative to the target's root.
type stateDir struct {
	root  *os.Root
	token string
}

func openStateDir(rootPath, token string) (stateDir, error) {
	root, err := os.OpenRoot(rootPath)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(rootPath, 0o755); err == nil {
			root, err = os.OpenRoot(rootPath)
		}
	}
	return stateDir{root, token}, err
}

func (dir stateDir) folder() string          { return path.Join(bookkeeping, "object-"+dir.token) }
func (dir stateDir) path(name string) string { return path.Join(dir.folder(), name) }

// draft returns a path in the state directory that nothing else uses.
func (dir stateDir) draft() string { return dir.path(draftPrefix + rand.Text()) }

// begin makes the folder, if it is not there.
func (dir stateDir) begin() error {
	for _, folder := range []string{bookkeeping, dir.folder()} {
		err := dir.root.Mkdir(folder, 0o700)
		if err == nil {
			err = dir.sync(path.Dir(folder))
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// erase removes the folder. The rename comes first so that neither a crash
// nor another process ever sees a half-removed folder.
func (dir stateDir) erase() error {
	erased := path.Join(bookkeeping, "erased-"+dir.token)
	if err := dir.root.RemoveAll(erased); err != nil {
		return err
	}
	if err := dir.root.Rename(dir.folder(), erased); err != nil && !isAbsent(err) {
		return err
	}
	return dir.root.RemoveAll(erased)
}

// list returns the paths of the folder's files whose names have the prefix.
func (dir stateDir) list(prefix string) ([]string, error) {
	names, err := dir.namesIn(dir.folder())
	if isAbsent(err) {
		return nil, nil
	}
	var paths []string
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			paths = append(paths, dir.path(name))
		}
	}
	return paths, err
}

// namesIn returns what a directory holds, in order.
func (dir stateDir) namesIn(directory string) ([]string, error) {
	opened, err := dir.root.Open(directory)
	if err != nil {
		return nil, err
	}
	names, err := opened.Readdirnames(0)
	slices.Sort(names)
	return names, errors.Join(err, opened.Close())
}

// writeNew makes a file with exactly this mode, whatever the umask.
func (dir stateDir) writeNew(name string, data []byte, mode fs.FileMode) error {
	opened, err := dir.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = opened.Write(data)
	return errors.Join(err, opened.Chmod(mode), opened.Sync(), opened.Close())
}

// store replaces a file of the bookkeeping, atomically and durably.
func (dir stateDir) store(name string, data []byte) error {
	draft := dir.draft()
	if err := dir.writeNew(draft, data, 0o600); err != nil {
		return err
	}
	if err := dir.root.Rename(draft, name); err != nil {
		return err
	}
	return dir.sync(path.Dir(name))
}

func (dir stateDir) storeJSON(name string, content any) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return dir.store(name, data)
}

func (dir stateDir) loadJSON(name string, into any) error {
	data, err := dir.root.ReadFile(name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%s is damaged: %w", name, err)
	}
	return nil
}

// remove deletes a file or an empty directory, if it is there.
func (dir stateDir) remove(name string) error {
	if err := dir.root.Remove(name); !isAbsent(err) {
		return err
	}
	return nil
}

// sync makes a directory's entries durable.
func (dir stateDir) sync(directory string) error {
	opened, err := dir.root.Open(directory)
	if err != nil {
		return err
	}
	return errors.Join(opened.Sync(), opened.Close())
}
