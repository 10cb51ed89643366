// Package cloudformation compiles CloudFormation templates, in JSON or YAML.
//
// There are three stages. The parser checks syntax and turns each expression
// into an [expr]. The binder settles all that arguments and facts decide, which
// leaves a [term] over resources alone. A term is evaluated during apply.
//
// Compile runs the binder once with every parameter and fact unknown, entering
// both branches of every Fn::If. That pass finds the bad references and cycles,
// so validation and deployment cannot disagree on what a name means.
package cloudformation

import (
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/document"
	"github.com/belay-run/belay/server/internal/value"
)

// Compile checks all that can be checked without parameter values, and reports
// every problem in the order of the file. The template is nil if one of them is
// an error. The catalog describes the types that AWS does not.
func Compile(file string, source []byte, catalog template.Catalog) (*template.Template, template.Diagnostics) {
	root, problems := document.Parse(file, source)
	if root == nil {
		return nil, problems
	}
	report := &reporter{}
	for _, problem := range problems {
		report.add(problem)
	}
	if root.Kind != value.KindMap || root.Tag != "" {
		report.errorf(root, "a template is a map with a Resources section, but this file is %s.", describeRoot(root))
		return nil, report.sorted()
	}
	expandShortTags(report, root)
	// What a preprocessor would have rewritten is not worth checking.
	if refusePreprocessors(report, root) {
		return nil, report.sorted()
	}

	p := &parser{reporter: report, catalog: catalog, types: map[string]*resourceType{}}
	compiled := p.template(root)
	compiled.File = file
	compiled.Types = p.program.check(report)
	if report.failed() {
		return nil, report.sorted()
	}
	return compiled, report.sorted()
}

func describeRoot(root *document.Node) string {
	switch {
	case root.Tag != "":
		return "tagged " + root.Tag
	case root.Kind == value.KindNull:
		return "empty"
	}
	return root.Kind.String()
}

// program is a parsed template. It implements template.Binder.
type program struct {
	root       *document.Node
	parameters []*parameter
	mappings   map[string]value.Value
	rules      []rule
	conditions []entry[*expr]
	resources  []entry[*resource]
	outputs    []entry[*output]
}

const formatVersion = "2010-09-09"

func (p *parser) template(root *document.Node) *template.Template {
	p.program = &program{root: root}
	p.record(root, "a template", "section", "AWSTemplateFormatVersion", "Description", "Metadata", "Transform",
		"Parameters", "Rules", "Mappings", "Conditions", "Resources", "Outputs")
	if version := root.Get("AWSTemplateFormatVersion"); version != nil && version.Text != formatVersion {
		p.errorf(version, "the only format version is %s.", formatVersion)
	}
	if resources := root.Get("Resources"); resources == nil || resources.Kind == value.KindNull {
		// On update, a file that was cut short would otherwise delete everything.
		p.errorf(root, `the template has no resources. Add some under Resources, or write "Resources: {}" if none is meant.`)
	}
	if misplaced := root.Get("Metadata").Get(settingsKey); misplaced != nil {
		p.keyErrorf(misplaced, "Belay's settings apply to one resource. Move them to its Metadata.")
	}

	compiled := &template.Template{Description: p.text(root.Get("Description")), Binder: p.program}
	for _, n := range p.fields(root.Get("Parameters")) {
		declared := p.parameter(n)
		p.program.parameters = append(p.program.parameters, declared)
		compiled.Parameters = append(compiled.Parameters, declared.Parameter)
	}
	p.program.mappings = p.mappings(root.Get("Mappings"))

	p.section = inRules
	for _, n := range p.fields(root.Get("Rules")) {
		p.program.rules = append(p.program.rules, p.rule(n))
	}
	p.section = inConditions
	p.program.conditions = parseEntries(p, root.Get("Conditions"), p.expr)
	p.section = elsewhere
	p.program.resources = parseEntries(p, root.Get("Resources"), p.resource)
	p.program.outputs = parseEntries(p, root.Get("Outputs"), p.output)
	compiled.Includes = p.includes
	return compiled
}
