package awsspec

import (
	"compress/gzip"
	_ "embed"
	"io"
	"strconv"
	"strings"
	"sync"
)

// packed is gzipped text. After a comment that names its source, it has one
// line for each type, in order, with these columns between tabs:
//
//	name, attributes, object 0 (the resource), object 1, ...
//
// Words in a column are separated by spaces. An attribute that ends in a dot is
// a prefix. A property is NAME=FLAGS SHAPE without the space, where the flags
// are ! (required), R (replaces) and r (may replace), and a shape is s (scalar),
// * (anything), [SHAPE (list), {SHAPE (map) or the number of an object.
//
//go:embed table.tsv.gz
var packed string

type table struct {
	names []string
	types map[string]func() *Type
}

// load panics only if the embedded file is damaged, which the tests rule out.
var load = sync.OnceValue(func() table {
	var text strings.Builder
	reader, err := gzip.NewReader(strings.NewReader(packed))
	if err == nil {
		_, err = io.Copy(&text, reader)
	}
	if err != nil {
		panic("awsspec: unpack the table: " + err.Error())
	}
	t := table{types: map[string]func() *Type{}}
	for line := range strings.Lines(text.String()) {
		if name, _, isType := strings.Cut(line, "\t"); isType {
			t.names = append(t.names, name)
			t.types[name] = sync.OnceValue(func() *Type { return decodeType(line) })
		}
	}
	return t
})

func decodeType(line string) *Type {
	columns := strings.Split(line, "\t")
	t := &Type{Name: columns[0]}
	for attribute := range strings.FieldsSeq(columns[1]) {
		if strings.HasSuffix(attribute, ".") {
			t.AttributePrefixes = append(t.AttributePrefixes, attribute)
		} else {
			t.Attributes = append(t.Attributes, attribute)
		}
	}
	objects := make([]Object, len(columns)-2)
	for i, column := range columns[2:] {
		objects[i].Properties = map[string]Property{}
		for word := range strings.FieldsSeq(column) {
			name, code, _ := strings.Cut(word, "=")
			objects[i].Properties[name] = decodeProperty(code, objects)
		}
	}
	t.Object = objects[0]
	return t
}

func decodeProperty(code string, objects []Object) Property {
	var p Property
	code, p.Required = strings.CutPrefix(code, "!")
	switch code[0] {
	case 'R':
		p.Replaces = Always
		code = code[1:]
	case 'r':
		p.Replaces = Sometimes
		code = code[1:]
	}
	p.Shape = decodeShape(code, objects)
	return p
}

func decodeShape(code string, objects []Object) Shape {
	switch code[0] {
	case 's':
		return Shape{Kind: Scalar}
	case '[':
		return Shape{Kind: List, Element: new(decodeShape(code[1:], objects))}
	case '{':
		return Shape{Kind: Map, Element: new(decodeShape(code[1:], objects))}
	}
	if index, err := strconv.Atoi(code); err == nil {
		return Shape{Kind: Struct, Object: &objects[index]}
	}
	return Shape{Kind: Any}
}
