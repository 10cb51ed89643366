package heat

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// follow goes down a path of keys and indexes, and gives missing if it leads
// nowhere. The result is as known and as sensitive as the part that it picks.
func follow(v value.Value, path []value.Value, missing value.Value) value.Value {
	for _, step := range path {
		secret := v.IsSensitive() || step.IsSensitive()
		var found bool
		switch {
		case v.IsUnknown() || step.IsUnknown():
			return value.Unknown().SensitiveIf(secret)
		case v.Kind() == value.KindList:
			v, found = pythonItem(v, step)
		case step.IsScalar():
			v, found = v.Lookup(step.Text())
		}
		if !found {
			return missing.SensitiveIf(secret)
		}
		v = v.SensitiveIf(secret)
	}
	return v
}

// selectItem is Heat's Fn::Select, which also reads maps and JSON.
func selectItem(arguments []value.Value) (value.Value, error) {
	index, from := arguments[0], arguments[1]
	if from.Kind() == value.KindString && !isEmpty(from) {
		var err error
		from, err = parseJSON(from)
		if err != nil {
			return value.Null(), err
		}
	}
	if _, whole := index.AsInt(); from.Kind() == value.KindList && !whole && !index.IsUnknown() {
		return value.Null(), fmt.Errorf("the index must be a whole number, not %v", index)
	}
	if from.IsScalar() && !isEmpty(from) {
		return value.Null(), compiler.MustBe("what is selected from", "a list or a map", from)
	}
	return follow(from, []value.Value{index}, value.String("")), nil
}

func parseJSON(text value.Value) (value.Value, error) {
	parsed, err := value.ParseJSON(text.Text())
	switch {
	case err != nil && text.IsSensitive(): // the cause quotes a part of it
		return text, fmt.Errorf("%v is not JSON", text)
	case err != nil:
		return text, fmt.Errorf("%v is not JSON: %w", text, err)
	}
	return parsed.SensitiveIf(text.IsSensitive()), nil
}

// parts returns the items of a list that should all be null or of one kind. It
// is not known if any of them is unknown, whatever they hold.
func parts(list value.Value, kind value.Kind) (items []value.Value, known bool, err error) {
	if list.Kind() != value.KindList && !list.IsUnknown() {
		return nil, false, compiler.MustBe("the argument", "a list", list)
	}
	known = !list.IsUnknown()
	for _, item := range list.Items() {
		known = known && !item.IsUnknown()
		if item.Kind() != kind && !item.IsNull() && !item.IsUnknown() {
			return nil, false, compiler.MustBe("each item", kind.String(), item)
		}
	}
	return list.Items(), known, nil
}

func mergeMaps(arguments []value.Value) (value.Value, error) {
	all, known, err := parts(arguments[0], value.KindMap)
	if !known {
		return value.Unknown().SensitiveIf(arguments[0].HasSensitive()), err
	}
	merged := map[string]value.Value{}
	for _, part := range all {
		maps.Copy(merged, part.Fields())
	}
	// The keys of a secret map are secret too.
	return value.Map(merged).SensitiveIf(slices.ContainsFunc(all, value.Value.IsSensitive)), nil
}

func concatenateLists(arguments []value.Value) (value.Value, error) {
	all, known, err := parts(arguments[0], value.KindList)
	if !known {
		return value.Unknown().SensitiveIf(arguments[0].HasSensitive()), err
	}
	var items []value.Value
	for _, part := range all {
		items = append(items, part.Items()...)
		if len(items) > compiler.MaxListItems {
			return value.Null(), compiler.ErrListTooLong
		}
	}
	return value.List(items...), nil
}

func concatenateUnique(arguments []value.Value) (value.Value, error) {
	all, err := concatenateLists(arguments)
	var unique []value.Value
	seen := map[string]bool{}
	for _, item := range all.Items() {
		if id := identity(item); !seen[id] {
			seen[id] = true
			unique = append(unique, item)
		}
	}
	return value.List(unique...), err
}

func filter(arguments []value.Value) (value.Value, error) {
	for _, list := range arguments {
		if list.Kind() != value.KindList && !isEmpty(list) {
			return value.Null(), compiler.MustBe("each argument", "a list", list)
		}
	}
	if isEmpty(arguments[1]) {
		return arguments[1], nil
	}
	unwanted := map[string]bool{}
	for _, item := range arguments[0].Items() {
		unwanted[identity(item)] = true
	}
	isUnwanted := func(item value.Value) bool { return unwanted[identity(item)] }
	return value.List(slices.DeleteFunc(slices.Clone(arguments[1].Items()), isUnwanted)...), nil
}

func contains(arguments []value.Value) (value.Value, error) {
	sought, within := arguments[0], arguments[1]
	if sought.Kind() == value.KindString && within.Kind() == value.KindString {
		return value.Bool(strings.Contains(within.Text(), sought.Text())), nil
	}
	if within.Kind() != value.KindList {
		return value.Null(), compiler.MustBe("what is searched", "a list", within)
	}
	id := identity(sought)
	return value.Bool(slices.ContainsFunc(within.Items(), func(item value.Value) bool { return identity(item) == id })), nil
}

func replaceInMap(arguments []value.Value) (value.Value, error) {
	original, changes := arguments[0], arguments[1]
	keys, values := changes.Get("keys"), changes.Get("values")
	if _, _, err := parts(value.List(original, changes, keys, values), value.KindMap); err != nil {
		return value.Null(), err
	}
	if slices.ContainsFunc(changes.Keys(), func(key string) bool { return key != "keys" && key != "values" }) {
		return value.Null(), errors.New("the second argument can have only keys and values")
	}
	replaced := make(map[string]value.Value, original.Len())
	for _, key := range original.Keys() {
		v := original.Get(key)
		if other, found := values.Lookup(v.Text()); found && v.IsScalar() {
			v = other
		}
		if renamed := keys.Get(key); !renamed.IsNull() && renamed.Text() != key {
			if !renamed.IsScalar() {
				return value.Null(), compiler.MustBe("a new key", "text", renamed)
			}
			key = renamed.Text()
			_, wasThere := original.Lookup(key)
			if _, taken := replaced[key]; taken || wasThere {
				return value.Null(), fmt.Errorf("the new key %v is in the map already", renamed)
			}
		}
		replaced[key] = v
	}
	return value.Map(replaced), nil
}

var memberField = regexp.MustCompile(`(?s)^\.member\.(\d+)\.([^=]*)=(.*)$`)

func memberListToMap(arguments []value.Value) (value.Value, error) {
	lines, _, err := parts(arguments[2], value.KindString)
	keys, values := map[int]string{}, map[int]value.Value{}
	for _, line := range lines {
		match := memberField.FindStringSubmatch(line.Text())
		if match == nil {
			return value.Null(), fmt.Errorf("%v is not of the form .member.N.Field=text", line)
		}
		number, _ := strconv.Atoi(match[1])
		switch match[2] {
		case arguments[0].Text():
			keys[number] = match[3]
		case arguments[1].Text():
			values[number] = value.String(match[3])
		}
	}
	fields := map[string]value.Value{}
	for _, number := range slices.Sorted(maps.Keys(keys)) {
		if v, ok := values[number]; ok {
			fields[keys[number]] = v
		}
	}
	return value.Map(fields), err
}
