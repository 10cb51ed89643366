package cloudformation

import (
	"errors"
	"strings"
)

// javaClasses are Java's named character classes, which neither regexp nor regexp2 has.
var javaClasses = map[string]string{
	`\p{Lower}`: `a-z`, `\p{Upper}`: `A-Z`, `\p{Alpha}`: `a-zA-Z`, `\p{Digit}`: `0-9`, `\p{Alnum}`: `a-zA-Z0-9`,
	`\p{XDigit}`: `0-9a-fA-F`, `\p{ASCII}`: `\x00-\x7F`, `\p{Graph}`: `\x21-\x7E`, `\p{Print}`: `\x20-\x7E`,
	`\p{Punct}`: `\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E`, `\p{Blank}`: `\x20\t`, `\p{Space}`: `\x20\t-\r`,
	`\p{Cntrl}`: `\x00-\x1F\x7F`,
}

// translateJava rewrites the syntax that Java reads differently from regexp and regexp2:
// named classes, and a class inside a class, which is their union.
func translateJava(source string) (string, error) {
	var out strings.Builder
	depth := 0 // of nested character classes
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
			depth++
			if depth > 1 {
				token = ""
			}
			if rest, literal := strings.CutPrefix(source, "]"); literal {
				token += `\]`
				source = rest
			}
		case token == "]" && depth > 0:
			depth--
			if depth > 0 {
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
