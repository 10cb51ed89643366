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

// fingerprint tells a directory from any other that has had its path. The inode number alone
// would not: a deleted directory's number is often the next one used.
type fingerprint struct {
	Inode uint64 `json:"inode"`
	Born  int64  `json:"born"` // in nanoseconds; 0 if the file system keeps no birth times
}

func (f fingerprint) isOn(dir stateDir, name string) (bool, error) {
	found, err := readFingerprint(dir, name)
	return err == nil && found == f, err
}

func readFingerprint(dir stateDir, name string) (born fingerprint, err error) {
	err = within(dir, name, func(directory int, base string) error {
		born, err = fingerprintAt(directory, base)
		return os.NewSyscallError("stat", err)
	})
	return born, err
}

// renameNew is Rename, but fails with [fs.ErrExist] where Rename would replace an empty directory.
func renameNew(dir stateDir, from, to string) error {
	err := within(dir, from, func(fromDirectory int, fromBase string) error {
		return within(dir, to, func(toDirectory int, toBase string) error {
			return os.NewSyscallError("rename", renameExclusive(fromDirectory, fromBase, toDirectory, toBase))
		})
	})
	if !isAny(err, errors.ErrUnsupported, syscall.EINVAL) {
		return err
	}
	// Some network file systems have no exclusive rename. There, check first, which is not atomic.
	if _, err := dir.root.Lstat(to); err == nil {
		return fs.ErrExist
	}
	return dir.root.Rename(from, to)
}

// within calls a system call that [os.Root] lacks, with a descriptor of the
// path's directory that was opened through the root.
func within(dir stateDir, name string, call func(directory int, base string) error) error {
	directory, err := dir.root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer func() { _ = directory.Close() }()
	return call(int(directory.Fd()), path.Base(name))
}
