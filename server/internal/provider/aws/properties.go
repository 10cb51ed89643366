package aws

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

// text returns a property as the SDK takes it: nil if it is absent.
func text(properties value.Value, name string) *string {
	if given := properties.Get(name); !given.IsNull() {
		return aws.String(textOf(given))
	}
	return nil
}

func texts(properties value.Value, name string) []string {
	var all []string
	for _, item := range properties.Get(name).Items() {
		all = append(all, item.Text())
	}
	return all
}

func flag(properties value.Value, name string) bool {
	set, _ := properties.Get(name).AsBool()
	return set
}

func attribute(field *string) value.Value { return value.String(aws.ToString(field)) }

// given returns those of the named properties that are set or may yet be.
func given(properties value.Value, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return properties.Get(name).IsNull() })
}

// without returns the items that are not excluded.
func without(items, excluded []string) []string {
	var kept []string
	for _, item := range items {
		if !slices.Contains(excluded, item) && !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// memberChanges returns what brings a list property's current members to the
// object's. Members that we never asked for stay. fallback stands for an empty list.
func memberChanges(object provider.Object, property string, current []string, fallback ...string) (add, remove []string) {
	members := func(spec provider.Spec) []string {
		if listed := texts(spec.Properties, property); len(listed) > 0 {
			return listed
		}
		return fallback
	}
	var earlier []string
	for _, spec := range object.Earlier {
		earlier = append(earlier, members(spec)...)
	}
	wanted := members(object.Spec)
	others := without(current, earlier)
	return without(wanted, current), without(current, slices.Concat(wanted, others))
}

// reconcile removes and then adds the members that [memberChanges] names.
func reconcile(object provider.Object, property string, current []string, add, remove func(member string) error) error {
	added, removed := memberChanges(object, property, current)
	if err := each(removed, remove); err != nil {
		return err
	}
	return each(added, add)
}

func each[Item any](items []Item, do func(Item) error) error {
	for _, item := range items {
		if err := do(item); err != nil {
			return err
		}
	}
	return nil
}

// withResets returns the properties with those that an update removes set as given.
func withResets(object provider.Object, resets args) value.Value {
	resets = maps.Clone(resets)
	maps.DeleteFunc(resets, func(name string, _ any) bool { return !object.Changed(name) || !object.Properties.Get(name).IsNull() })
	return with(object.Properties, resets)
}

// specs returns all that an object may reflect, the wanted one last.
func specs(object provider.Object) []provider.Spec {
	return append(slices.Clone(object.Earlier), object.Spec)
}

// everListed returns the items that a list property has in any of the object's specs.
func everListed(object provider.Object, property string) []value.Value {
	var items []value.Value
	for _, spec := range specs(object) {
		items = append(items, spec.Properties.Get(property).Items()...)
	}
	return items
}

// ifDue is one step of a configure function. runDue takes it only if it is due.
type ifDue struct {
	due  bool
	take func() error
}

func runDue(steps ...ifDue) error {
	return each(steps, func(step ifDue) error {
		if !step.due {
			return nil
		}
		return step.take()
	})
}

// uniqueName joins the parts of a name, and is unknown or sensitive if one is.
func uniqueName(namespace string, parts ...value.Value) value.Value {
	whole := value.List(parts...)
	if !whole.Known() {
		return value.Unknown()
	}
	words := []string{namespace}
	for _, part := range parts {
		words = append(words, part.Text())
	}
	return value.String(strings.Join(words, " ")).SensitiveIf(whole.HasSensitive())
}

// network clears a block's host bits, as EC2 does before it stores one.
func network(block value.Value) value.Value {
	prefix, err := netip.ParsePrefix(block.Text())
	if err != nil {
		return block
	}
	return value.String(prefix.Masked().String()).SensitiveIf(block.IsSensitive())
}

// among returns the items that are also in the others.
func among(items, others []string) []string { return without(items, without(items, others)) }
