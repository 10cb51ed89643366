package heat_test

import (
	"testing"

	"github.com/belay-run/belay/server/internal/template/value"
)

const configurable = hot + `
parameters:
  word: {type: string, default: root}
  conf: {type: json, default: {}}
resources:
  a: {type: My::Thing}
outputs:
  out: {value: [{get_param: word}, {get_attr: [a, word]}, {get_param: conf}]}`

var environmentCases = []struct{ name, first, second, want string }{
	{"a path is relative to its environment", "", "", `["root","own",{}]`},
	{"parameters are for the stack's own template", "parameters: {word: given}", "", `["given","own",{}]`},
	{"defaults are for every template", "parameter_defaults: {word: all, unused: 1}", "", `["all","all",{}]`},
	{"parameters beat defaults", "parameters: {word: given}", "parameter_defaults: {word: all}", `["given","all",{}]`},
	{"a later file wins", "parameters: {word: one, conf: {a: 1}}", `parameters: {word: two, conf: '{"b": 2}'}`, `["two","own",{"b":2}]`},
	{"or is merged", "parameters: {word: one, conf: {a: {x: 1}, b: 1}}\nparameter_merge_strategies: {default: merge}", "parameters: {word: two, conf: {a: {z: 2}}}", `["onetwo","own",{"a":{"z":2},"b":1}]`},
	{"or merged deeply", "parameters: {conf: {a: {x: [1]}}}\nparameter_merge_strategies: {conf: deep_merge}", "parameters: {conf: {a: {x: [2], z: 2}}}", `["root","own",{"a":{"x":[1,2],"z":2}}]`},
	{"an encrypted parameter is secret", "encrypted_param_names: [word]\nparameters: {word: hunter2}", "", `[secret("hunter2"),secret("own"),{}]`},
	{"a parameter must exist", "parameters: {wrod: x}", "", `error: env1:1:14: parameters.wrod: the template has no parameter "wrod". Did you mean "word"?`},
	{"and be of its type", "parameters: {word: [x]}", "", `error: env1:1:20: parameters.word: the value must be a single string`},
	{"a section must exist", "parameter: {}", "", `error: Did you mean "parameters"?`},
	{"aliases chain", "resource_registry: {My::Thing: Their::Thing, Their::*: Our::*, Our::Thing: lib/child.yaml}", "", `["root","own",{}]`},
	{"but not in a loop", "resource_registry: {My::Thing: B, B: My::Thing}", "", "error: in a loop"},
	{"a resource's own alias wins", "resource_registry: {My::Thing: gone.yaml, resources: {'[ab]': {My::Thing: child.yaml}}, base_url: lib}", "", `["root","own",{}]`},
	{"null undoes an alias", "resource_registry: {My::Thing: null}", "", `error: a has no attribute "word"`},
	{"hooks are refused by name", "resource_registry: {resources: {a: {hooks: pre-create}}}", "", "error: Belay does not support hooks"},
}

func TestEnvironments(t *testing.T) {
	t.Parallel()
	for _, c := range environmentCases {
		t.Run(c.name, func(t *testing.T) {
			files := withChildren(configurable)
			files["env/base"], files["env1"], files["env2"] = "resource_registry: {My::Thing: ../lib/child.yaml}", c.first, c.second
			deployed := files.deploy(nil)
			deployed.Expect(t, deployed.Values["out"], c.want)
		})
	}
}

func TestAnArgumentBeatsTheEnvironment(t *testing.T) {
	t.Parallel()
	files := bundle{"t.yaml": stack("", "{get_param: n}"), "env": "parameters: {n: 5}"}
	deployed := files.deploy(map[string]value.Value{"n": value.String("7")})
	deployed.Expect(t, deployed.Values["out"], "7")
}
