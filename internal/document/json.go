package document

import (
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// jsonReader exists because encoding/json gives no positions, and YAML, which
// nearly contains JSON, refuses tabs and surrogate pairs and forgives typos.
type jsonReader struct {
	builder
	rest string
	at   position // of rest
}

func readJSON(file, text string) (*Node, Diagnostics) {
	r := &jsonReader{builder: builder{file: file}, rest: text, at: position{1, 1}}
	return r.build(func(root *Node) *Diagnostic {
		if problem := r.value(root, 0); problem != nil {
			return problem
		}
		r.skipSpace()
		if r.rest != "" {
			return r.errorf(r.at, "invalid JSON: there is more text after the document. A file holds one; remove the rest.")
		}
		return nil
	})
}

func (r *jsonReader) value(n *Node, depth int) (problem *Diagnostic) {
	r.skipSpace()
	n.at = r.at
	if problem := r.checkLimits(n.at, depth); problem != nil {
		return problem
	}
	switch {
	case r.take('{'):
		n.Kind = Map
		problem = r.children(n, '}', depth)
		r.dropDuplicates(n)
	case r.take('['):
		n.Kind = List
		problem = r.children(n, ']', depth)
	case strings.HasPrefix(r.rest, `"`):
		n.Kind = String
		n.Text, problem = r.quoted()
	default:
		end := strings.IndexAny(r.rest, ",]} \t\n")
		if end < 0 {
			end = len(r.rest)
		}
		if !setWord(n, r.rest[:end]) {
			return r.expected("a value (text needs double quotes)")
		}
		r.advance(end)
	}
	return problem
}

func (r *jsonReader) children(n *Node, closer byte, depth int) *Diagnostic {
	if r.take(closer) {
		return nil
	}
	for {
		child := r.add(n)
		if n.Kind == Map {
			if problem := r.key(child); problem != nil {
				return problem
			}
		}
		if problem := r.value(child, depth+1); problem != nil {
			return problem
		}
		if r.take(closer) {
			return nil
		}
		comma := r.at
		if !r.take(',') {
			return r.expected("a comma or " + string(closer))
		}
		if r.take(closer) {
			return r.errorf(comma, "invalid JSON: nothing follows this comma. Remove it.")
		}
	}
}

func (r *jsonReader) key(n *Node) (problem *Diagnostic) {
	if !strings.HasPrefix(r.rest, `"`) {
		return r.expected("a key in double quotes")
	}
	n.keyAt = r.at
	n.Key, problem = r.quoted()
	if problem == nil && !r.take(':') {
		return r.expected("a colon")
	}
	return problem
}

func (r *jsonReader) quoted() (string, *Diagnostic) {
	start, escaped := r.at, false
	for i := 1; i < len(r.rest) && r.rest[i] != '\n'; i++ {
		switch c := r.rest[i]; {
		case c == '"':
			quoted := r.rest[:i+1]
			r.advance(i + 1)
			text := quoted[1:i]
			if escaped {
				// The escapes are known to be valid. A bare tab is forgiven.
				_ = json.Unmarshal([]byte(strings.ReplaceAll(quoted, "\t", `\t`)), &text)
			}
			return text, nil
		case c == '\\':
			if !validEscape(r.rest[i+1:]) {
				r.advance(i)
				return "", r.errorf(r.at, `invalid JSON: this backslash starts no escape. Write \\ for a backslash.`)
			}
			escaped = true
			i++
		case c < ' ' && c != '\t':
			r.advance(i)
			return "", r.errorf(r.at, `invalid JSON: a string holds a control character. Write it as \u%04x.`, c)
		}
	}
	return "", r.errorf(start, `invalid JSON: this string does not end on its line. Close it, or write a line break as \n.`)
}

func validEscape(afterBackslash string) bool {
	if digits, ok := strings.CutPrefix(afterBackslash, "u"); ok {
		return len(digits) >= 4 && strings.Trim(digits[:4], "0123456789abcdefABCDEF") == ""
	}
	return afterBackslash != "" && strings.IndexByte(`"\/bfnrt`, afterBackslash[0]) >= 0
}

// take skips space, then c if it is next, and the space after that.
func (r *jsonReader) take(c byte) bool {
	r.skipSpace()
	if r.rest == "" || r.rest[0] != c {
		return false
	}
	r.advance(1)
	r.skipSpace()
	return true
}

func (r *jsonReader) skipSpace() {
	for ; r.rest != ""; r.rest = r.rest[1:] {
		switch r.rest[0] {
		case ' ', '\t':
			r.at.column++
		case '\n':
			r.at = position{r.at.line + 1, 1}
		default:
			return
		}
	}
}

// advance moves over bytes that hold no line break.
func (r *jsonReader) advance(bytes int) {
	r.at.column += int32(utf8.RuneCountInString(r.rest[:bytes]))
	r.rest = r.rest[bytes:]
}

func (r *jsonReader) expected(what string) *Diagnostic {
	switch {
	case r.rest == "":
		return r.errorf(r.at, "invalid JSON: the file ends where it needs %s.", what)
	case r.rest[0] == '/' || r.rest[0] == '#':
		return r.errorf(r.at, "invalid JSON: it has no comments. Remove this one, or use YAML.")
	}
	return r.errorf(r.at, "invalid JSON: expected %s here.", what)
}
