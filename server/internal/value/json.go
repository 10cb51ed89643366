package value

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
)

// In the stored form a secret is wrapped as {"$sensitive": ...}, an unknown is
// {"$unknown": true}, and a user's key that starts with $ gets a second $.
const (
	sensitiveKey = "$sensitive"
	unknownKey   = "$unknown"
)

type form uint8

const (
	plain form = iota
	masked
	stored
)

// JSON renders the data alone, with sorted keys and secrets in the clear.
func (v Value) JSON() string { return string(v.appendJSON(nil, plain)) }

// MarshalJSON writes the stored form, which keeps the sensitive bits.
func (v Value) MarshalJSON() ([]byte, error) { return v.appendJSON(nil, stored), nil }

// UnmarshalJSON reads the stored form.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	*v, err = parse(data, stored)
	return err
}

// ParseJSON reads ordinary JSON. Numbers keep their spelling.
func ParseJSON(text string) (Value, error) { return parse([]byte(text), plain) }

func parse(data []byte, as form) (Value, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		return Value{}, err
	}
	if end := decoder.InputOffset(); len(bytes.TrimSpace(data[end:])) > 0 {
		return Value{}, fmt.Errorf("unexpected text after byte %d", end)
	}
	return fromGo(decoded, as), nil
}

// Of converts what encoding/json decodes to, and ints, to a Value. Any other
// type is a bug in the caller, and panics.
func Of(data any) Value { return fromGo(data, plain) }

func fromGo(data any, as form) Value {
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
			items[i] = fromGo(item, as)
		}
		return List(items...)
	case map[string]any:
		return mapFromGo(data, as)
	}
	panic(fmt.Sprintf("value: cannot convert %T", data))
}

func mapFromGo(data map[string]any, as form) Value {
	fields := make(map[string]Value, len(data))
	for key, field := range data {
		if as == stored {
			switch key {
			case sensitiveKey:
				return fromGo(field, as).Sensitive()
			case unknownKey:
				return Unknown()
			}
			key = strings.TrimPrefix(key, "$")
		}
		fields[key] = fromGo(field, as)
	}
	return Map(fields)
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
		for i, item := range v.items {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.appendJSON(out, as)
		}
		return append(out, ']')
	case KindMap:
		out = append(out, '{')
		for i, key := range v.Keys() {
			if i > 0 {
				out = append(out, ',')
			}
			name := key
			if as == stored && strings.HasPrefix(key, "$") {
				name = "$" + key
			}
			out = v.fields[key].appendJSON(append(appendQuoted(out, name), ':'), as)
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
