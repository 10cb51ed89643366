package compiler

import (
	"errors"
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Pattern is a regular expression that must match a whole value.
type Pattern struct {
	Source string
	// linear is used if it can express the pattern, as it cannot run away.
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

// Pattern compiles what translate makes of n, in the syntax of RE2 plus
// look-arounds and back-references. It returns nil if there is none.
func (p *Parser) Pattern(n *document.Node, translate func(string) (string, error)) *Pattern {
	if n == nil {
		return nil
	}
	compiled, err := compilePattern(p.Text(n), translate)
	if err != nil {
		p.Errorf(n, "this is not a pattern that Belay can use: %v.", err)
	}
	return compiled
}

func compilePattern(source string, translate func(string) (string, error)) (*Pattern, error) {
	if len(source) > maxPatternBytes {
		return nil, errors.New("it is too long")
	}
	translated, err := translate(source)
	if err != nil {
		return nil, err
	}
	// Each engine sees the pattern bare first, or "a)(b" would pass once wrapped.
	anchored := `\A(?:` + translated + `)\z`
	if _, err := regexp.Compile(translated); err == nil {
		if linear, err := regexp.Compile(anchored); err == nil {
			return &Pattern{Source: source, linear: linear}, nil
		}
	}
	if _, err := regexp2.Compile(translated, regexp2.RE2); err != nil {
		return nil, err
	}
	backtracking, err := regexp2.Compile(anchored, regexp2.RE2)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = matchTimeout
	return &Pattern{Source: source, backtracking: backtracking}, nil
}

// Mismatch says that v does not match. It does not quote a secret's pattern, which may spell the secret out.
func (p *Pattern) Mismatch(v value.Value) string {
	if v.IsSensitive() {
		return "does not match its pattern"
	}
	return "does not match the pattern " + p.Source
}

// Matcher bounds the time that one pass spends on patterns.
type Matcher struct{ spent time.Duration }

// errMatchTimeout replaces regexp2's own error, which would quote the value, and that may be a secret.
var errMatchTimeout = errors.New("matching the value against the pattern took too long. " +
	"Simplify it, starting with any repetition inside a repetition")

// Match reports whether the pattern matches all of text, or fails if that takes too long.
func (m *Matcher) Match(p *Pattern, text string) (bool, error) {
	// Linear time is still long for a huge pattern and a huge value.
	if m.spent > matchesTimeout || len(p.Source)*len(text) > maxMatchSteps {
		return false, errMatchTimeout
	}
	start := time.Now()
	defer func() { m.spent += time.Since(start) }()
	if p.linear != nil {
		return p.linear.MatchString(text), nil
	}
	matched, err := p.backtracking.MatchString(text)
	if err != nil {
		return false, errMatchTimeout
	}
	return matched, nil
}
