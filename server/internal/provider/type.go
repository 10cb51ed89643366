package provider

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Type declares a resource type. Its functions are pure, and must cope with
// properties that are unknown, at any depth.
type Type struct {
	Name string
	// Properties are those the handler implements. Any other is refused.
	Properties map[string]Property
	Attributes map[string]Attribute
	// Open admits any property and gives null for any attribute.
	Open bool
	// Freeform types are Open, but have just the attributes that Read reports. An
	// update may change any of them, and the Ref too: the old object is then deleted.
	Freeform bool
	// Lacks names properties that the type has elsewhere. They validate, and a
	// plan refuses them.
	Lacks []string
	// Fallback types have no handler of their own, and go through the target's
	// general API. They are many, so a listing may sum them up.
	Fallback bool

	// Check finds what is wrong beyond each property's kind. Optional.
	Check func(properties value.Value) []Problem
	// Replaces names changed properties that force a replacement in this case,
	// though they do not always. Optional.
	Replaces func(before, after value.Value) []string
	// ReplacesOnRequest names the properties whose change replaces the object in Belay,
	// but not in the system that the template was written for. Its author does not
	// expect to lose data, so a plan refuses that replacement unless it is asked for.
	ReplacesOnRequest []string
	// Warn finds what may surprise whoever creates or changes such an object. Optional.
	Warn func(properties value.Value, stack Holdings) []Problem
	// UniqueName returns what no two objects of a target can share, with its
	// namespace: "path etc/motd". It is null when the target picks the name, and
	// unknown or sensitive when a part of it is. Optional.
	UniqueName func(properties value.Value) value.Value
	// Attachments names what an object holds that another of its path cannot be without,
	// such as a server's ports. Its handler is then a [Detacher]. Optional.
	Attachments func(from, to value.Value) []string
	// Predict returns the outputs that follow from the properties alone, so that
	// a plan can show them. Optional.
	Predict func(properties value.Value) Outputs

	// Unmarked objects have nowhere to carry a mark or tags.
	Unmarked bool
	// Dataless objects may be deleted before their replacement is made.
	Dataless bool
	// Stops says that its handlers are Stoppers, which is then worth a connection to retain an object.
	Stops bool
	// SurvivesRestart objects stay in place when a restarter replaces what they depend on.
	SurvivesRestart bool
	// Follows is set if what an object uses can be deleted under it, and an update
	// then gives it the replacement.
	Follows bool
	// Entangled objects of one path act on the same things, so deleting a broken
	// one after its successor is made would undo the successor.
	Entangled bool
	// Undoes reports whether deleting an object would undo its successor, given the
	// properties of each. Such an object is deleted first.
	Undoes func(old, next value.Value) bool
	// Rolls names the properties whose change an UpdatePolicy would act on. Belay
	// does not, so with such a policy it refuses to change them.
	Rolls []string
	// Alters names the types whose attributes change when one of these is made on
	// them, as an instance's address does. Such a dependency is then read again.
	Alters []string
	// Lag is how long a new object may stay invisible. Until it has passed,
	// NotFound proves nothing.
	Lag time.Duration
	// Release is how long a call that fails as InUse is worth repeating.
	Release time.Duration
	// Timeout bounds the wait for one action. Zero means an hour.
	Timeout time.Duration
}

// Holdings tells a type what else the stack of one of its objects has.
type Holdings interface {
	// Has reports whether id is the ID, the Ref or an attribute of one of the
	// stack's objects of a type, on the same account.
	Has(typeName, id string) bool
}

// Kind is the type that a property's value is converted to.
type Kind uint8

// The kinds. Scalars convert freely, as they do in CloudFormation.
const (
	Any Kind = iota
	String
	Bool
	Integer
	Number
	List
	StringList
	Map
)

// Property declares one top-level property.
type Property struct {
	Kind     Kind
	Required bool
	Replaces bool
	// Default stands in for an absent value, so spelling it out changes nothing.
	Default value.Value
}

// Attribute declares one attribute.
type Attribute struct {
	// Volatile attributes can be changed by an update in place.
	Volatile bool
	// Birthmark attributes never change, and differ in any later object of the same ID.
	Birthmark bool
}

// Problem is something wrong with a resource's properties. Its message shows
// values only through their String method, which masks secrets.
type Problem struct {
	Property string // top-level; empty for the resource as a whole
	Message  string
}

// Problemf returns a problem with a property.
func Problemf(property, format string, args ...any) Problem {
	return Problem{Property: property, Message: fmt.Sprintf(format, args...)}
}

// Prepare checks properties and returns them in the form handlers get: each of
// its declared kind, with defaults filled in and nulls left out.
func (t *Type) Prepare(properties value.Value) (value.Value, []Problem) {
	if t.Open && t.Check != nil {
		return properties, t.Check(properties)
	} else if t.Open {
		return properties, nil
	}
	var problems []Problem
	for _, name := range properties.Keys() {
		if _, ok := t.Properties[name]; !ok {
			names := slices.Sorted(maps.Keys(t.Properties))
			problems = append(problems, Problemf(name,
				"Belay does not support the property %s of %s.%s", name, t.Name, template.DidYouMean(name, names)))
		}
	}
	fields := map[string]value.Value{}
	for name, property := range t.Properties {
		given := properties.Get(name)
		if given.IsNull() {
			given = property.Default
		}
		if given.IsNull() {
			if property.Required {
				problems = append(problems, Problemf(name, "%s needs the property %s.", t.Name, name))
			}
			continue
		}
		converted, ok := property.Kind.Convert(given)
		if !ok {
			problems = append(problems, Problemf(name, "must be %s, but is %s.", property.Kind, given))
		}
		fields[name] = converted
	}
	prepared := value.Map(fields)
	if len(problems) == 0 && t.Check != nil {
		problems = t.Check(prepared)
	}
	return prepared, problems
}

// Replacing returns, in order, the changed properties that force a replacement.
func (t *Type) Replacing(before, after value.Value) []string {
	var names []string
	for name, property := range t.Properties {
		if property.Replaces && !before.Get(name).Equal(after.Get(name)) {
			names = append(names, name)
		}
	}
	if t.Replaces != nil {
		names = append(names, t.Replaces(before, after)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Owns is the ownership rule. A matching name or ID proves nothing. The handler
// of an unmarked type applies its own, and fails its Read as Foreign.
func (t *Type) Owns(object Object, state State) bool {
	return t.Unmarked || state.Mark.SameObject(object.Mark)
}

// Remade reports whether another object has taken the ID of the one whose outputs
// are on record. A birthmark that either lacks proves nothing.
func (t *Type) Remade(recorded, live Outputs) bool {
	for name, attribute := range t.Attributes {
		if was, is := recorded.Attributes[name].Text(), live.Attributes[name].Text(); attribute.Birthmark && was != "" && is != "" && was != is {
			return true
		}
	}
	return false
}

// Shape returns what a template compiler can check of the type.
func (t *Type) Shape() template.Shape {
	shape := template.Shape{
		Properties:   append(slices.Sorted(maps.Keys(t.Properties)), t.Lacks...),
		Attributes:   slices.Sorted(maps.Keys(t.Attributes)),
		AnyProperty:  t.Open,
		AnyAttribute: t.Open,
	}
	for _, name := range shape.Properties {
		if t.Properties[name].Required {
			shape.Required = append(shape.Required, name)
		}
	}
	return shape
}

func (k Kind) String() string {
	return [...]string{"anything", "a string", "true or false", "a whole number", "a number", "a list", "a list of strings", "a map"}[k]
}

// Convert returns v as this kind, and whether it can be one. An unknown can.
func (k Kind) Convert(v value.Value) (value.Value, bool) {
	if v.IsUnknown() || k == String && v.Kind() == value.KindString {
		return v, true
	}
	converted, ok := v, true
	switch k {
	case Any:
	case String:
		converted, ok = value.String(v.Text()), v.IsScalar()
	case Bool:
		var b bool
		b, ok = v.AsBool()
		converted = value.Bool(b)
	case Integer:
		var n int64
		n, ok = v.AsInt()
		converted = value.Int(n)
	case Number:
		var f float64
		f, ok = v.AsFloat()
		converted = value.Float(f)
	case List:
		ok = v.Kind() == value.KindList
	case StringList:
		items := slices.Clone(v.Items())
		ok = v.Kind() == value.KindList
		for i := 0; ok && i < len(items); i++ {
			items[i], ok = String.Convert(items[i])
		}
		converted = value.List(items...)
	case Map:
		ok = v.Kind() == value.KindMap
	}
	return converted.SensitiveIf(v.IsSensitive()), ok
}
