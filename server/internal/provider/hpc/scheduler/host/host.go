// Package host runs shell scripts and moves files on a login node, which is
// reached over SSH or is this machine.
package host

import (
	"context"
	"io"
	"io/fs"
	"time"
)

// Host is a machine with a POSIX shell. It is safe for concurrent use.
type Host interface {
	// Run runs a script in the home folder, with no input. A script that fails
	// is a Result. After any error but a [*ConnectError] it may have run.
	Run(ctx context.Context, script string) (Result, error)
	// Files calls use with the host's file system. use must not call Run, as the host may allow only one session.
	Files(ctx context.Context, use func(Files) error) error
}

// Result is what a script did. It holds nothing that a login printed.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Files is a host's file system. Paths are absolute.
type Files interface {
	Open(path string) (io.ReadCloser, error)
	// Create makes the file's folders too.
	Create(path string, mode fs.FileMode) (io.WriteCloser, error)
	// ReadDir does not follow the links that it lists.
	ReadDir(path string) ([]fs.FileInfo, error)
	// Lstat does not follow a link.
	Lstat(path string) (fs.FileInfo, error)
}

// ConnectError means that the host was not reached, so nothing was run.
type ConnectError struct {
	// Refused is set if the host answered, and trying again would not help: its
	// key is not the known one, or it turned the login down.
	Refused bool
	// Outage is how long every try has failed.
	Outage time.Duration
	Err    error

	// offered is the kind of credential that the failed login sent, which decides the risk of a locked account.
	offered offer
}

func (e *ConnectError) Error() string { return e.Err.Error() }
func (e *ConnectError) Unwrap() error { return e.Err }
