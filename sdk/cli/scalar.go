package cli

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/types/known/structpb"
)

// typedScalar gives an unquoted scalar its type. The API's numbers keep no spelling,
// so what would change in value stays text. So do 1.10 and True outside a map, where they
// may be items of a list of strings.
func typedScalar(node *yaml.Node, inMap bool) *structpb.Value {
	text := node.Value
	switch {
	case isNull(node):
		return structpb.NewNullValue()
	case text == "true", inMap && (text == "True" || text == "TRUE"):
		return structpb.NewBoolValue(true)
	case text == "false", inMap && (text == "False" || text == "FALSE"):
		return structpb.NewBoolValue(false)
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !json.Valid([]byte(text)) {
		return structpb.NewStringValue(text)
	}
	if sent := strconv.FormatFloat(number, 'f', -1, 64); sent == text || inMap && significantDigits(sent) == significantDigits(text) {
		return structpb.NewNumberValue(number)
	}
	return structpb.NewStringValue(text)
}

func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Style == 0 && slices.Contains([]string{"", "~", "null", "Null", "NULL"}, node.Value)
}
