// Package awsspec describes every AWS resource type: its properties at any
// depth, which are required, which force a replacement, and its attributes.
//
// The facts come from the npm package @aws-cdk/aws-service-spec, copyright
// Amazon.com, Inc. or its affiliates, under the Apache License 2.0. The command
// in ./generate reduces them to the embedded table and says how to refresh it.
//
// The table is unpacked on first use, and each type is decoded when it is first
// asked for. What this package returns is shared and must not be changed.
package awsspec

import (
	"maps"
	"slices"
	"strings"
)

// Type is one resource type.
type Type struct {
	Name string
	Object
	// Attributes are the sorted names that Fn::GetAtt takes.
	Attributes []string
	// AttributePrefixes allow any attribute that starts with one of them, such as "Outputs.".
	AttributePrefixes []string
}

// Object is a fixed set of properties: a resource's own, or a nested one.
type Object struct {
	Properties map[string]Property
}

// Property is one field of an Object.
type Property struct {
	Shape
	Required bool
	Replaces Replacement
}

// Replacement says whether changing a property makes a new object.
type Replacement uint8

// The answers. Sometimes means that it depends on the old and new values.
const (
	Never Replacement = iota
	Sometimes
	Always
)

// Shape is the structure of a value. Shapes may be recursive.
type Shape struct {
	Kind    Kind
	Element *Shape  // of a List or Map
	Object  *Object // of a Struct
}

// Kind is the outermost structure of a value.
type Kind uint8

// The kinds. Scalars are not told apart, as CloudFormation converts among them.
const (
	Any Kind = iota
	Scalar
	List
	Map
	Struct
)

// Lookup returns the type with exactly this name.
func Lookup(name string) (*Type, bool) {
	decode, ok := load().types[name]
	if !ok {
		return nil, false
	}
	return decode(), true
}

// Names returns the sorted name of every type.
func Names() []string { return load().names }

// HasAttribute reports whether Fn::GetAtt takes this dotted name.
func (t *Type) HasAttribute(name string) bool {
	return slices.Contains(t.Attributes, name) ||
		slices.ContainsFunc(t.AttributePrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// PropertyNames returns the sorted name of every property.
func (o *Object) PropertyNames() []string { return slices.Sorted(maps.Keys(o.Properties)) }

// Required returns the sorted names of the properties that must be set.
func (o *Object) Required() []string {
	return o.namesWhere(func(p Property) bool { return p.Required })
}

// Replacing returns the sorted names of the properties that always replace.
func (o *Object) Replacing() []string {
	return o.namesWhere(func(p Property) bool { return p.Replaces == Always })
}

func (o *Object) namesWhere(match func(Property) bool) []string {
	var names []string
	for name, property := range o.Properties {
		if match(property) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
