// Package host runs shell scripts and moves files on a login node, which is
// reached over SSH or is this machine.
package host

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Host is a machine with a POSIX shell. It is safe for concurrent use.
type Host interface {
	// Run runs a script in the home folder, with no input. A script that fails
	// is a Result. After any error but a [*ConnectError] it may have run.
	Run(ctx context.Context, script string) (Result, error)
	// Files lends the file system to use, which must not call Run: the host may
	// allow only one session.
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

	// offered is what the failed login put at risk of a lock.
	offered offer
}

func (e *ConnectError) Error() string { return e.Err.Error() }
func (e *ConnectError) Unwrap() error { return e.Err }

// maxOutput bounds what is kept of each of a script's streams.
const maxOutput = 64 << 20

// exchange is one script's trip through a shell.
//
// The script travels on standard input, so its secrets are in no process list,
// and the user's login shell, which may be csh, never parses it. Its output is
// fenced, since profiles print banners before and after it.
type exchange struct {
	fence          string
	stdout, stderr boundedBuffer
}

func newExchange() *exchange { return &exchange{fence: "belay-" + rand.Text()} }

// input is one compound command, so none of it runs unless all of it arrives.
// It outlives a broken connection, which leaves its records complete.
func (e *exchange) input(script string) io.Reader {
	return strings.NewReader(fmt.Sprintf(`{
printf '%[1]s<'; printf '%[1]s<' >&2
(
trap : HUP PIPE
%[2]s
) </dev/null
printf '%[1]s>%%d.' $?; printf '%[1]s>' >&2
exit 0
}
`, e.fence, script))
}

// result returns what lies inside the fences. cause is how the shell ended.
func (e *exchange) result(cause error) (Result, error) {
	stdout, after, whole := e.unfence(e.stdout.String())
	stderr, _, _ := e.unfence(e.stderr.String())
	digits, _, ended := strings.Cut(after, ".")
	if code, err := strconv.Atoi(digits); whole && ended && err == nil {
		return Result{Stdout: stdout, Stderr: stderr, Code: code}, nil
	}
	if cause == nil {
		cause = errors.New("its output was cut short")
	}
	if !strings.Contains(e.stdout.String(), e.fence) {
		if said := Excerpt(e.stderr.String() + "\n" + e.stdout.String()); said != "" {
			cause = fmt.Errorf("%w: %s", cause, said)
		}
	}
	return Result{}, fmt.Errorf("the command did not finish: %w", cause)
}

func (e *exchange) unfence(stream string) (inside, after string, whole bool) {
	_, rest, _ := strings.Cut(stream, e.fence+"<")
	return strings.Cut(rest, e.fence+">")
}

// Excerpt returns the end of what a program printed, on one line, for a message.
func Excerpt(printed string) string {
	const longest = 600
	if cut := len(printed) - longest; cut > 0 {
		// The cut falls between words, since what is left of a split secret would not be masked.
		printed = "..." + strings.TrimLeftFunc(printed[cut:], func(r rune) bool { return !unicode.IsSpace(r) })
	}
	var lines []string
	for line := range strings.Lines(printed) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Map(func(r rune) rune {
		if r < ' ' || r == 0x7f {
			return ' '
		}
		return r
	}, strings.Join(lines, "; "))
}

type boundedBuffer struct{ content bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.content.Write(p[:min(len(p), maxOutput-b.content.Len())])
	return len(p), nil
}

func (b *boundedBuffer) String() string { return b.content.String() }

// shellCommand is what reads a script.
func shellCommand(login bool) []string {
	if login {
		return []string{"bash", "-l", "-s"}
	}
	return []string{"/bin/sh", "-s"}
}
