package cli

import (
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/belay-run/belay/internal/document"
)

// parameterValue converts a parameter's value for the API. A scalar is sent as text, which the server parses by the
// parameter's declared type. Nothing declares the types inside a list or map, so there the file's own count.
func parameterValue(n *document.Node) (*structpb.Value, error) {
	if n.IsScalar() && n.Tag == "" {
		return structpb.NewStringValue(n.Text), nil
	}
	return typedValue(n, false)
}

func typedValue(n *document.Node, inMap bool) (*structpb.Value, error) {
	if n.Tag != "" {
		return nil, errorAt(n.Place(), "the tag %s would be ignored; a parameter file holds only plain values", n.Tag)
	}
	switch n.Kind {
	case document.List:
		list := &structpb.ListValue{}
		for _, item := range n.Children {
			value, err := typedValue(item, inMap)
			if err != nil {
				return nil, err
			}
			list.Values = append(list.Values, value)
		}
		return structpb.NewListValue(list), nil
	case document.Map:
		fields := map[string]*structpb.Value{}
		for _, field := range n.Children {
			if field.Key == "" {
				return nil, errorAt(field.KeyPlace(), "a key must be a name")
			}
			value, err := typedValue(field, true)
			if err != nil {
				return nil, err
			}
			fields[field.Key] = value
		}
		return structpb.NewStructValue(&structpb.Struct{Fields: fields}), nil
	}
	return typedScalar(n, inMap), nil
}

// typedScalar gives a scalar its type. The API's numbers keep no spelling, so what would change in value stays text.
// So do 1.10 and True outside a map, where they may be items of a list of strings.
func typedScalar(n *document.Node, inMap bool) *structpb.Value {
	switch n.Kind {
	case document.Null:
		return structpb.NewNullValue()
	case document.Bool:
		if word := strings.ToLower(n.Text); inMap || word == n.Text {
			return structpb.NewBoolValue(word == "true")
		}
	case document.Number:
		number, err := strconv.ParseFloat(n.Text, 64)
		sent := strconv.FormatFloat(number, 'f', -1, 64)
		if err == nil && (sent == n.Text || inMap && significantDigits(sent) == significantDigits(n.Text)) {
			return structpb.NewNumberValue(number)
		}
	}
	return structpb.NewStringValue(n.Text)
}

func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}
