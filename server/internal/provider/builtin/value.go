package builtin

import (
	"context"
	"strings"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

func init() { register(valueType, valueHandler{}) }

var valueType = &provider.Type{
	Name: "OS::Heat::Value",
	Properties: map[string]provider.Property{
		"value": {Required: true},
		"type":  {Kind: provider.String},
	},
	Attributes: map[string]provider.Attribute{"value": {Volatile: true}},
	Check:      checkValue,
	Plan:       provider.Predicting(valueOutputs),
	Unmarked:   true,
	Dataless:   true,
}

// conversions holds Heat's parameter types.
var conversions = map[string]func(value.Value) (value.Value, bool){
	"string":               provider.String.Convert,
	"number":               toNumber,
	"boolean":              toBoolean,
	"comma_delimited_list": toList,
	"json":                 toJSON,
}

type valueHandler struct{ recorded }

func (valueHandler) Read(_ context.Context, object provider.Object) (provider.State, error) {
	return readyUntilDeleted(object, valueOutputs(object.Properties))
}

func checkValue(properties value.Value) []provider.Problem {
	kind := properties.Get("type")
	if kind.IsScalar() && conversions[kind.Text()] == nil {
		return []provider.Problem{provider.Problemf("type", "must be one of %s, but is %s.", choices(conversions), kind)}
	}
	if _, ok := typedValue(properties); !ok {
		return []provider.Problem{provider.Problemf("value", "must be of type %s, but is %s.", kind, properties.Get("value"))}
	}
	return nil
}

func valueOutputs(properties value.Value) provider.Outputs {
	typed, _ := typedValue(properties)
	return provider.Outputs{Attributes: map[string]value.Value{"value": typed}}
}

// typedValue returns the value as its declared type, and whether it can be one.
func typedValue(properties value.Value) (value.Value, bool) {
	given, kind := properties.Get("value"), properties.Get("type")
	if kind.IsUnknown() {
		return value.Unknown().SensitiveIf(given.HasSensitive()), true
	}
	convert := conversions[kind.Text()]
	if convert == nil || given.IsUnknown() {
		return given, true
	}
	typed, ok := convert(given)
	return typed.SensitiveIf(given.IsSensitive()), ok
}

func toNumber(v value.Value) (value.Value, bool) {
	// Going by the spelling keeps integers that a float cannot hold.
	if number, ok := value.Number(v.Text()); ok {
		return number, true
	}
	return provider.Number.Convert(v)
}

func toBoolean(v value.Value) (value.Value, bool) {
	switch strings.ToLower(v.Text()) {
	case "t", "true", "on", "y", "yes", "1":
		return value.Bool(true), true
	case "f", "false", "off", "n", "no", "0":
		return value.Bool(false), true
	}
	return v, false
}

func toList(v value.Value) (value.Value, bool) {
	switch {
	case v.Kind() != value.KindString:
		return v, v.Kind() == value.KindList
	case v.Text() == "":
		return value.List(), true
	}
	return value.Strings(strings.Split(v.Text(), ",")...), true
}

func toJSON(v value.Value) (value.Value, bool) {
	if v.Kind() == value.KindString {
		parsed, err := value.ParseJSON(v.Text())
		if err != nil {
			return v, false
		}
		v = parsed
	}
	return v, v.Kind() == value.KindMap || v.Kind() == value.KindList
}
