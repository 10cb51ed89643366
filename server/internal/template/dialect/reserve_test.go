package dialect_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/dialect"
	"github.com/belay-run/belay/server/internal/template/value"
)

var errNoRoom = errors.New("there is no room")

// roomFor admits so much weight, and no more.
func roomFor(room int) template.Reserve {
	return func(weight int) error {
		room -= weight
		if room < 0 {
			return errNoRoom
		}
		return nil
	}
}

// numbered repeats a line, with %[1]d for its number and %[2]d for the next.
func numbered(count int, line string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, line+"\n", i, i+1)
	}
	return text.String()
}

// everythingIs gives one value for every reference and attribute.
type everythingIs struct{ value.Value }

func (e everythingIs) Ref(string) (value.Value, error)            { return e.Value, nil }
func (e everythingIs) Attribute(_, _ string) (value.Value, error) { return e.Value, nil }

// expandFully compiles and binds a template, and evaluates and expands its resources as an operation would.
func expandFully(text string, resolved value.Value, whileCompiling, afterwards template.Reserve) error {
	script := []byte("#!/bin/sh\n#" + strings.Repeat("x", 100_000))
	compiled, problems := dialect.Compile("main.yaml", []byte(text), dialect.Options{
		Reserve: whileCompiling,
		Read:    func(string, template.Place) ([]byte, template.Diagnostics) { return script, nil },
	})
	if compiled == nil {
		return problems
	}
	graph, problems := compiled.Bind(nil, template.Environment{Reserve: afterwards})
	if graph == nil {
		return problems
	}
	for _, resource := range graph.Resources {
		properties, err := resource.Properties.Eval(everythingIs{resolved})
		if err == nil && resource.Expand != nil {
			_, err = resource.Expand(properties)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestExpansionIsCharged(t *testing.T) {
	t.Parallel()
	const (
		cluster = "tosca_definitions_version: cloudify_dsl_1_3\nnode_templates:\n" +
			"  hpc: {type: croupier.nodes.InfrastructureInterface, properties: {config: {infrastructure_interface: SLURM}}}\n"
		managed = "relationships: [{type: task_managed_by_interface, target: hpc}]"
	)
	for name, c := range map[string]struct {
		text     string
		resolved value.Value
		// early is set if the template expands with no arguments, as it is compiled.
		early bool
	}{
		"a blueprint's shared script": {early: true, text: cluster +
			numbered(50, "  job%[1]d: {type: croupier.nodes.Job, properties: {job_options: {local_script: run.sh}}, "+managed+"}")},
		"a blueprint's inherited properties": {early: true, text: cluster +
			numbered(100, "  job%[1]d: {type: my.Job, properties: {job_options: {commands: [a]}}, "+managed+"}") +
			"node_types:\n  my.Job:\n    derived_from: croupier.nodes.Job\n    properties:\n" + numbered(100, "      p%[1]d: {default: 1}")},
		"a blueprint's functions": {text: cluster + "outputs: {o: {value: {get_input: i0}}}\ninputs:\n  i12: {default: abc}\n" +
			numbered(12, "  i%[1]d: {default: {concat: [{get_input: i%[2]d}, {get_input: i%[2]d}]}}")},
		"a blueprint's data types": {text: cluster + "inputs: {i: {type: t0, default: {}}}\ndata_types:\n  t13: {}\n" +
			numbered(13, "  t%[1]d: {properties: {a: {type: t%[2]d, default: {}}, b: {type: t%[2]d, default: {}}}}")},
		"a function of a resource": {resolved: value.String(strings.Repeat("x", 1<<20)), text: `
Resources:
  A: {Type: AWS::SQS::Queue}
  B: {Type: AWS::SQS::Queue, Properties: {QueueName: !Sub "${A}${A}"}}`},
		"a group whose count comes from a resource": {resolved: value.Int(1000), text: `
heat_template_version: 2018-08-31
resources:
  n: {type: OS::Heat::Value, properties: {value: 1}}
  g: {type: OS::Heat::ResourceGroup, properties: {count: {get_resource: n}, resource_def: {type: OS::Heat::None}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			if err := expandFully(c.text, c.resolved, roomFor(1<<28), roomFor(1<<28)); err != nil {
				t.Fatalf("with room: %v", err)
			}
			wantRefusal := func(when string, err error) {
				if err == nil || !strings.Contains(err.Error(), errNoRoom.Error()) {
					t.Errorf("with no room %s: %v", when, err)
				}
			}
			wantRefusal("after compiling", expandFully(c.text, c.resolved, nil, roomFor(1<<20)))
			if c.early {
				wantRefusal("to compile", expandFully(c.text, c.resolved, roomFor(1<<20), nil))
			}
		})
	}
}
