package cloudformation

import (
	"strings"

	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// expandShortTags rewrites "!Sub x" to {"Fn::Sub": "x"} throughout, so that the
// rest of the compiler sees one syntax. A misspelt tag becomes a misspelt
// function, which the parser reports.
func expandShortTags(r *reporter, n *document.Node) {
	for _, child := range n.Children {
		expandShortTags(r, child)
	}
	name := strings.TrimPrefix(n.Tag, "!")
	switch {
	case n.Tag == "":
	case name == "Ref" || name == "Condition" || strings.HasPrefix(name, rainPrefix):
		n.Wrap(name)
	case strings.HasPrefix(name, "!") || strings.Contains(name, ":"):
		r.errorf(n, "the tag %s means nothing in a template. Remove it, or use a function's short form, such as !Sub.", n.Tag)
	default:
		n.Wrap("Fn::" + name)
	}
}

// functionField returns the only field of a map that calls a function, or nil.
// Its key is the function's name and its value the argument.
func functionField(n *document.Node) *document.Node {
	if n == nil || n.Kind != value.KindMap || len(n.Children) != 1 {
		return nil
	}
	if field := n.Children[0]; field.Key == "Ref" || isFunctionName(field.Key) {
		return field
	}
	return nil
}

// isFunctionName also matches "fn::Sub" and "Fn:Sub", so that they are reported
// and not taken for data.
func isFunctionName(key string) bool {
	return len(key) > 3 && strings.EqualFold(key[:3], "fn:") && !isLoop(key)
}
