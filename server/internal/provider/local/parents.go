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

// parent records a directory that was made only because a path needed it. It
// is shared by all that is put in it, and goes with the last of them.
type parent struct {
	Birthmark birthmark `json:"birthmark"`
	StackID   string    `json:"stackId"`
}

func parentRecord(name string) string {
	return path.Join(bookkeeping, fmt.Sprintf("parent-%x", sha256.Sum256([]byte(name))))
}

var errSymlink = errors.New("the path leads through a symbolic link")

// lstatDirect is Lstat for a path with no symbolic link on the way. [os.Root]
// stops links that leave the root; one that stays inside could still lead into
// the bookkeeping, or give one file two names.
func lstatDirect(l ledger, name string) (fs.FileInfo, error) {
	for _, above := range ancestors(name) {
		info, err := l.root.Lstat(above)
		if err != nil {
			return nil, err
		}
		if info.Mode()&fs.ModeSymlink != 0 {
			return nil, errSymlink
		}
	}
	info, err := l.root.Lstat(name)
	if errors.Is(err, syscall.ENAMETOOLONG) {
		return nil, fs.ErrNotExist
	}
	return info, err
}

func makeParents(l ledger, at value.Value, stackID string) error {
	for _, name := range ancestors(at.Text()) {
		info, err := l.root.Lstat(name)
		switch {
		case isAbsent(err):
			err = makeParent(l, name, stackID)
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

func makeParent(l ledger, name, stackID string) error {
	staged, born, err := stageDirectory(l)
	if err != nil {
		return err
	}
	if err := l.storeJSON(parentRecord(name), parent{born, stackID}); err != nil {
		return err
	}
	if err := renameNew(l, staged, name); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return l.sync(path.Dir(name))
}

// loadParent returns a directory's record, and whether it is still that parent.
func loadParent(l ledger, name string) (record parent, current bool, err error) {
	if err = l.loadJSON(parentRecord(name), &record); err == nil {
		if _, err = lstatDirect(l, name); err == nil {
			current, err = record.Birthmark.isOn(l, name)
		}
	}
	if isAbsent(err) || errors.Is(err, errSymlink) {
		err = nil
	}
	return record, current, err
}

// pruneParents removes the empty parents above a path.
func pruneParents(l ledger, below string) error {
	for _, name := range slices.Backward(ancestors(below)) {
		_, current, err := loadParent(l, name)
		if current {
			err = l.remove(name)
		}
		if isNotEmpty(err) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := l.remove(parentRecord(name)); err != nil {
			return err
		}
	}
	return nil
}

func isNotEmpty(err error) bool { return isAny(err, syscall.ENOTEMPTY, syscall.EEXIST) }
