package compiler

import (
	"errors"
	"fmt"
	"strings"

	"github.com/belay-run/belay/server/internal/template/value"
)

// Operation is a function that needs nothing but its arguments, so it can run
// at bind or during apply. Its errors print values with %v, which masks secrets.
type Operation func(arguments []value.Value) (value.Value, error)

// Whole adapts an operation whose result depends on all of its arguments, so
// that it need not think of unknowns or secrets.
func Whole(apply Operation) Operation {
	return func(arguments []value.Value) (value.Value, error) {
		all := value.List(arguments...)
		if !all.Known() {
			return value.Unknown().SensitiveIf(all.HasSensitive()), nil
		}
		result, err := apply(arguments)
		if err == nil && result.Kind() == value.KindString && all.HasSensitive() {
			censored, _ := apply(all.Censored().Items()) // if this fails, none of the result is public
			return result.SensitiveBeyond(censored.Text()), nil
		}
		return result.SensitiveIf(all.HasSensitive()), err
	}
}

// MustBe is the error for a value of the wrong kind. It shows only the kind.
func MustBe(what, want string, got value.Value) error {
	return fmt.Errorf("%s must be %s, not %s", what, want, got.Kind())
}

func concatenate(parts []value.Value) (value.Value, error) { return JoinTexts("", parts) }

// JoinTexts joins scalars, within the limit on a string.
func JoinTexts(delimiter string, items []value.Value) (value.Value, error) {
	texts := make([]string, len(items))
	size := -len(delimiter)
	for i, item := range items {
		if !item.IsScalar() {
			return value.Null(), fmt.Errorf("%s cannot be part of a string. Join a list, or turn it into JSON", item.Kind())
		}
		texts[i] = item.Text()
		size += len(delimiter) + len(texts[i])
	}
	if size > MaxStringBytes {
		return value.Null(), ErrStringTooLong
	}
	return value.String(strings.Join(texts, delimiter)), nil
}

// Split is the operation on [delimiter, text].
func Split(arguments []value.Value) (value.Value, error) {
	delimiter, text := arguments[0], arguments[1]
	switch {
	case delimiter.Text() == "":
		return value.Null(), errors.New("the delimiter must be text that is not empty")
	case !text.IsScalar():
		return value.Null(), MustBe("what is split", "text", text)
	case strings.Count(text.Text(), delimiter.Text()) >= MaxListItems:
		return value.Null(), ErrListTooLong
	}
	return value.Strings(strings.Split(text.Text(), delimiter.Text())...), nil
}

// IsCollection reports whether v is a list or a map.
func IsCollection(v value.Value) bool { return v.Kind() == value.KindList || v.Kind() == value.KindMap }

// Not is the operation on [condition].
func Not(arguments []value.Value) (value.Value, error) {
	holds, ok := arguments[0].AsBool()
	if !ok {
		return value.Null(), MustBe("a condition", "true or false", arguments[0])
	}
	return value.Bool(!holds), nil
}

// Members returns a list's items, or else the value itself.
func Members(v value.Value) []value.Value {
	if v.Kind() == value.KindList {
		return v.Items()
	}
	return []value.Value{v}
}

func join(arguments []value.Value) (value.Value, error) {
	delimiter, list := arguments[0], arguments[1]
	switch {
	case !delimiter.IsScalar():
		return value.Null(), MustBe("the delimiter", "text", delimiter)
	case list.Kind() != value.KindList:
		return value.Null(), MustBe("what is joined", "a list", list)
	}
	return JoinTexts(delimiter.Text(), list.Items())
}
