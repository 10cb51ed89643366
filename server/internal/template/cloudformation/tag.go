package cloudformation

import (
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
)

// expandShortTags rewrites "!Sub x" to {"Fn::Sub": "x"} throughout, so that the
// rest of the compiler sees one syntax. A misspelt tag becomes a misspelt
// function, which the parser reports.
func expandShortTags(r *compiler.Reporter, n *document.Node) {
	for _, child := range n.Children {
		expandShortTags(r, child)
	}
	name := strings.TrimPrefix(n.Tag, "!")
	switch {
	case n.Tag == "":
	case name == "Ref" || name == "Condition" || strings.HasPrefix(name, rainPrefix):
		n.Wrap(name)
	case strings.HasPrefix(name, "!") || strings.Contains(name, ":"):
		r.Errorf(n, "the tag %s means nothing in a template. Remove it, or use a function's short form, such as !Sub.", n.Tag)
	default:
		n.Wrap("Fn::" + name)
	}
}
