// Package shell writes text so that a POSIX shell reads it back unchanged.
package shell

import (
	"regexp"
	"strings"
)

var (
	bareWord     = regexp.MustCompile(`^[A-Za-z0-9_./:,+@-]+$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	variableUse  = regexp.MustCompile(`\$[A-Za-z_][A-Za-z0-9_]*|\$\{[A-Za-z_][A-Za-z0-9_]*\}`)
)

// Quote returns text as one word. A shell cannot hold a NUL, so the caller must
// have refused any.
func Quote(text string) string {
	if bareWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Join returns one word for each text.
func Join(texts ...string) string {
	words := make([]string, len(texts))
	for i, text := range texts {
		words[i] = Quote(text)
	}
	return strings.Join(words, " ")
}

// QuoteExpanding is Quote, except that $NAME, ${NAME} and a leading ~ keep
// their meaning. Nothing in text can run a command or split the word.
func QuoteExpanding(text string) string {
	if text == "~" || strings.HasPrefix(text, "~/") {
		text = "${HOME}" + text[1:]
	}
	var word strings.Builder
	done := 0
	for _, use := range variableUse.FindAllStringIndex(text, -1) {
		if use[0] > done {
			word.WriteString(Quote(text[done:use[0]]))
		}
		word.WriteString(`"` + text[use[0]:use[1]] + `"`)
		done = use[1]
	}
	if done < len(text) || done == 0 {
		word.WriteString(Quote(text[done:]))
	}
	return word.String()
}

var expansion = regexp.MustCompile(`\$\{?([A-Za-z_][A-Za-z0-9_]*)`)

// Variables returns the names that text may expand. It takes no notice of quotes.
func Variables(text string) (names []string) {
	for _, use := range expansion.FindAllStringSubmatch(text, -1) {
		names = append(names, use[1])
	}
	return names
}

// IsName reports whether text can name a variable.
func IsName(text string) bool { return variableName.MatchString(text) }

// FirstLine matches the #! line of a shell that reads `set --`. It is for both Go and grep -E.
const FirstLine = `^#!(.*[/ ])?(sh|bash|dash|ksh|zsh)( |$)`

var firstLine = regexp.MustCompile(FirstLine)

// IsScript reports whether a script's text is for a shell, as it is with no #! line.
func IsScript(script string) bool {
	first, _, _ := strings.Cut(script, "\n")
	return !strings.HasPrefix(first, "#!") || firstLine.MatchString(first)
}

// Interpret defines the function `interpret FILE [ARGUMENT]...`, which replaces
// the shell with the interpreter that the file's #! line names, or else bash.
// Unlike running the file, it works on a file system mounted noexec. The variable
// belay_exec may name a function to use in place of exec.
const Interpret = `interpret() {
  IFS= read -r belay_line <"$1"
  case $belay_line in
    '#!'*) set -f; ${belay_exec:-exec} ${belay_line#??} "$@" ;;
  esac
  command -v bash >/dev/null && ${belay_exec:-exec} bash "$@"
  ${belay_exec:-exec} sh "$@"
}
`
