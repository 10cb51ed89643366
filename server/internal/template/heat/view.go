package heat

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// view reads a declared resource through whatever it compiled to.
type view interface {
	ref(template.Resolver) (value.Value, error)
	// attribute takes a name, and a path into what that names.
	attribute(resolver template.Resolver, name string, path []value.Value) (value.Value, error)
	// attributes returns a map of them all.
	attributes(template.Resolver) (value.Value, error)
}

// attribute is get_attr, less the resource's name.
func attribute(v view, resolver template.Resolver, path []value.Value) (value.Value, error) {
	switch {
	case len(path) == 0:
		return v.attributes(resolver)
	case path[0].IsUnknown():
		return path[0], nil
	case path[0].IsSensitive():
		return value.Null(), errors.New("the name of an attribute cannot come from a secret. Use a parameter that is not secret")
	case !path[0].IsScalar():
		return value.Null(), compiler.MustBe("the name of an attribute", "text", path[0])
	}
	return v.attribute(resolver, path[0].Text(), path[1:])
}

// collect returns a map of the attributes with these names.
func collect(v view, resolver template.Resolver, names ...string) (_ value.Value, err error) {
	fields := make(map[string]value.Value, len(names))
	for _, name := range names {
		fields[name], err = v.attribute(resolver, name, nil)
		if err != nil {
			return value.Null(), err
		}
	}
	return value.Map(fields), nil
}

// plainView is a resource that a provider serves.
type plainView struct {
	id    string
	names []string // of its attributes
}

func (v plainView) ref(resolver template.Resolver) (value.Value, error) { return resolver.Ref(v.id) }

func (v plainView) attribute(resolver template.Resolver, name string, path []value.Value) (value.Value, error) {
	whole, err := resolver.Attribute(v.id, name)
	return follow(whole, path, value.Null()), err
}

func (v plainView) attributes(resolver template.Resolver) (value.Value, error) {
	return collect(v, resolver, slices.DeleteFunc(slices.Clone(v.names), func(name string) bool { return name == "show" })...)
}

// nestedView is a resource whose type is a template. Its outputs are its attributes.
type nestedView struct{ id string }

// ref returns the output OS::stack_id if the template has one, which lets it stand in for one
// of its resources. Otherwise it returns the nested stack's own Ref.
func (v nestedView) ref(resolver template.Resolver) (value.Value, error) {
	outputs, err := v.attributes(resolver)
	if id := follow(outputs, []value.Value{value.String("OS::stack_id")}, value.Null()); err != nil || !id.IsNull() {
		return id, err
	}
	return resolver.Ref(v.id)
}

func (v nestedView) attribute(resolver template.Resolver, name string, path []value.Value) (value.Value, error) {
	outputs, err := v.attributes(resolver)
	output, found := outputs.Lookup(name)
	switch {
	case err != nil || outputs.IsUnknown():
		return outputs, err
	case !found && strings.HasPrefix(name, "resource."):
		return output, fmt.Errorf("Belay does not read the resources inside %s. Give its template an output for %s", v.id, name)
	case !found:
		return output, fmt.Errorf("the template of %s has no output %q.%s", v.id, name, template.DidYouMean(name, outputs.Keys()))
	}
	return follow(output, path, value.Null()), nil
}

func (v nestedView) attributes(resolver template.Resolver) (value.Value, error) {
	return resolver.Attribute(v.id, "Outputs")
}

// groupView is an OS::Heat::ResourceGroup.
type groupView struct {
	id      string
	names   []string
	members []view
	removed []string
}

func (g *groupView) ref(resolver template.Resolver) (value.Value, error) { return resolver.Ref(g.id) }

func (g *groupView) attributes(resolver template.Resolver) (value.Value, error) {
	return collect(g, resolver, "refs", "refs_map", "removed_rsrc_list")
}

func (g *groupView) attribute(resolver template.Resolver, name string, path []value.Value) (value.Value, error) {
	if member, ok := strings.CutPrefix(name, "resource."); ok {
		return g.memberAttribute(resolver, member, path)
	}
	read := func(member view) (value.Value, error) { return member.attribute(resolver, name, path) }
	var into []value.Value // the path into the result, where it is not one into each member
	switch name {
	case "removed_rsrc_list":
		return follow(value.Strings(g.removed...), path, value.Null()), nil
	case "refs", "refs_map":
		read = func(member view) (value.Value, error) { return member.ref(resolver) }
		into = path
	case "attributes":
		if len(path) == 0 {
			return value.Null(), errors.New(`"attributes" needs the name of one after it`)
		}
		read = func(member view) (value.Value, error) { return attribute(member, resolver, path) }
	}
	items := make([]value.Value, len(g.members))
	byName := map[string]value.Value{}
	for i, member := range g.members {
		var err error
		items[i], err = read(member)
		if err != nil {
			return value.Null(), err
		}
		byName[g.names[i]] = items[i]
	}
	if name == "refs_map" || name == "attributes" {
		return follow(value.Map(byName), into, value.Null()), nil
	}
	return follow(value.List(items...), into, value.Null()), nil
}

// memberAttribute takes "N" or "N.attribute".
func (g *groupView) memberAttribute(resolver template.Resolver, dotted string, path []value.Value) (value.Value, error) {
	member, name, named := strings.Cut(dotted, ".")
	switch at := slices.Index(g.names, member); {
	case at < 0:
		return value.Null(), fmt.Errorf("%s has no member %q", g.id, member)
	case named:
		return g.members[at].attribute(resolver, name, path)
	case len(path) > 0:
		return attribute(g.members[at], resolver, path)
	default:
		return g.members[at].ref(resolver)
	}
}
