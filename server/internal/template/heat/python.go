package heat

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/belay-run/belay/server/internal/template/value"
)

// Heat is written in Python, whose spellings and comparisons reach its users.

// pythonText is str() of a scalar.
func pythonText(v value.Value) string {
	if v.Kind() == value.KindBool {
		return strings.ToUpper(v.Text()[:1]) + v.Text()[1:]
	}
	return v.Text()
}

// pythonJSON is json.dumps with sorted keys.
func pythonJSON(v value.Value) string { return string(appendJSON(nil, v, value.Value.Text)) }

// identity is the same for equal values: 1 equals 1.0, but not "1".
func identity(v value.Value) string {
	return string(appendJSON(nil, v, func(number value.Value) string {
		if whole, ok := number.AsInt(); ok {
			return strconv.FormatInt(whole, 10)
		}
		if f, ok := number.AsFloat(); ok && strings.ContainsAny(number.Text(), ".eE") {
			return strconv.FormatFloat(f, 'g', -1, 64)
		}
		return number.Text()
	}))
}

func appendJSON(out []byte, v value.Value, spellNumber func(value.Value) string) []byte {
	switch v.Kind() {
	case value.KindNumber:
		return append(out, spellNumber(v)...)
	case value.KindList:
		out = append(out, '[')
		for i, item := range v.Items() {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = appendJSON(out, item, spellNumber)
		}
		return append(out, ']')
	case value.KindMap:
		out = append(out, '{')
		for i, key := range v.Keys() {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = appendJSON(append(appendASCII(out, value.String(key).JSON()), ": "...), v.Get(key), spellNumber)
		}
		return append(out, '}')
	default:
		return appendASCII(out, v.JSON())
	}
}

func appendASCII(out []byte, text string) []byte {
	for _, c := range text {
		if c < unicode.MaxASCII {
			out = append(out, byte(c))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// pythonItem indexes a list, from its end if the index is negative.
func pythonItem(list, index value.Value) (item value.Value, found bool) {
	at, ok := index.AsInt()
	if at < 0 {
		at += int64(list.Len())
	}
	if !ok || at < 0 || at >= int64(list.Len()) {
		return value.Null(), false
	}
	return list.Items()[at], true
}

// isEmpty reports whether v is null, or text, a list or a map with nothing in it.
func isEmpty(v value.Value) bool { return v.Text() == "" && v.Len() == 0 && !v.IsUnknown() }

// translatePython rewrites the one escape that the pattern engines read otherwise.
func translatePython(pattern string) (string, error) {
	return strings.NewReplacer(`\\`, `\\`, `\Z`, `\z`).Replace(pattern), nil
}
