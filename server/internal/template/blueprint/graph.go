package blueprint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// pass is one translation of a blueprint.
type pass struct {
	*blueprint
	reporter
	// checking is set when there are no arguments, and every input is unknown.
	checking  bool
	arguments map[string]value.Value
	// needed names the inputs that the pass could not do without.
	needed map[string]bool
	byName map[string]*node

	steps   int
	budget  compiler.Budget
	reserve template.Reserve
	// exhausted is set once the pass has met a limit. It then only unwinds.
	exhausted bool
}

// entryWeight is about what a pass holds for one property of a node, or for one problem with it.
const entryWeight = 256

func newPass(b *blueprint, arguments map[string]value.Value, reserve template.Reserve) *pass {
	return &pass{blueprint: b, arguments: arguments, reserve: reserve, needed: map[string]bool{}, byName: map[string]*node{}}
}

// spend charges for what the text at n expands to, and reports whether to go on. It may wait for memory.
func (p *pass) spend(n *document.Node, weight int) bool {
	if p.exhausted {
		return false
	}
	err := p.budget.Spend(weight)
	if err == nil {
		err = p.reserve.Add(weight)
	}
	if err != nil {
		p.errorf(n, "%v.", err)
		p.exhausted = true
	}
	return err == nil
}

// unsupported names a feature that a deployment would have to do without.
func (p *pass) unsupported(n *document.Node, format string, args ...any) {
	problem := n.KeyPlace().Errorf("%s is not supported, so this cannot be deployed until it is taken out.", fmt.Sprintf(format, args...))
	problem.Warning = p.checking
	p.problems = append(p.problems, problem)
}

// notice warns of something that is safe to ignore. It warns only in Compile, so that Bind does not repeat it.
func (p *pass) notice(n *document.Node, format string, args ...any) {
	if p.checking {
		p.problems = append(p.problems, n.KeyPlace().Warningf(format, args...))
	}
}

// graph may return nil after an error.
func (p *pass) graph() *template.Graph {
	for _, section := range p.unserved {
		if len(section.Children) > 0 {
			p.unsupported(section, "the section %s", section.Key)
		}
	}
	for _, declared := range p.inputs.entries {
		p.only(declared, "type", "description", "default", "required", "hidden", "display_label", "display")
	}
	var nodes []*node
	clusters := 0
	for _, written := range p.nodes.entries {
		n := p.declare(written)
		if p.exhausted {
			return nil
		}
		for _, property := range p.fields(written.Get("properties")) {
			n.properties[property.Key] = property
		}
		nodes = append(nodes, n)
		p.byName[n.Key] = n
		if n.role == cluster {
			clusters++
		}
	}
	for _, n := range nodes {
		p.relate(n)
	}

	var resources []*template.Resource
	for _, n := range nodes {
		var resource *template.Resource
		switch {
		case n.role == cluster:
			resource = p.workspace(n)
		case n.isJob() && n.cluster != nil:
			resource = p.job(n)
		default:
			continue
		}
		if p.exhausted {
			return nil
		}
		resource.ID = n.Key
		resource.WrittenType = text(n.Get("type"))
		resource.Place = n.KeyPlace()
		resource.DependsOn = n.after
		resource.TargetOptional = clusters == 1
		resources = append(resources, resource)
	}
	ordered, cycles := template.Order(resources)
	for _, cycle := range cycles {
		p.errorf(p.byName[cycle[0]].Node, "these nodes wait for each other: %s. Remove one of the relationships.", cycle)
	}
	graph := &template.Graph{Resources: ordered}
	for _, written := range p.outputs.entries {
		expression := written.Get("value")
		p.only(written, "value", "description")
		if expression == nil {
			p.errorf(written, "an output needs a value.")
			continue
		}
		graph.Outputs = append(graph.Outputs, &template.Output{
			Name: written.Key, Description: strings.TrimSpace(text(written.Get("description"))), Place: written.KeyPlace(),
			Value: template.Constant{Value: p.eval(template.ValueOf(expression), site{at: expression})},
		})
	}
	return graph
}

// fromTarget are a cluster node's properties that the target's settings replace.
var fromTarget = []string{
	"credentials", "ssh_config", "base_dir", "monitor_period", "monitoring_options", "accounting_options", "internet_access",
	"external_monitor_entrypoint", "external_monitor_port", "external_monitor_type", "external_monitor_orchestrator_port",
}

func (p *pass) workspace(n *node) *template.Resource {
	var replaced []string
	for _, name := range slices.Sorted(maps.Keys(n.properties)) {
		switch {
		case slices.Contains(fromTarget, name):
			replaced = append(replaced, name)
		case name == "recurring_workflow":
			if recurring := p.flag(n, name); recurring.Text() != "false" && recurring.Known() {
				p.unsupported(n.properties[name], "a recurring workflow")
			}
		case !n.declared[name] && !slices.Contains([]string{"config", "job_prefix", "workdir_prefix", "simulate", "skip_cleanup"}, name):
			p.unsupported(n.properties[name], "the property %s", name)
		}
	}
	if len(replaced) > 0 {
		p.notice(n.Node, "the target that this node is bound to replaces its %s. No host that a blueprint names is contacted.",
			strings.Join(replaced, ", "))
	}
	resource := p.onCluster(n, "Belay::HPC::Workspace")
	resource.Properties = template.Constant{Value: value.Map(map[string]value.Value{
		"Keep": p.flag(n, "skip_cleanup"), "Prefix": p.property(n, "workdir_prefix", site{at: n.Node}),
	})}
	return resource
}

func (p *pass) flag(n *node, name string) value.Value {
	v := p.property(n, name, site{at: n.Node})
	set, ok := v.AsBool()
	if !ok && !v.IsNull() {
		if v.Known() {
			p.errorf(n.properties[name], "must be true or false, but is %s.", v)
		}
		return value.Unknown()
	}
	return value.Bool(set)
}

// config returns a cluster node's config. Its input may be left out, and the target's settings then apply.
func (p *pass) config(n *node) value.Value {
	return p.property(n, "config", site{at: n.Node, optional: true})
}

// onCluster returns a resource that goes to a cluster node's target.
func (p *pass) onCluster(n *node, typeName string) *template.Resource {
	resource := &template.Resource{Type: typeName, Target: n.Key, Simulated: p.flag(n, "simulate").Text() == "true"}
	config := p.config(n)
	written := at(n.properties["config"], n.Node)
	if config.IsScalar() || config.Kind() == value.KindList {
		p.errorf(written, "must be a map, but is %s.", config.Kind())
	}
	for _, key := range config.Keys() {
		switch v := config.Get(key); key {
		case "workload_manager", "infrastructure_interface":
			resource.TargetKind = map[string]string{"SLURM": "slurm", "BASH": "shell", "SHELL": "shell"}[v.Text()]
			if v.IsScalar() && resource.TargetKind == "" {
				p.unsupported(at(written.Get(key), written), "the scheduler %s, unlike SLURM, SHELL and BASH,", v)
			}
		case "credentials", "country_tz", "modules": // times are read in seconds, so no zone is needed
		default:
			p.unsupported(at(written.Get(key), written), "the setting %s", key)
		}
	}
	return resource
}
