package local

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// parent records a directory that was made only because a path needed it. All the objects
// in the directory share it, and it is removed with the last of them.
type parent struct {
	Fingerprint fingerprint `json:"birthmark"`
	StackID     string      `json:"stackId"`
}

func parentRecord(name string) string {
	return path.Join(bookkeeping, fmt.Sprintf("parent-%x", sha256.Sum256([]byte(name))))
}

var errSymlink = errors.New("the path leads through a symbolic link")

// lstatDirect is Lstat for a path with no symbolic link on the way. [os.Root]
// stops links that leave the root; one that stays inside could still lead into
// the bookkeeping, or give one file two names.
func lstatDirect(dir stateDir, name string) (fs.FileInfo, error) {
	for _, above := range ancestors(name) {
		info, err := dir.root.Lstat(above)
		if err != nil {
			return nil, err
		}
		if info.Mode()&fs.ModeSymlink != 0 {
			return nil, errSymlink
		}
	}
	info, err := dir.root.Lstat(name)
	if errors.Is(err, syscall.ENAMETOOLONG) {
		return nil, fs.ErrNotExist
	}
	return info, err
}

func makeParents(dir stateDir, at value.Value, stackID string) error {
	for _, name := range ancestors(at.Text()) {
		info, err := dir.root.Lstat(name)
		switch {
		case isAbsent(err):
			err = makeParent(dir, name, stackID)
		case err == nil && !info.IsDir():
			err = provider.Permanent.Errorf("%s cannot be created, because %s is a file or a symbolic link. "+
				"Choose a Path that leads only through directories", at, value.String(name).SensitiveIf(at.IsSensitive()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func makeParent(dir stateDir, name, stackID string) error {
	staged, born, err := stageDirectory(dir)
	if err != nil {
		return err
	}
	if err := dir.storeJSON(parentRecord(name), parent{born, stackID}); err != nil {
		return err
	}
	if err := renameNew(dir, staged, name); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return dir.sync(path.Dir(name))
}

// loadParent returns a directory's record, and whether the directory at that path is still the one recorded.
func loadParent(dir stateDir, name string) (record parent, current bool, err error) {
	if err = dir.loadJSON(parentRecord(name), &record); err == nil {
		if _, err = lstatDirect(dir, name); err == nil {
			current, err = record.Fingerprint.isOn(dir, name)
		}
	}
	if isAbsent(err) || errors.Is(err, errSymlink) {
		err = nil
	}
	return record, current, err
}

// pruneParents removes the empty parents above a path.
func pruneParents(dir stateDir, below string) error {
	for _, name := range slices.Backward(ancestors(below)) {
		_, current, err := loadParent(dir, name)
		if current {
			err = dir.remove(name)
		}
		if isNotEmpty(err) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := dir.remove(parentRecord(name)); err != nil {
			return err
		}
	}
	return nil
}

func isNotEmpty(err error) bool { return isAny(err, syscall.ENOTEMPTY, syscall.EEXIST) }
