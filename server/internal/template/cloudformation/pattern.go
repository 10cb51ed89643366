package cloudformation

import (
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"

	"github.com/belay-run/belay/server/internal/template/document"
)

// pattern is an AllowedPattern: a Java expression that must match a whole value.
type pattern struct {
	source string
	// linear is used if it can express the pattern, as it cannot run away.
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
}

func (p *parser) pattern(n *document.Node) *pattern {
	if n == nil {
		return nil
	}
	compiled, err := compilePattern(p.text(n))
	if err != nil {
		p.errorf(n, "this is not a pattern that Belay can use: %v.", err)
	}
	return compiled
}

func compilePattern(source string) (*pattern, error) {
	if len(source) > maxPatternBytes {
		return nil, errors.New("it is too long")
	}
	translated, err := translateJava(source)
	if err != nil {
		return nil, err
	}
	// Each engine sees the pattern bare first, or "a)(b" would pass once wrapped.
	anchored := `\A(?:` + translated + `)\z`
	if _, err := regexp.Compile(translated); err == nil {
		if linear, err := regexp.Compile(anchored); err == nil {
			return &pattern{source: source, linear: linear}, nil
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
	return &pattern{source: source, backtracking: backtracking}, nil
}

// javaClasses are the named classes that neither engine has.
var javaClasses = map[string]string{
	`\p{Lower}`: `a-z`, `\p{Upper}`: `A-Z`, `\p{Alpha}`: `a-zA-Z`, `\p{Digit}`: `0-9`, `\p{Alnum}`: `a-zA-Z0-9`,
	`\p{XDigit}`: `0-9a-fA-F`, `\p{ASCII}`: `\x00-\x7F`, `\p{Graph}`: `\x21-\x7E`, `\p{Print}`: `\x20-\x7E`,
	`\p{Punct}`: `\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E`, `\p{Blank}`: `\x20\t`, `\p{Space}`: `\x20\t-\r`,
	`\p{Cntrl}`: `\x00-\x1F\x7F`,
}

// translateJava rewrites what Java means differently from both engines: named
// classes, and a class inside a class, which is their union.
func translateJava(source string) (string, error) {
	var out strings.Builder
	depth := 0 // of classes
	for source != "" {
		token := nextToken(source)
		source = source[len(token):]
		ranges, named := javaClasses[token]
		switch {
		case named && depth == 0:
			token = "[" + ranges + "]"
		case named:
			token = ranges
		case depth > 0 && (token == "&" && strings.HasPrefix(source, "&") || token == "[^"):
			return "", errors.New("it intersects or negates classes inside a class. Use a look-ahead instead")
		case token == "[" || token == "[^":
			if depth++; depth > 1 {
				token = ""
			}
			if rest, literal := strings.CutPrefix(source, "]"); literal {
				token, source = token+`\]`, rest
			}
		case token == "]" && depth > 0:
			if depth--; depth > 0 {
				token = ""
			}
		}
		out.WriteString(token)
	}
	if depth > 0 {
		return "", errors.New(`a [ is never closed. Inside a class, write \[ for the character itself`)
	}
	return out.String(), nil
}

func nextToken(source string) string {
	through := func(end string) string {
		if at := strings.Index(source, end); at >= 0 {
			return source[:at+len(end)]
		}
		return source
	}
	switch {
	case strings.HasPrefix(source, `\Q`):
		return through(`\E`)
	case strings.HasPrefix(source, `\p{`):
		return through("}")
	case len(source) > 1 && source[0] == '\\', strings.HasPrefix(source, "[^"):
		return source[:2]
	}
	return source[:1]
}

// matcher bounds the time that one pass spends on patterns.
type matcher struct{ spent time.Duration }

// The engine's own error would quote the value.
var errMatchTimeout = errors.New("matching the value against AllowedPattern took too long. Simplify the pattern, starting with any repetition inside a repetition")

func (m *matcher) match(p *pattern, text string) (bool, error) {
	// Linear time is still long for a huge pattern and a huge value.
	if m.spent > matchesTimeout || len(p.source)*len(text) > maxMatchSteps {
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
