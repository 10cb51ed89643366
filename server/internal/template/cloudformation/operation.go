package cloudformation

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/value"
)

// operation is a function that needs nothing but its arguments, so it can run
// at bind or during apply. Its errors print values with %v, which masks secrets.
type operation func(arguments []value.Value) (value.Value, error)

// whole adapts an operation whose result depends on all of its arguments, so
// that it need not think of unknowns or secrets.
func whole(apply operation) operation {
	return func(arguments []value.Value) (value.Value, error) {
		all := value.List(arguments...)
		if !all.Known() {
			return value.Unknown().SensitiveIf(all.HasSensitive()), nil
		}
		result, err := apply(arguments)
		return result.SensitiveIf(all.HasSensitive()), err
	}
}

func mustBe(what, want string, got value.Value) error {
	return fmt.Errorf("%s must be %s, not %s", what, want, got.Kind())
}

func concatenate(parts []value.Value) (value.Value, error) { return joinTexts("", parts) }

func join(arguments []value.Value) (value.Value, error) {
	delimiter, list := arguments[0], arguments[1]
	switch {
	case !delimiter.IsScalar():
		return value.Null(), mustBe("the delimiter", "text", delimiter)
	case list.Kind() != value.KindList:
		return value.Null(), mustBe("what is joined", "a list", list)
	}
	return joinTexts(delimiter.Text(), list.Items())
}

func joinTexts(delimiter string, items []value.Value) (value.Value, error) {
	texts, size := make([]string, len(items)), -len(delimiter)
	for i, item := range items {
		if !item.IsScalar() {
			return value.Null(), fmt.Errorf("%s cannot be part of a string. Use Fn::Join for a list, or Fn::ToJsonString", item.Kind())
		}
		texts[i] = item.Text()
		size += len(delimiter) + len(texts[i])
	}
	if size > maxStringBytes {
		return value.Null(), errStringTooLong
	}
	return value.String(strings.Join(texts, delimiter)), nil
}

func split(arguments []value.Value) (value.Value, error) {
	delimiter, text := arguments[0], arguments[1]
	switch {
	case delimiter.Text() == "":
		return value.Null(), errors.New("the delimiter must be text that is not empty")
	case !text.IsScalar():
		return value.Null(), mustBe("what is split", "text", text)
	case strings.Count(text.Text(), delimiter.Text()) >= maxListItems:
		return value.Null(), errListTooLong
	}
	return value.Strings(strings.Split(text.Text(), delimiter.Text())...), nil
}

// selectItem is as known and as sensitive as the item it picks, whatever the
// other items are.
func selectItem(arguments []value.Value) (value.Value, error) {
	index, list := arguments[0], arguments[1]
	at, isWhole := index.AsInt()
	switch {
	case !index.IsUnknown() && (!isWhole || at < 0):
		return value.Null(), fmt.Errorf("the index must be a whole number from 0, not %v", index)
	case !list.IsUnknown() && list.Kind() != value.KindList:
		return value.Null(), mustBe("what is selected from", "a list", list)
	case index.IsUnknown() || list.IsUnknown():
		return value.Unknown().SensitiveIf(index.IsSensitive() || list.HasSensitive()), nil
	case at >= int64(list.Len()):
		return value.Null(), fmt.Errorf("there is no item %v in a list of %v. Items count from 0",
			index, value.Int(int64(list.Len())).SensitiveIf(list.IsSensitive()))
	}
	return list.Items()[at].SensitiveIf(index.IsSensitive()), nil
}

// length is known even while the items are not.
func length(arguments []value.Value) (value.Value, error) {
	switch list := arguments[0]; list.Kind() {
	case value.KindUnknown:
		return list, nil
	case value.KindList:
		return value.Int(int64(list.Len())).SensitiveIf(list.HasSensitive()), nil
	default:
		return value.Null(), mustBe("what is measured", "a list", list)
	}
}

func encodeBase64(arguments []value.Value) (value.Value, error) {
	text := arguments[0]
	switch {
	case !text.IsScalar():
		return value.Null(), mustBe("what is encoded", "text", text)
	case base64.StdEncoding.EncodedLen(len(text.Text())) > maxStringBytes:
		return value.Null(), errStringTooLong
	}
	return value.String(base64.StdEncoding.EncodeToString([]byte(text.Text()))), nil
}

func toJSON(arguments []value.Value) (value.Value, error) {
	// Weighing first keeps a value of many shared parts from being rendered.
	if weigh(arguments[0]) <= 4*maxStringBytes {
		if text := arguments[0].JSON(); len(text) <= maxStringBytes {
			return value.String(text), nil
		}
	}
	return value.Null(), errStringTooLong
}

func equals(arguments []value.Value) (value.Value, error) {
	a, b := arguments[0], arguments[1]
	if isCollection(a) != isCollection(b) {
		return value.Null(), fmt.Errorf("%s cannot be compared with %s. Use Fn::Join to make text of a list", a.Kind(), b.Kind())
	}
	return value.Bool(sameText(a, b)), nil
}

func isCollection(v value.Value) bool { return v.Kind() == value.KindList || v.Kind() == value.KindMap }

// sameText compares as CloudFormation does, to which every scalar is a string.
func sameText(a, b value.Value) bool {
	if !isCollection(a) && !isCollection(b) {
		return a.Text() == b.Text()
	}
	return a.Kind() == b.Kind() && slices.EqualFunc(a.Items(), b.Items(), sameText) && slices.Equal(a.Keys(), b.Keys()) &&
		!slices.ContainsFunc(a.Keys(), func(key string) bool { return !sameText(a.Get(key), b.Get(key)) })
}

func not(arguments []value.Value) (value.Value, error) {
	holds, ok := arguments[0].AsBool()
	if !ok {
		return value.Null(), mustBe("a condition", "true or false", arguments[0])
	}
	return value.Bool(!holds), nil
}
