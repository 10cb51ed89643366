package host

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
)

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

// input wraps a script in one compound command, so none of it runs unless all of it arrives. The
// script survives a broken connection, so it leaves its records complete.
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
		line = strings.TrimSpace(line)
		if line != "" {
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

// shellCommand returns the command that reads a script from standard input.
func shellCommand(login bool) []string {
	if login {
		return []string{"bash", "-l", "-s"}
	}
	return []string{"/bin/sh", "-s"}
}
