package cloudformation

import (
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template/compiler"
)

const (
	languageExtensions = "AWS::LanguageExtensions"
	samPrefix          = "AWS::Serverless"
	rainPrefix         = "Rain::"

	needsSAM  = "%s needs AWS SAM, which Belay does not run. Deploy the template that SAM produces from this one."
	needsRain = "%s needs Rain, which Belay does not run. Deploy the output of `rain pkg`."
)

// refusePreprocessors reports each use of SAM, Rain or a macro, and whether
// there was one.
func refusePreprocessors(r *compiler.Reporter, root *document.Node) bool {
	before := r.Errors
	for _, transform := range compiler.OneOrMany(root.Get("Transform")) {
		if transform.Text != languageExtensions {
			refuseMacro(r, transform, "Transform")
		}
	}
	if section := root.Get("Rain"); section != nil {
		r.KeyErrorf(section, needsRain, "the Rain section")
	}
	if resources := root.Get("Resources"); resources != nil {
		for _, resource := range resources.Children {
			if typeName := resource.Get("Type"); typeName != nil && strings.HasPrefix(typeName.Text, samPrefix+"::") {
				r.Errorf(typeName, needsSAM, typeName.Text)
			}
		}
	}
	refuseDirectives(r, root)
	return r.Errors > before
}

func refuseDirectives(r *compiler.Reporter, n *document.Node) {
	for _, child := range n.Children {
		switch {
		case strings.HasPrefix(child.Key, rainPrefix):
			r.KeyErrorf(child, needsRain, child.Key)
		case child.Key == "Fn::Transform":
			for _, transform := range compiler.OneOrMany(child) {
				refuseMacro(r, transform, child.Key)
			}
		default:
			refuseDirectives(r, child)
		}
	}
}

// refuseMacro takes a macro's name, or a map with its Name and Parameters.
func refuseMacro(r *compiler.Reporter, n *document.Node, via string) {
	name := n.Text
	if field := n.Get("Name"); field != nil {
		name = field.Text
	}
	switch {
	case strings.HasPrefix(name, samPrefix):
		r.Errorf(n, needsSAM, name)
	case name == "AWS::Include":
		r.Errorf(n, "%s needs the macro AWS::Include, and Belay runs no macros. Paste the included text here, or use a nested stack.", via)
	default:
		r.Errorf(n, "%s needs the macro %q, and Belay runs no macros. Deploy the processed template instead.%s",
			via, name, r.Suggest(name, compiler.Among(languageExtensions)))
	}
}
