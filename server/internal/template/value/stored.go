package value

import (
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// In the stored form a secret is wrapped as {"$sensitive": ...}, an unknown is
// {"$unknown": true}, and a user's key that starts with $ gets a second $.
const (
	sensitiveKey = "$sensitive"
	unknownKey   = "$unknown"
)

// MarshalJSON writes the stored form, which keeps the sensitive bits.
func (v Value) MarshalJSON() ([]byte, error) { return v.appendJSON(make([]byte, 0, 128), stored), nil }

// UnmarshalJSON reads the stored form.
func (v *Value) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(data, v, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// UnmarshalJSONFrom reads the stored form in one pass, as part of a larger document.
func (v *Value) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	token, err := in.ReadToken()
	switch token.Kind() {
	case 't', 'f':
		*v = Bool(token.Bool())
	case '"':
		*v = String(token.String())
	case '0':
		*v = Value{kind: KindNumber, text: token.String()}
	case '[':
		*v, err = readList(in)
	case '{':
		*v, err = readMap(in)
	default:
		*v = Null()
	}
	return err
}

func readList(in *jsontext.Decoder) (Value, error) {
	var items []Value
	for in.PeekKind() != ']' {
		var item Value
		if err := item.UnmarshalJSONFrom(in); err != nil {
			return Value{}, err
		}
		items = append(items, item)
	}
	_, err := in.ReadToken()
	return List(items...), err
}

func readMap(in *jsontext.Decoder) (Value, error) {
	fields := make(map[string]Value)
	var wrapped Value
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return Value{}, err
		}
		var field Value
		key := token.String()
		if err := field.UnmarshalJSONFrom(in); err != nil {
			return Value{}, err
		}
		switch key {
		case sensitiveKey:
			wrapped = field.Sensitive()
		case unknownKey:
			wrapped = Unknown()
		default:
			fields[strings.TrimPrefix(key, "$")] = field
		}
	}
	_, err := in.ReadToken()
	if !wrapped.IsZero() {
		return wrapped, err
	}
	return Map(fields), err
}
