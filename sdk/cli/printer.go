package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// printer is a buffered output stream that cannot be made to emit an escape
// sequence by the text it is given. Resource names, outputs and provider errors
// come from other people, and a terminal obeys what it is sent.
type printer struct {
	destination io.Writer
	buffer      *bufio.Writer
	// size reports the terminal's columns and rows. It is nil for a file or pipe.
	size  func() (columns, rows int)
	color bool
}

func newPrinter(destination io.Writer) *printer {
	p := &printer{destination: destination, buffer: bufio.NewWriterSize(destination, 64<<10)}
	if file, ok := destination.(*os.File); ok && isTerminal(file) {
		p.color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		p.size = func() (int, int) {
			columns, rows, err := term.GetSize(int(file.Fd()))
			if err != nil || columns == 0 || rows == 0 {
				return 80, 24
			}
			return columns, rows
		}
	}
	return p
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// style is the parameters of a terminal's "select graphic rendition" sequence.
type style string

const (
	plain   style = ""
	bold    style = "1"
	faint   style = "2"
	green   style = "32"
	yellow  style = "33"
	cyan    style = "36"
	red     style = "1;31"
	magenta style = "1;35"
)

// styled is text that a printer shows in a style, if it has colour.
type styled struct {
	style style
	text  string
}

func (s style) of(text string) styled { return styled{s, text} }

// printf formats like fmt.Printf, but escapes the control characters in every string
// and error among its arguments. Line breaks in them are kept.
func (p *printer) printf(format string, args ...any) {
	safe := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			safe[i] = escapeControls(arg)
		case error:
			safe[i] = escapeControls(arg.Error())
		case styled:
			safe[i] = escapeControls(arg.text)
			if p.color && arg.style != plain {
				safe[i] = "\x1b[" + string(arg.style) + "m" + escapeControls(arg.text) + "\x1b[0m"
			}
		default:
			safe[i] = arg
		}
	}
	fmt.Fprintf(p.buffer, format, safe...)
}

// verbatim writes content byte for byte, unless a terminal would read it.
func (p *printer) verbatim(content string) {
	if p.size != nil {
		content = escapeControls(content)
	}
	_, _ = p.buffer.WriteString(content) // flush reports the error
}

// flush writes what is buffered, and returns the first error of any write.
func (p *printer) flush() error { return p.buffer.Flush() }

// escapeControls spells out the characters that would control a terminal or reorder the text around them.
func escapeControls(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, controlsTerminal) {
		return text
	}
	var safe strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if controlsTerminal(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func controlsTerminal(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r > unicode.MaxASCII && unicode.Is(unicode.Bidi_Control, r)
}
