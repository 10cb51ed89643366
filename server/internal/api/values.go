package api

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/template/value"
)

// valueToProto is the only way a value gets into a reply, and it masks secrets.
func valueToProto(v value.Value) *structpb.Value {
	if v.IsSensitive() {
		return structpb.NewStringValue(value.Mask)
	}
	switch v.Kind() {
	case value.KindBool:
		b, _ := v.AsBool()
		return structpb.NewBoolValue(b)
	case value.KindNumber:
		if f, exact := asDouble(v); exact {
			return structpb.NewNumberValue(f)
		}
		return structpb.NewStringValue(v.Text())
	case value.KindString:
		return structpb.NewStringValue(text(v.Text()))
	case value.KindList:
		return structpb.NewListValue(&structpb.ListValue{Values: each(v.Items(), valueToProto)})
	case value.KindMap:
		return structpb.NewStructValue(&structpb.Struct{Fields: valuesToProto(v.Fields())})
	case value.KindUnknown:
		return structpb.NewStringValue("(known after apply)")
	default:
		return structpb.NewNullValue()
	}
}

// asDouble returns a number as a float, and whether that float prints with the value that was written.
func asDouble(v value.Value) (float64, bool) {
	f, ok := v.AsFloat()
	if !ok || len(v.Text()) > 400 {
		return 0, false
	}
	written, _, err := big.ParseFloat(v.Text(), 10, 2048, big.ToNearestEven)
	printed, _, _ := big.ParseFloat(strconv.FormatFloat(f, 'g', -1, 64), 10, 2048, big.ToNearestEven)
	return f, err == nil && written.Cmp(printed) == 0
}

func valuesToProto(values map[string]value.Value) map[string]*structpb.Value {
	converted := make(map[string]*structpb.Value, len(values))
	for name, v := range values {
		converted[text(name)] = valueToProto(v)
	}
	return converted
}

func parametersFromProto(given map[string]*structpb.Value) (map[string]value.Value, error) {
	values := make(map[string]value.Value, len(given))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !finite(given[name]) {
			return nil, refusal.Invalid.Errorf("parameter", name, "the parameter %s holds a number that is not finite.", name)
		}
		values[name] = value.Of(given[name].AsInterface())
	}
	return values, nil
}

func finite(v *structpb.Value) bool {
	inner := slices.AppendSeq(slices.Clone(v.GetListValue().GetValues()), maps.Values(v.GetStructValue().GetFields()))
	return !math.IsNaN(v.GetNumberValue()) && !math.IsInf(v.GetNumberValue(), 0) &&
		!slices.ContainsFunc(inner, func(item *structpb.Value) bool { return !finite(item) })
}

// text makes a string fit for a message, which holds only valid UTF-8.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

func timeToProto(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

type enum interface {
	~int32
	protoreflect.Enum
}

// enumOf returns the enum value of the same name, or the unspecified one.
func enumOf[E enum, S ~string](name S) E {
	var unspecified E
	if found := unspecified.Descriptor().Values().ByName(protoreflect.Name(strings.ToUpper(string(name)))); found != nil {
		return E(found.Number())
	}
	return unspecified
}

func namesOf[S ~string, E enum](values []E) []S {
	return each(values, func(e E) S { return S(e.Descriptor().Values().ByNumber(e.Number()).Name()) })
}

func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
