package document

import (
	"slices"
	"strconv"
	"strings"
)

// Kind is the type of a node.
type Kind uint8

// The kinds are those of JSON.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

// String names the kind as an error message would: "a list".
func (k Kind) String() string {
	return [...]string{"null", "a boolean", "a number", "a string", "a list", "a map"}[k]
}

// Node is one value of a document.
type Node struct {
	Kind Kind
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
	return n.Kind == Bool || n.Kind == Number || n.Kind == String
}

// Get returns a map's field, or nil. It may be called on nil. It searches the
// fields in order, so range over Children to visit a large map.
func (n *Node) Get(key string) *Node {
	if n == nil || n.Kind != Map {
		return nil
	}
	for _, child := range n.Children {
		if child.Key == key {
			return child
		}
	}
	return nil
}

// Wrap turns the node into a map whose only field, key, holds what the node
// held, less its tag. It is how a dialect rewrites "!Ref X" to {"Ref": "X"}.
func (n *Node) Wrap(key string) {
	inner := &Node{Kind: n.Kind, Text: n.Text, Key: key, Children: n.Children, parent: n, at: n.at, keyAt: n.at}
	for _, child := range inner.Children {
		child.parent = inner
	}
	n.Kind = Map
	n.Tag = ""
	n.Text = ""
	n.Children = []*Node{inner}
}

// Place says where the value starts. What an alias brought in has the position
// of its anchored text and the path of its use.
func (n *Node) Place() Place { return n.placeAt(n.at) }

// KeyPlace says where the node's key is. Without a key, it is Place.
func (n *Node) KeyPlace() Place {
	if n.keyAt.line == 0 {
		return n.Place()
	}
	return n.placeAt(n.keyAt)
}

func (n *Node) placeAt(at position) Place {
	steps := make([]*Node, 0, 16)
	for ; n.parent.parent != nil; n = n.parent {
		steps = append(steps, n)
	}
	path := make([]byte, 0, 128)
	for _, step := range slices.Backward(steps) {
		switch {
		case step.parent.Kind == List:
			path = append(strconv.AppendInt(append(path, '['), int64(step.index), 10), ']')
		case len(path) == 0:
			path = append(path, clip(step.Key)...)
		default:
			path = append(append(path, '.'), clip(step.Key)...)
		}
	}
	return Place{File: n.parent.Text, Line: int(at.line), Column: int(at.column), Path: string(path)}
}

// clip keeps a huge key from being copied into the path of all that it holds.
func clip(key string) string {
	const longest = 256
	if len(key) <= longest {
		return key
	}
	return strings.ToValidUTF8(key[:longest], "") + "..."
}
