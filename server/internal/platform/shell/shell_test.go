package shell_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/platform/shell"
)

// echo returns the words that a real shell makes of text, each in brackets.
func echo(t *testing.T, words string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "/bin/sh")
	command.Dir, command.Env = t.TempDir(), []string{"HOME=/my home", "A=x *"}
	command.Stdin = strings.NewReader("printf '[%s]' " + words)
	printed, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", words, err, printed)
	}
	return string(printed)
}

func FuzzQuotedTextStaysText(f *testing.F) {
	for _, seed := range []string{"", "plain", "two words", "it's", "$(echo no)", "`echo no`", "a\nb", `\`, "*", "~", "a;b", "$A", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsRune(text, 0) {
			return
		}
		if got := echo(t, shell.Quote(text)); got != "["+text+"]" {
			t.Errorf("%q came back as %q", text, got)
		}
	})
}

func TestQuoteExpandingExpandsOnlyVariables(t *testing.T) {
	for text, want := range map[string]string{
		"":                   "[]",
		"$A/b c":             "[x */b c]",
		"~/in${A}put":        "[/my home/inx *put]",
		"$(echo no) `no` ~":  "[$(echo no) `no` ~]",
		"${A:-$(echo no)};'": "[${A:-$(echo no)};']",
	} {
		if got := echo(t, shell.QuoteExpanding(text)); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}
