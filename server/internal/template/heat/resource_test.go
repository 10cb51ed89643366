package heat_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

const hot = "heat_template_version: wallaby\n"

// stack is a template with these resources and one output.
func stack(resources, output string) string {
	return hot + "parameters: {n: {type: number, default: 2}}\nconditions: {never: false}\nresources: {" + resources + "}\noutputs: {out: {value: " + output + "}}\n"
}

func group(settings, member string) string {
	return "{type: OS::Heat::ResourceGroup, properties: {" + settings + "resource_def: " + member + "}}"
}

const (
	none    = "{type: OS::Heat::None}"
	indexed = "{type: OS::Heat::Value, properties: {value: {name: v%index%}}}"
	child   = hot + `
parameters: {word: {type: string, default: own}}
outputs:
  word: {value: {get_param: word}}
  facade: {value: [{resource_facade: metadata}, {resource_facade: deletion_policy}, {resource_facade: update_policy}]}`
)

var stackCases = []struct{ name, resources, output, outline, want string }{
	{"references and depends_on order resources", "c: {type: OS::Heat::None, depends_on: b}, b: {type: OS::Heat::None, metadata: {m: {get_resource: a}}}, a: " + none, "1", "a b<a c<b", "1"},
	{"a resource may share a parameter's name, or a function's", "n: {type: OS::Heat::Value, properties: {value: {get_param: n}}}, filter: " + none, "{get_attr: [n, value]}", "n filter", "2"},
	{"a false condition leaves it out", "a: {type: OS::Heat::None, condition: never}, b: {type: OS::Heat::None, condition: {not: never}, depends_on: [a]}", "1", "b", "1"},
	{"so it cannot be read", "a: {type: OS::Heat::None, condition: never}", "{get_resource: a}", "", "error: a is not created"},
	{"an output stays when its condition is false", "a: {type: OS::Heat::None, condition: never}", "{get_resource: a}, condition: never", "", "null"},
	{"a cycle is a path", "a: {type: OS::Heat::None, depends_on: b}, b: {type: OS::Heat::None, depends_on: a}", "1", "", "error: a -> b -> a"},
	{"an alarm's name is no edge", "a: {type: OS::Heat::None, properties: {p: {get_resource: alarm}}}, alarm: {type: AWS::CloudWatch::Alarm, depends_on: a}", "{get_resource: alarm}", "a alarm<a", `"demo-alarm"`},
	{"properties are checked", "a: {type: OS::Heat::Value, properties: {vaule: 1}}", "1", "", `error: Did you mean "value"?`},
	{"a name has no slash", "a/b: " + none, "1", "", "error: cannot be a name"},
	{"an external resource waits for nothing", "a: {type: OS::Heat::None, external_id: x, depends_on: b}, b: " + none, "1", "", "error: an external resource"},

	{"a template takes properties and gives outputs", "a: {type: lib/child.yaml, properties: {word: {get_resource: b}}}, b: " + none, "[{get_attr: [a, word]}, {get_resource: a}]", "b a<b", `["id-b","id-a"]`},
	{"it may choose its own ID", "a: {type: lib/proxy.yaml}", "[{get_resource: a}, {get_attr: [a]}]", "a", `["own",{"OS::stack_id":"own"}]`},
	{"it sees its facade", "a: {type: lib/child.yaml, metadata: {k: v}, deletion_policy: retain, update_policy: {p: 1}}", "{get_attr: [a, facade]}", "a", `[{"k":"v"},"Retain",{"p":1}]`},
	{"even an empty one", "a: {type: lib/child.yaml}", "{get_attr: [a, facade]}", "a", `[{},"Delete",{}]`},
	{"it has only its outputs", "a: {type: lib/child.yaml}", "{get_attr: [a, wrod]}", "", `error: has no output "wrod". Did you mean "word"?`},
	{"and only its parameters", "a: {type: lib/child.yaml, properties: {wrod: 1}}", "1", "", `error: Did you mean "word"?`},

	{"a group's members wait for what it does", "g: " + group("count: {get_param: n}, ", "{type: OS::Heat::Value, properties: {value: {get_resource: a}}}") + ", a: " + none, "{get_attr: [g, value]}", "a g.0<a g.1<a g<a,g.0,g.1", `["id-a","id-a"]`},
	{"a group's attributes", "g: " + group("count: 2, ", indexed), "[{get_attr: [g, value, name]}, {get_attr: [g, refs, 1]}, {get_attr: [g, attributes, value, name]}, {get_attr: [g, resource.1]}, {get_attr: [g, resource.0.value, name]}]", "g.0 g.1 g<g.0,g.1", `[["v0","v1"],"id-g.1",{"0":"v0","1":"v1"},"id-g.1","v0"]`},
	{"removed names are skipped", "g: " + group("count: 2, removal_policies: [{resource_list: ['0', 2]}], ", indexed), "{get_attr: [g]}", "g.1 g.3 g<g.1,g.3", `{"refs":["id-g.1","id-g.3"],"refs_map":{"1":"id-g.1","3":"id-g.3"},"removed_rsrc_list":["0","2"]}`},
	{"a group of templates", "g: " + group("", "{type: lib/child.yaml, properties: {word: w%index%}}"), "{get_attr: [g, word]}", "g.0 g<g.0", `["w0"]`},
	{"a group of groups", "g: " + group("count: 2, index_var: _i_, ", group("count: _i_, ", "{type: OS::Heat::Value, properties: {value: _i_.%index%}}")), "{get_attr: [g, value]}", "g.0 g.1.0 g.1<g.1.0 g<g.0,g.1", `[[],["1.0"]]`},
	{"an empty group is still checked", "g: " + group("count: 0, ", "{type: OS::Heat::Value}"), "1", "", "error: needs the property value"},
	{"a missing member", "g: " + group("", indexed), "{get_attr: [g, resource.5]}", "", `error: g has no member "5"`},
	{"a negative count", "g: " + group("count: -1, ", indexed), "1", "", "error: must be a whole number from 0"},
	{"a count from a resource leaves the members for later", "a: {type: OS::Heat::Value, properties: {value: 2}}, g: " + group("count: {get_attr: [a, value]}, ", indexed), "1", "a g<a", "1"},
	{"they are still checked", "a: " + none + ", g: " + group("count: {get_attr: [a, n]}, ", "{type: OS::Heat::Value}"), "1", "", "error: needs the property value"},
	{"members wait for their network's subnets", "net: {type: OS::Neutron::Net}, g: " + group("", "{type: OS::Neutron::Port, properties: {network: {get_resource: net}}}") +
		", subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}}}", "1", "net subnet<net g.0<net,subnet g<g.0,net,subnet", "1"},
	{"a runaway count", "g: " + group("count: 1000000000, ", none), "1", "", "error: more than 512 MiB"},
	{"removal by ID", "g: " + group("removal_policies: [{resource_list: [abc]}], ", indexed), "1", "", "error: removes a member by its number"},
	{"a member's name is taken", "g.0: " + none + ", g: " + group("", indexed), "1", "", `error: a member of this group is named "g.0"`},
}

func withChildren(source string) bundle {
	return bundle{
		"t.yaml": source, "lib/child.yaml": child,
		"lib/proxy.yaml": hot + "resources: {c: {type: child.yaml}}\noutputs: {OS::stack_id: {value: {get_attr: [c, word]}}}",
	}
}

func TestStacks(t *testing.T) {
	t.Parallel()
	for _, c := range stackCases {
		t.Run(c.name, func(t *testing.T) {
			deployed := withChildren(stack(c.resources, c.output)).deploy(nil)
			deployed.Expect(t, deployed.Values["out"], c.want)
			if !deployed.Problems.Failed() && deployed.Outline() != c.outline {
				t.Errorf("the graph is %s, want %s", deployed.Outline(), c.outline)
			}
		})
	}
}

func TestWhatThePlannerIsTold(t *testing.T) {
	t.Parallel()
	files := withChildren(stack(`old: {type: OS::Heat::Value, external_id: abc}, nested: {type: lib/child.yaml}, net: {type: OS::Quantum::Net},
  g: {type: OS::Heat::ResourceGroup, deletion_policy: Retain, metadata: {Belay: {Protect: true, Target: east}}, properties: {resource_def: {type: lib/proxy.yaml}}},
  s: {type: OS::Heat::AutoScalingGroup, properties: {resource: {type: lib/other.yaml}}}`, "1"))
	var got []string
	for _, r := range files.deploy(nil).Succeeded(t).Resources {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(r.ID, r.Type, r.WrittenType, r.ExternalID, r.DeletionPolicy, r.Protected, r.Target)), " "))
	}
	compiled, _ := files.compile("t.yaml", template.Place{})
	for _, include := range compiled.Includes {
		got = append(got, include.Name)
	}
	if diff := cmp.Diff([]string{
		"old OS::Heat::Value abc false",
		"nested AWS::CloudFormation::Stack lib/child.yaml false",
		"net OS::Neutron::Net OS::Quantum::Net false",
		"g.0 AWS::CloudFormation::Stack lib/proxy.yaml Retain true east",
		"g OS::Heat::None OS::Heat::ResourceGroup Retain true",
		"s OS::Heat::AutoScalingGroup false",
		"lib/child.yaml", "lib/proxy.yaml", "lib/other.yaml",
	}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnUnknownCountLeavesTheGraphUndecided(t *testing.T) {
	t.Parallel()
	files := bundle{"t.yaml": stack("g: "+group("count: {get_param: n}, ", indexed), "1")}
	if !files.deploy(map[string]value.Value{"n": value.Unknown()}).Succeeded(t).Undecided {
		t.Error("it was decided")
	}
}

func TestSections(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"resources: {}":  "a HOT template needs a version",
		"parameters: {}": "this is not a template",
		"heat_template_version: 2016-04-08\nconditions: {}":                            `has no section "conditions"`,
		"heat_template_version: 2016-04-08\nresources: {a: {type: X, external_id: x}}": `has no key "external_id"`,
		"HeatTemplateFormatVersion: 2012-12-12\nRules: {}":                             `has no section "Rules"`,
		"HeatTemplateFormatVersion: 2012-12-13":                                        "the only HeatTemplateFormatVersion is 2012-12-12",
		hot + "parameter_groups: [{label: L, parameters: [p]}]":                        `there is no parameter "p"`,
	} {
		bundle{"t.yaml": source}.deploy(nil).Expect(t, value.Null(), "error: "+want)
	}
}

func FuzzTemplate(f *testing.F) {
	for _, c := range stackCases {
		f.Add(strings.ReplaceAll(stack(c.resources, c.output), "1000000000", "9"), "")
	}
	for _, c := range environmentCases {
		f.Add(configurable, c.first)
	}
	for _, c := range parameterCases {
		f.Add(hot+"parameters: {p: {"+c.declaration+"}}", "parameters: {p: 1}")
	}
	f.Fuzz(func(t *testing.T, source, environment string) {
		if strings.Contains(source+environment, "t.yaml") {
			t.Skip("it is the planner that stops a template from including itself")
		}
		files := withChildren(source)
		files["env"] = environment
		if deployed := files.deploy(nil); deployed.Graph == nil && !deployed.Problems.Failed() {
			t.Error("refused with no error")
		}
	})
}

// BenchmarkGroup compiles, binds and evaluates.
func BenchmarkGroup(b *testing.B) {
	for _, count := range []int{1000, 10_000, 100_000} {
		files := bundle{"t.yaml": stack("g: "+group(fmt.Sprintf("count: %d, ", count), indexed), "{get_attr: [g, value]}")}
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				if deployed := files.deploy(nil); deployed.Values["out"].Len() != count {
					b.Fatal(deployed.Problems)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/resource")
		})
	}
}
