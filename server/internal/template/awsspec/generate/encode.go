package main

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The database builds in the type of a tag instead of defining it.
const tagID = "tag"

var tag = entity{Properties: map[string]field{
	"Key":   {Type: fieldType{Type: "string"}, Required: true},
	"Value": {Type: fieldType{Type: "string"}},
}}

// encodeTable writes the format that package awsspec documents and reads.
func encodeTable(s spec) string {
	var lines []string
	for _, resource := range s.resources {
		// SAM's types exist only for its transform to rewrite.
		if resource.Transform == "" {
			lines = append(lines, (&typeEncoder{spec: s}).encode(resource))
		}
	}
	slices.Sort(lines)
	return fmt.Sprintf("# From @aws-cdk/aws-service-spec %s, Apache-2.0.\n%s\n", s.version, strings.Join(lines, "\n"))
}

type typeEncoder struct {
	spec
	nested []string // IDs of the definitions met so far; the first is object 1
}

func (e *typeEncoder) encode(resource entity) string {
	attributes := e.attributes("", resource.Attributes, nil)
	slices.Sort(attributes)
	columns := []string{resource.TypeName, strings.Join(slices.Compact(attributes), " "), e.object(resource)}
	for i := 0; i < len(e.nested); i++ { //nolint:intrange // it grows as objects are encoded
		columns = append(columns, e.object(e.definition(e.nested[i])))
	}
	return strings.Join(columns, "\t")
}

func (e *typeEncoder) definition(id string) entity {
	if id == tagID {
		return tag
	}
	return e.definitions[id]
}

// attributes flattens structured attributes to the dotted names that reach
// into them. within holds the definitions being flattened, as some recur.
func (e *typeEncoder) attributes(prefix string, fields map[string]field, within []string) []string {
	var names []string
	for name, f := range fields {
		name = prefix + name
		names = append(names, name)
		switch id := f.Type.Reference.ID; {
		case f.Type.Type == "map" || f.Type.Type == "json":
			names = append(names, name+".")
		case f.Type.Type == "ref" && !slices.Contains(within, id):
			names = append(names, e.attributes(name+".", e.definitions[id].Properties, append(within, id))...)
		}
	}
	return names
}

func (e *typeEncoder) object(object entity) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		property := object.Properties[name]
		word := name + "="
		if property.Required {
			word += "!"
		}
		switch property.CausesReplacement {
		case "yes":
			word += "R"
		case "maybe":
			word += "r"
		}
		words = append(words, word+e.shape(property.Type))
	}
	return strings.Join(words, " ")
}

func (e *typeEncoder) shape(t fieldType) string {
	switch t.Type {
	case "string", "integer", "number", "boolean", "date-time":
		return "s"
	case "array":
		return "[" + e.shape(*t.Element)
	case "map":
		return "{" + e.shape(*t.Element)
	case "tag":
		return e.number(tagID)
	case "ref":
		if len(e.definitions[t.Reference.ID].Properties) > 0 {
			return e.number(t.Reference.ID)
		}
	}
	return "*"
}

func (e *typeEncoder) number(id string) string {
	if !slices.Contains(e.nested, id) {
		e.nested = append(e.nested, id)
	}
	return strconv.Itoa(slices.Index(e.nested, id) + 1)
}
