package provider

import (
	"slices"

	"github.com/belay-run/belay/server/internal/template/value"
)

// Kind is the type that a property's value is converted to.
type Kind uint8

// The kinds. Scalars convert freely, as they do in CloudFormation.
const (
	Any Kind = iota
	String
	Bool
	Integer
	Number
	List
	StringList
	Map
)

func (k Kind) String() string {
	return [...]string{
		"anything", "a string", "true or false", "a whole number", "a number", "a list", "a list of strings", "a map",
	}[k]
}

// Convert returns v as this kind, and whether it can be one. An unknown can.
func (k Kind) Convert(v value.Value) (value.Value, bool) {
	if v.IsUnknown() || k == String && v.Kind() == value.KindString {
		return v, true
	}
	converted, ok := v, true
	switch k {
	case Any:
	case String:
		converted = value.String(v.Text())
		ok = v.IsScalar()
	case Bool:
		var b bool
		b, ok = v.AsBool()
		converted = value.Bool(b)
	case Integer:
		var n int64
		n, ok = v.AsInt()
		converted = value.Int(n)
	case Number:
		var f float64
		f, ok = v.AsFloat()
		converted = value.Float(f)
	case List:
		ok = v.Kind() == value.KindList
	case StringList:
		items := slices.Clone(v.Items())
		ok = v.Kind() == value.KindList
		for i := 0; ok && i < len(items); i++ {
			items[i], ok = String.Convert(items[i])
		}
		converted = value.List(items...)
	case Map:
		ok = v.Kind() == value.KindMap
	}
	return converted.SensitiveIf(v.IsSensitive()), ok
}
