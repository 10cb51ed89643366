package heat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// environment is the stack's environment files, merged.
type environment struct {
	// parameters are for the stack's own template, and defaults for every one.
	parameters, defaults map[string]setting
	encrypted            map[string]bool
	strategies           map[string]string // by parameter, or "default"
	registry
}

// setting is a parameter's value in each file that has one, in order.
type setting []*document.Node

var mergeStrategies = []string{"overwrite", "merge", "deep_merge"}

func (p *parser) readEnvironments() *environment {
	e := &environment{
		parameters: map[string]setting{}, defaults: map[string]setting{},
		encrypted: map[string]bool{}, strategies: map[string]string{}, registry: newRegistry(p.AWS),
	}
	for _, name := range p.Environments {
		content, ok := p.read(name, template.Place{})
		if !ok {
			continue
		}
		root, problems := document.Parse(name, content)
		for _, problem := range problems {
			p.Add(problem)
		}
		if root != nil && root.Kind != document.Null && readAsHeat(p.Reporter, root) {
			p.addEnvironment(e, root)
		}
	}
	return e
}

func (p *parser) addEnvironment(e *environment, root *document.Node) {
	if !p.Record(root, "an environment", "section", "parameters", "parameter_defaults", "resource_registry",
		"encrypted_param_names", "event_sinks", "parameter_merge_strategies") {
		return
	}
	for section, settings := range map[string]map[string]setting{"parameters": e.parameters, "parameter_defaults": e.defaults} {
		for _, n := range p.Fields(root.Get(section)) {
			if n.Kind != document.Null {
				settings[n.Key] = append(settings[n.Key], n)
			}
		}
	}
	for _, n := range compiler.OneOrMany(root.Get("encrypted_param_names")) {
		e.encrypted[p.Text(n)] = true
	}
	for _, n := range p.Fields(root.Get("parameter_merge_strategies")) {
		e.strategies[n.Key] = n.Text
		if !slices.Contains(mergeStrategies, n.Text) {
			p.Errorf(n, "a strategy is one of %s.", strings.Join(mergeStrategies, ", "))
		}
	}
	if sinks := root.Get("event_sinks"); len(compiler.OneOrMany(sinks)) > 0 {
		warning := sinks.KeyPlace().Warningf("Belay sends events to no sink. Follow them among the stack's events.")
		p.Add(template.Remedied(warning, remedy.ListEvents.Remedy()))
	}
	p.addRegistry(&e.registry, root.Get("resource_registry"))
}

// preset returns what the environment gives a parameter, or null.
func (p *parser) preset(d *parameter) value.Value {
	e := p.environment
	nodes := e.defaults[d.Name]
	if own := e.parameters[d.Name]; own != nil && !p.Nested {
		nodes = own
	}
	strategy := cmp.Or(e.strategies[d.Name], e.strategies["default"], "overwrite")
	if strategy == "overwrite" && len(nodes) > 1 {
		nodes = nodes[len(nodes)-1:]
	}
	var merged value.Value
	for _, n := range nodes {
		typed, err := d.convert(template.ValueOf(n).SensitiveIf(d.Sensitive))
		if err != nil {
			p.Errorf(n, "%v.", err)
			return value.Null()
		}
		merged = mergeSettings(merged, typed, strategy == "deep_merge").SensitiveIf(d.Sensitive)
	}
	return merged
}

// mergeSettings appends to text and to lists, and adds to maps.
func mergeSettings(earlier, later value.Value, deep bool) value.Value {
	switch {
	case earlier.Kind() != later.Kind():
		return later
	case later.Kind() == value.KindString:
		return value.String(earlier.Text() + later.Text())
	case later.Kind() == value.KindList:
		return value.List(slices.Concat(earlier.Items(), later.Items())...)
	case later.Kind() != value.KindMap:
		return later
	}
	fields := earlier.Fields()
	for key, field := range later.Fields() {
		if deep {
			field = mergeSettings(fields[key], field, deep)
		}
		fields[key] = field
	}
	return value.Map(fields)
}

// checkPresets reports an environment's parameters that the template does not declare. Its
// parameter_defaults are not checked, as they may be meant for another template.
func (p *parser) checkPresets(declared map[string]bool) {
	for name, nodes := range p.environment.parameters {
		if !declared[name] && !p.Nested {
			p.KeyErrorf(nodes[0], "the template has no parameter %q.%s", name,
				cmp.Or(p.Suggest(name, compiler.KeysOf(declared)), " If it is for a nested template, move it to parameter_defaults."))
		}
	}
}
