package document

import (
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// Node is one value of a document.
type Node struct {
	// Kind is never value.KindUnknown.
	Kind value.Kind
	// Plain is set on a YAML scalar that has no quotes and no tag.
	Plain bool
	// Tag is an application's YAML tag, such as "!Ref". A scalar that has one
	// is always a string.
	Tag string
	// Text is a scalar's characters as written, and empty for null.
	Text string
	// Key is the node's key in its parent, if that is a map.
	Key string
	// Children are a list's items or a map's fields, in the order written.
	Children []*Node

	// The root's parent is a node of its own, whose Text is the file's name.
	parent    *Node
	index     int32 // in the parent, if that is a list
	at, keyAt position
}

type position struct{ line, column int32 }

// IsScalar reports whether the node is a boolean, number or string.
func (n *Node) IsScalar() bool {
	return n.Kind == value.KindBool || n.Kind == value.KindNumber || n.Kind == value.KindString
}

// Get returns a map's field, or nil. It may be called on nil. It searches the
// fields in order, so range over Children to visit a large map.
func (n *Node) Get(key string) *Node {
	if n == nil || n.Kind != value.KindMap {
		return nil
	}
	for _, child := range n.Children {
		if child.Key == key {
			return child
		}
	}
	return nil
}

// Value returns the node's data, without tags.
func (n *Node) Value() value.Value {
	switch n.Kind {
	case value.KindBool:
		return value.Bool(strings.EqualFold(n.Text, "true"))
	case value.KindNumber:
		number, _ := value.Number(n.Text)
		return number
	case value.KindString:
		return value.String(n.Text)
	case value.KindList:
		items := make([]value.Value, len(n.Children))
		for i, child := range n.Children {
			items[i] = child.Value()
		}
		return value.List(items...)
	case value.KindMap:
		fields := make(map[string]value.Value, len(n.Children))
		for _, child := range n.Children {
			fields[child.Key] = child.Value()
		}
		return value.Map(fields)
	default:
		return value.Null()
	}
}

// Wrap turns the node into a map whose only field, key, holds what the node
// held, less its tag. It is how a dialect rewrites "!Ref X" to {"Ref": "X"}.
func (n *Node) Wrap(key string) {
	inner := &Node{Kind: n.Kind, Text: n.Text, Key: key, Children: n.Children, parent: n, at: n.at, keyAt: n.at}
	for _, child := range inner.Children {
		child.parent = inner
	}
	n.Kind, n.Tag, n.Text, n.Children = value.KindMap, "", "", []*Node{inner}
}

// Place says where the value starts. What an alias brought in has the position
// of its anchored text and the path of its use.
func (n *Node) Place() template.Place { return n.placeAt(n.at) }

// KeyPlace says where the node's key is. Without a key, it is Place.
func (n *Node) KeyPlace() template.Place {
	if n.keyAt.line == 0 {
		return n.Place()
	}
	return n.placeAt(n.keyAt)
}

func (n *Node) placeAt(at position) template.Place {
	steps := make([]*Node, 0, 16)
	for ; n.parent.parent != nil; n = n.parent {
		steps = append(steps, n)
	}
	path := make([]byte, 0, 128)
	for _, step := range slices.Backward(steps) {
		switch {
		case step.parent.Kind == value.KindList:
			path = append(strconv.AppendInt(append(path, '['), int64(step.index), 10), ']')
		case len(path) == 0:
			path = append(path, clip(step.Key)...)
		default:
			path = append(append(path, '.'), clip(step.Key)...)
		}
	}
	return template.Place{File: n.parent.Text, Line: int(at.line), Column: int(at.column), Path: string(path)}
}

// clip keeps a huge key from being copied into the path of all that it holds.
func clip(key string) string {
	const longest = 256
	if len(key) <= longest {
		return key
	}
	return strings.ToValidUTF8(key[:longest], "") + "..."
}
