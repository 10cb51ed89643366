package aws

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/value"
)

// The commonest declarations.
var (
	fixedString    = provider.Property{Kind: provider.String, Replaces: true}
	requiredString = provider.Property{Kind: provider.String, Replaces: true, Required: true}
	offByDefault   = provider.Property{Kind: provider.Bool, Default: value.Bool(false)}
)

// text returns a property as the SDK takes it: nil if it is absent.
func text(properties value.Value, name string) *string {
	if given := properties.Get(name); !given.IsNull() {
		return aws.String(given.Text())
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

// uniqueName joins the parts of a name, and is unknown or sensitive if one is.
func uniqueName(namespace string, parts ...value.Value) value.Value {
	name, whole := namespace, value.List(parts...)
	if !whole.Known() {
		return value.Unknown()
	}
	for _, part := range parts {
		name += " " + part.Text()
	}
	return value.String(name).SensitiveIf(whole.HasSensitive())
}

// network clears a block's host bits, as EC2 does before it stores one.
func network(block value.Value) value.Value {
	prefix, err := netip.ParsePrefix(block.Text())
	if err != nil {
		return block
	}
	return value.String(prefix.Masked().String()).SensitiveIf(block.IsSensitive())
}

// rule is one check of a type's properties.
type rule = func(properties value.Value) []provider.Problem

func rules(all ...rule) rule {
	return func(properties value.Value) []provider.Problem {
		var problems []provider.Problem
		for _, check := range all {
			problems = append(problems, check(properties)...)
		}
		return problems
	}
}

// scalarRule checks a property once it is known. want completes "must be".
func scalarRule(name, want string, valid func(string) bool) rule {
	return func(properties value.Value) []provider.Problem {
		if v := properties.Get(name); v.IsScalar() && !valid(v.Text()) {
			return []provider.Problem{provider.Problemf(name, "must be %s, but is %s.", want, v)}
		}
		return nil
	}
}

func oneOf(name string, allowed ...string) rule {
	return scalarRule(name, strings.Join(allowed, " or "), func(v string) bool { return slices.Contains(allowed, v) })
}

func ipv4Block(name string) rule {
	return scalarRule(name, "an IPv4 block such as 10.0.0.0/16", func(v string) bool {
		prefix, err := netip.ParsePrefix(v)
		return err == nil && prefix.Addr().Is4()
	})
}

func ipv6Block(name string) rule {
	return scalarRule(name, "an IPv6 block such as 2001:db8::/64", func(v string) bool {
		prefix, err := netip.ParsePrefix(v)
		return err == nil && prefix.Addr().Is6()
	})
}

// atMostOne lets unknowns pass, since they may turn out to be absent.
func atMostOne(names ...string) rule {
	return func(properties value.Value) []provider.Problem {
		set := slices.DeleteFunc(given(properties, names...), func(name string) bool { return properties.Get(name).IsUnknown() })
		if len(set) > 1 {
			return []provider.Problem{provider.Problemf(set[1], "cannot be given with %s. Keep one of them.", set[0])}
		}
		return nil
	}
}

func exactlyOne(names ...string) rule {
	return func(properties value.Value) []provider.Problem {
		if len(given(properties, names...)) == 0 {
			return []provider.Problem{provider.Problemf("", "needs one of %s.", strings.Join(names, ", "))}
		}
		return atMostOne(names...)(properties)
	}
}
