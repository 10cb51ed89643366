// Package value is the data that flows through templates, plans and providers:
// JSON's types, plus "not known until apply" and a sensitive bit.
package value

import (
	"math"
	"slices"
	"strconv"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds. The zero Value is null.
const (
	KindNull Kind = iota
	KindBool
	KindNumber
	KindString
	KindList
	KindMap
	KindUnknown
)

// String names the kind as an error message would: "a list".
func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a number", "a string", "a list", "a map", "not known yet"}[k]
}

// Value is immutable. A list keeps the slice that it is given and
// may return it, so neither side may change it afterwards.
//
// Whatever is taken out of a sensitive list or map is sensitive too.
type Value struct {
	kind      Kind
	sensitive bool
	public    uint32 // see Public
	text      string
	parts     *parts // nil if there are none
}

// parts are a list's items, or a map's fields in order of key. A large stack
// holds several small maps for each resource, which Go's own would make four
// times as large.
type parts struct {
	keys   []string
	values []Value
}

func (v Value) keys() []string {
	if v.parts == nil {
		return nil
	}
	return v.parts.keys
}

func (v Value) values() []Value {
	if v.parts == nil {
		return nil
	}
	return v.parts.values
}

// Null returns the absent value.
func Null() Value { return Value{} }

// Unknown returns a value that only applying the plan can tell.
func Unknown() Value { return Value{kind: KindUnknown} }

// Bool returns a boolean.
func Bool(b bool) Value { return Value{kind: KindBool, text: strconv.FormatBool(b)} }

// String returns a string.
func String(s string) Value { return Value{kind: KindString, text: s} }

// Int returns a whole number.
func Int(n int64) Value { return Value{kind: KindNumber, text: strconv.FormatInt(n, 10)} }

// Float returns a number, which must be finite.
func Float(f float64) Value {
	return Value{kind: KindNumber, text: strconv.FormatFloat(f, 'f', -1, 64)}
}

// Number returns a number that keeps its spelling, so that 1.10 reaches a
// string position as "1.10". It reports false unless text is a JSON number.
func Number(text string) (Value, bool) {
	if text == "" || numberLength(text) != len(text) {
		return Value{}, false
	}
	return Value{kind: KindNumber, text: text}, true
}

// List returns a list.
func List(items ...Value) Value {
	if len(items) == 0 {
		return Value{kind: KindList}
	}
	return Value{kind: KindList, parts: &parts{values: items}}
}

// Strings returns a list of strings.
func Strings(texts ...string) Value {
	items := make([]Value, len(texts))
	for i, text := range texts {
		items[i] = String(text)
	}
	return List(items...)
}

// Map returns a map. Nil gives the empty map.
func Map(fields map[string]Value) Value {
	if len(fields) == 0 {
		return Value{kind: KindMap}
	}
	keys := make([]string, 0, len(fields))
	values := make([]Value, len(fields))
	for key := range fields {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for i, key := range keys {
		values[i] = fields[key]
	}
	return Value{kind: KindMap, parts: &parts{keys, values}}
}

// Kind returns the value's type.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether the value is absent.
func (v Value) IsNull() bool { return v.kind == KindNull }

// IsZero reports whether the value is a plain null. It serves `omitzero`.
func (v Value) IsZero() bool { return v.kind == KindNull && !v.sensitive }

// IsUnknown reports whether the value itself is unknown. See also Known.
func (v Value) IsUnknown() bool { return v.kind == KindUnknown }

// IsScalar reports whether the value is a boolean, number or string.
func (v Value) IsScalar() bool {
	return v.kind == KindBool || v.kind == KindNumber || v.kind == KindString
}

// Known reports whether the value and everything in it is known.
func (v Value) Known() bool { return !v.contains(Value.IsUnknown) }

// Text returns a scalar's characters, sensitive or not, and "" for the rest.
func (v Value) Text() string { return v.text }

// AsBool reads a boolean, or a string that spells one.
func (v Value) AsBool() (b, ok bool) {
	switch v.text {
	case "true", "True", "TRUE":
		return true, true
	case "false", "False", "FALSE":
		return false, true
	}
	return false, false
}

// AsFloat reads a finite number, or a string that spells one.
func (v Value) AsFloat() (float64, bool) {
	f, err := strconv.ParseFloat(v.text, 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, false
	}
	return f, true
}

// AsInt reads a whole number, or a string that spells one in decimal.
func (v Value) AsInt() (int64, bool) {
	if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
		return n, true
	}
	if f, ok := v.AsFloat(); ok && f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
		return int64(f), true
	}
	return 0, false
}

// Len returns the size of a list or map, and 0 for the rest.
func (v Value) Len() int { return len(v.values()) }

// Items returns a list's items, and nil for the rest.
func (v Value) Items() []Value {
	if v.kind != KindList {
		return nil
	}
	if !v.sensitive {
		return v.values()
	}
	items := slices.Clone(v.values())
	for i := range items {
		items[i].sensitive = true
	}
	return items
}

// Keys returns a map's keys in order, and nil for the rest.
func (v Value) Keys() []string { return slices.Clone(v.keys()) }

// Lookup returns a map's field and whether it is there.
func (v Value) Lookup(key string) (Value, bool) {
	i, ok := slices.BinarySearch(v.keys(), key)
	if !ok {
		return Value{}, false
	}
	return v.parts.values[i].SensitiveIf(v.sensitive), true
}

// Get returns a map's field, or null.
func (v Value) Get(key string) Value {
	field, _ := v.Lookup(key)
	return field
}

// Fields returns a copy of a map's fields, which the caller may change.
func (v Value) Fields() map[string]Value {
	fields := make(map[string]Value, len(v.keys()))
	for i, key := range v.keys() {
		fields[key] = v.parts.values[i].SensitiveIf(v.sensitive)
	}
	return fields
}

// Equal reports whether two values hold the same data. Sensitivity is not
// data, and an unknown equals nothing.
func (v Value) Equal(other Value) bool {
	return v.kind == other.kind && v.kind != KindUnknown && v.text == other.text &&
		slices.Equal(v.keys(), other.keys()) && slices.EqualFunc(v.values(), other.values(), Value.Equal)
}

// Identical is Equal with the same parts sensitive.
func (v Value) Identical(other Value) bool {
	return v.kind == other.kind && v.kind != KindUnknown && v.text == other.text &&
		v.sensitive == other.sensitive &&
		slices.Equal(v.keys(), other.keys()) && slices.EqualFunc(v.values(), other.values(), Value.Identical)
}

func (v Value) contains(match func(Value) bool) bool {
	if match(v) {
		return true
	}
	for _, item := range v.values() {
		if item.contains(match) {
			return true
		}
	}
	return false
}

// numberLength returns how many leading bytes of text form a JSON number.
func numberLength(text string) int {
	at := 0
	skip := func(a, b byte) bool {
		if at < len(text) && (text[at] == a || text[at] == b) {
			at++
			return true
		}
		return false
	}
	digits := func() bool {
		start := at
		for at < len(text) && text[at] >= '0' && text[at] <= '9' {
			at++
		}
		return at > start
	}
	skip('-', '-')
	if !skip('0', '0') && !digits() {
		return 0
	}
	if skip('.', '.') && !digits() {
		return 0
	}
	if skip('e', 'E') {
		skip('+', '-')
		if !digits() {
			return 0
		}
	}
	return at
}
