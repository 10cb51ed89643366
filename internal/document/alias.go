package document

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// Aliases may add this many values, and so many more for each one written, so
// that a small file cannot take much memory while a large one can reuse freely.
const (
	aliasAllowance = 250_000
	aliasRatio     = 20
	// maxAliasBytes bounds the text that aliases repeat.
	maxAliasBytes = 4 * MaxBytes
)

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

type size struct{ values, bytes int }

// expansion measures what aliases stand for without expanding any.
type expansion struct {
	*builder
	anchors map[*yaml.Node]size // only those that have ended
	written int
	added   size
}

func (r *yamlReader) checkAliases(root *yaml.Node) *Diagnostic {
	_, problem := (&expansion{builder: &r.builder, anchors: map[*yaml.Node]size{}}).measure(root)
	return problem
}

func (e *expansion) measure(n *yaml.Node) (size, *Diagnostic) {
	e.written++
	if n.Kind == yaml.AliasNode {
		return e.measureAlias(n)
	}
	total := size{1, len(n.Value)}
	for _, child := range n.Content {
		part, problem := e.measure(child)
		if problem != nil {
			return size{}, problem
		}
		total = size{total.values + part.values, total.bytes + part.bytes}
	}
	if n.Anchor != "" {
		e.anchors[n] = total
	}
	return total, nil
}

func (e *expansion) measureAlias(n *yaml.Node) (size, *Diagnostic) {
	anchored, ended := e.anchors[n.Alias]
	if !ended {
		return size{}, e.errorf(startOf(n), "the alias *%s is inside its own anchor, so it would never end. Move it out.", n.Value)
	}
	e.added = size{e.added.values + anchored.values, e.added.bytes + anchored.bytes}
	if e.added.values > aliasAllowance+aliasRatio*e.written || e.added.bytes > maxAliasBytes {
		return size{}, e.errorf(startOf(n), "with *%s, aliases expand too far beyond the size of the file. Repeat less, or use a loop.",
			n.Value)
	}
	return anchored, nil
}

// merge replaces the "<<" field of n with the fields it names. A key written in
// n wins over a merged one, and an earlier map in a list over a later one.
func (r *yamlReader) merge(n, field *Node) *Diagnostic {
	sources := []*Node{field}
	if field.Kind == List && field.Tag == "" {
		sources = field.Children
	}
	present := make(map[string]bool, len(n.Children))
	for _, child := range n.Children {
		present[child.Key] = child != field
	}
	var merged []*Node
	for _, source := range sources {
		if source.Kind != Map || source.Tag != "" {
			return r.errorf(source.at, "<< merges a map or a list of maps, without a tag. Point it at one, or quote the key.")
		}
		for _, child := range source.Children {
			if !present[child.Key] {
				present[child.Key] = true
				child.parent = n
				merged = append(merged, child)
			}
		}
	}
	// The field is already gone if a quoted "<<" came before it.
	if at := slices.Index(n.Children, field); at >= 0 {
		n.Children = slices.Replace(n.Children, at, at+1, merged...)
	}
	return nil
}
