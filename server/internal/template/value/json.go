package value

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

type form uint8

const (
	plain form = iota
	masked
	stored
)

// JSON renders the data alone, with sorted keys and secrets in the clear.
func (v Value) JSON() string { return string(v.appendJSON(nil, plain)) }

// ParseJSON reads ordinary JSON. Numbers keep their spelling.
func ParseJSON(text string) (Value, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		return Value{}, err
	}
	if end := decoder.InputOffset(); strings.TrimSpace(text[end:]) != "" {
		return Value{}, fmt.Errorf("unexpected text after byte %d", end)
	}
	return Of(decoded), nil
}

// Of converts what encoding/json decodes to, and ints, to a Value. Any other
// type is a bug in the caller, and panics.
func Of(data any) Value {
	switch data := data.(type) {
	case nil:
		return Null()
	case Value:
		return data
	case bool:
		return Bool(data)
	case string:
		return String(data)
	case int:
		return Int(int64(data))
	case float64:
		return Float(data)
	case json.Number:
		return Value{kind: KindNumber, text: data.String()}
	case []any:
		items := make([]Value, len(data))
		for i, item := range data {
			items[i] = Of(item)
		}
		return List(items...)
	case map[string]any:
		fields := make(map[string]Value, len(data))
		for key, field := range data {
			fields[key] = Of(field)
		}
		return Map(fields)
	}
	panic(fmt.Sprintf("value: cannot convert %T", data))
}

func (v Value) appendJSON(out []byte, as form) []byte {
	if v.sensitive && as == masked {
		return appendQuoted(out, Mask)
	}
	if v.sensitive && as == stored {
		v.sensitive = false
		return append(v.appendJSON(append(out, `{"`+sensitiveKey+`":`...), as), '}')
	}
	switch v.kind {
	case KindBool, KindNumber:
		return append(out, v.text...)
	case KindString:
		return appendQuoted(out, v.text)
	case KindList:
		out = append(out, '[')
		for i, item := range v.values() {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.appendJSON(out, as)
		}
		return append(out, ']')
	case KindMap:
		out = append(out, '{')
		for i, key := range v.keys() {
			if i > 0 {
				out = append(out, ',')
			}
			name := key
			if as == stored && strings.HasPrefix(key, "$") {
				name = "$" + key
			}
			out = v.parts.values[i].appendJSON(append(appendQuoted(out, name), ':'), as)
		}
		return append(out, '}')
	case KindUnknown:
		if as == stored {
			return append(out, `{"`+unknownKey+`":true}`...)
		}
		return appendQuoted(out, "(known after apply)")
	default:
		return append(out, "null"...)
	}
}

// appendQuoted differs from json.Marshal in leaving <, > and & as they are.
func appendQuoted(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\t':
			out = append(out, `\t`...)
		case r == '\r':
			out = append(out, `\r`...)
		case r < ' ':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}
