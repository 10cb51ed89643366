package local

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"
)

// clockTick is the coarsest step of the clock that stamps new files.
const clockTick = 10 * time.Millisecond

// birthmark tells a directory from any other that has had its path. The inode
// number alone would not: a deleted directory's is often the next one used.
type birthmark struct {
	Inode uint64 `json:"inode"`
	Born  int64  `json:"born"` // in nanoseconds; 0 if the file system keeps no birth times
}

func (b birthmark) isOn(l ledger, name string) (bool, error) {
	found, err := readBirthmark(l, name)
	return err == nil && found == b, err
}

func readBirthmark(l ledger, name string) (born birthmark, err error) {
	err = within(l, name, func(directory int, base string) error {
		born, err = birthmarkAt(directory, base)
		return os.NewSyscallError("stat", err)
	})
	return born, err
}

// renameNew is Rename, but fails with [fs.ErrExist] where that would replace
// an empty directory.
func renameNew(l ledger, from, to string) error {
	err := within(l, from, func(fromDirectory int, fromBase string) error {
		return within(l, to, func(toDirectory int, toBase string) error {
			return os.NewSyscallError("rename", renameExclusive(fromDirectory, fromBase, toDirectory, toBase))
		})
	})
	if !isAny(err, errors.ErrUnsupported, syscall.EINVAL) {
		return err
	}
	// Some network file systems cannot, which leaves looking first.
	if _, err := l.root.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return l.root.Rename(from, to)
}

// within lets a system call that [os.Root] lacks reach a path through it.
func within(l ledger, name string, call func(directory int, base string) error) error {
	directory, err := l.root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer func() { _ = directory.Close() }()
	return call(int(directory.Fd()), path.Base(name))
}
