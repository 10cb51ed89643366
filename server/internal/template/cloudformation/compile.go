// Package cloudformation compiles CloudFormation templates, in JSON or YAML.
package cloudformation

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
)

// Name is this dialect's name.
const Name = "cloudformation"

const formatVersion = "2010-09-09"

// Compile checks all that can be checked without parameter values, and reports
// every problem in the order of the file. The template is nil if one of them is
// an error. The catalog describes the types that AWS does not.
func Compile(file string, source []byte, catalog template.Catalog) (*template.Template, template.Diagnostics) {
	return CompileSource(compiler.Read(file, source), catalog)
}

// CompileSource is Compile for a file that has been read.
func CompileSource(source compiler.Source, catalog template.Catalog) (*template.Template, template.Diagnostics) {
	if source.Root == nil {
		return nil, source.Sorted()
	}
	expandShortTags(source.Reporter, source.Root)
	// A template that needs a preprocessor is checked no further, as the preprocessor would have rewritten it.
	if refusePreprocessors(source.Reporter, source.Root) {
		return nil, source.Sorted()
	}
	p := &parser{catalog: catalog}
	p.Parser = compiler.NewParser(source, compiler.Dialect{
		Name: Name, Callee: p.callee, Function: p.function, If: "Fn::If", DescribeType: p.describeType,
		CheckName: checkName, DeletionPolicies: deletionPolicies, Loops: true, DynamicReferences: true,
	})
	p.template(source.Root)
	return p.Finish()
}

type parser struct {
	*compiler.Parser
	catalog    template.Catalog
	parameters []*parameter
	section    section
}

// section decides which functions are allowed.
type section uint8

const (
	elsewhere section = iota
	inRules
	inConditions
)

func (p *parser) template(root *document.Node) {
	p.Record(root, "a template", "section", "AWSTemplateFormatVersion", "Description", "Metadata", "Transform",
		"Parameters", "Rules", "Mappings", "Conditions", "Resources", "Outputs")
	if version := root.Get("AWSTemplateFormatVersion"); version != nil && version.Text != formatVersion {
		p.Errorf(version, "the only format version is %s.", formatVersion)
	}
	if resources := root.Get("Resources"); resources == nil || resources.Kind == document.Null {
		// On update, a file that was cut short would otherwise delete everything.
		p.Errorf(root, `the template has no resources. Add some under Resources, or write "Resources: {}" if none is meant.`)
	}
	if misplaced := root.Get("Metadata").Get(compiler.SettingsKey); misplaced != nil {
		p.KeyErrorf(misplaced, "Belay's settings apply to one resource. Move them to its Metadata.")
	}

	program := p.Program
	program.Description = p.Text(root.Get("Description"))
	program.ParameterSection = root.Get("Parameters")
	for _, n := range p.Fields(program.ParameterSection) {
		declared := p.parameter(n)
		p.parameters = append(p.parameters, declared)
		program.Parameters = append(program.Parameters, &declared.Parameter)
	}
	program.Mappings = p.Mappings(root.Get("Mappings"))
	program.Checks = append(program.Checks, refuseAmbiguousNames)

	p.section = inRules
	for _, n := range p.Fields(root.Get("Rules")) {
		program.Checks = append(program.Checks, p.rule(n).enforce)
	}
	p.section = inConditions
	program.Conditions = compiler.ParseEntries(p.Parser, root.Get("Conditions"), p.Expr)
	p.section = elsewhere
	program.Resources = compiler.ParseEntries(p.Parser, root.Get("Resources"), p.resource)
	program.Outputs = compiler.ParseEntries(p.Parser, root.Get("Outputs"), p.output)
}

// checkName allows only names that can be part of a logical path and of a Fn::Sub placeholder.
func checkName(name string) error {
	if strings.ContainsFunc(name, func(c rune) bool { return !compiler.IsAlphanumeric(c) && c != '_' && c != '-' }) {
		return errors.New("Use letters, digits, hyphens and underscores")
	}
	return nil
}

func refuseAmbiguousNames(b *compiler.Binder) {
	for _, name := range slices.Sorted(maps.Keys(b.Parameters)) {
		if resource := b.Resource(name); resource != nil {
			b.Add(resource.Body.Place.Errorf("a parameter is also named %q, so a Ref could mean either. Rename one.", name))
		}
	}
}
