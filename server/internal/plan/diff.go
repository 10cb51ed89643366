package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/value"
)

// Difference is one value that changes. Null stands for absent.
type Difference struct {
	Path          string
	Before, After value.Value
	Forces        bool
}

// Changed returns one difference. If either side is a secret then both are: a
// value that is being made secret, or was one, may be the same secret.
func Changed(path string, before, after value.Value) Difference {
	secret := before.HasSensitive() || after.HasSensitive()
	return Difference{Path: path, Before: before.SensitiveIf(secret && !before.IsNull()), After: after.SensitiveIf(secret && !after.IsNull())}
}

// Compare returns the differences between two maps of values, in order of path.
func Compare(before, after value.Value) []Difference { return compare(nil, "", before, after) }

func compare(found []Difference, path string, before, after value.Value) []Difference {
	// Even the shape of a secret is secret.
	opaque := before.IsSensitive() || after.IsSensitive()
	switch {
	case before.Equal(after):
	case !opaque && before.Kind() == value.KindMap && after.Kind() == value.KindMap:
		keys := append(before.Keys(), after.Keys()...)
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			found = compare(found, strings.TrimPrefix(path+"."+key, "."), before.Get(key), after.Get(key))
		}
	case !opaque && before.Kind() == value.KindList && after.Kind() == value.KindList:
		old, wanted := before.Items(), after.Items()
		for i := range max(len(old), len(wanted)) {
			found = compare(found, path+"["+strconv.Itoa(i)+"]", itemAt(old, i), itemAt(wanted, i))
		}
	default:
		found = append(found, Changed(path, before, after))
	}
	return found
}

func itemAt(items []value.Value, i int) value.Value {
	if i < len(items) {
		return items[i]
	}
	return value.Null()
}

// differences compares an object with what is desired of it.
func differences(row *record.Resource, d *Desired, forcing []string) []Difference {
	found := Compare(
		settings(row.Type, row.Binding, row.DeletionPolicy, row.Protected, row.Object.Tags, d),
		settings(d.Type.Name, d.Binding, d.PolicyFor(row), d.Protected, d.Spec.Tags, d))
	found = compare(found, "", row.Object.Properties, d.Spec.Properties)
	for i := range found {
		property := found[i].Path
		if end := strings.IndexAny(property, ".["); end >= 0 {
			property = property[:end]
		}
		found[i].Forces = slices.Contains(forcing, property)
	}
	return found
}

// settings gathers what is not a property, under names that no property has.
func settings(typeName string, binding record.Binding, policy template.Policy, protected bool, tags map[string]string, d *Desired) value.Value {
	fields := map[string]value.Value{
		"@Type":           value.String(typeName),
		"@DeletionPolicy": value.String(PolicyName(policy)),
		"@Protect":        value.Bool(protected),
	}
	if binding.Target != "" {
		fields["@Target"] = value.String(binding.Target)
	}
	if !d.Type.Unmarked {
		for _, key := range slices.Sorted(maps.Keys(tags)) {
			fields["@Tags."+key] = value.String(tags[key])
		}
	}
	return value.Map(fields)
}

// PolicyName spells a policy as a template would.
func PolicyName(policy template.Policy) string {
	if policy == template.Delete {
		return "Delete"
	}
	return string(policy)
}
