package heat_test

import (
	"testing"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

var parameterCases = []struct{ declaration, argument, want string }{
	{`type: string, default: yes`, ``, `"True"`},
	{`type: string, default: 8080`, ``, `"8080"`},
	{`type: string, default: null`, ``, `error: has no default`},
	{`type: string, hidden: true`, `a`, `secret("a")`},
	{`type: String`, `a`, `error: Did you mean "string"?`},
	{`type: number`, `007`, `7`},
	{`type: number`, `seven`, `error: is not a number`},
	{`type: boolean`, `Y`, `true`},
	{`type: boolean, default: 0`, ``, `false`},
	{`type: boolean`, `perhaps`, `error: neither true nor false`},
	{`type: comma_delimited_list, default: ""`, ``, `[]`},
	{`type: comma_delimited_list, default: [1, true]`, ``, `["1","True"]`},
	{`type: json`, `{"a": [1]}`, `{"a":[1]}`},
	{`type: json, default: {get_param: x}`, ``, `{"get_param":"x"}`},
	{`type: json, hidden: true`, `hunter2`, `error: "****" is not JSON.`},

	{`type: string, constraints: [{length: {min: 2, max: 2}}]`, `éé`, `"éé"`},
	{`type: string, hidden: true, constraints: [{length: {min: 8}, description: Use eight.}]`, `hunter2`, `error: "****" is shorter than the minimum length of 8: Use eight.`},
	{`type: json, constraints: [{length: {max: 1}}]`, `{"a": 1, "b": 2}`, `error: longer than the maximum`},
	{`type: string, constraints: [{length: {}}]`, `a`, `error: needs min, max or both`},
	{`type: number, constraints: [{range: {max: 1.5}}]`, `2`, `error: more than the maximum of 1.5`},
	{`type: string, constraints: [{range: {max: 1}}]`, `1`, `error: range cannot constrain a parameter of type string`},
	{`type: number, constraints: [{modulo: {step: 3, offset: 1}}]`, `-2`, `-2`},
	{`type: number, constraints: [{modulo: {step: 3, offset: 1}}]`, `5`, `error: is not 1 more than a multiple of 3`},
	{`type: number, constraints: [{modulo: {step: 0, offset: 0}}]`, `5`, `error: step and offset must be`},
	{`type: number, constraints: [{allowed_values: ["1", 2]}]`, `1.0`, `1.0`},
	{`type: string, constraints: [{allowed_values: [1, yes]}]`, `True`, `"True"`},
	{`type: comma_delimited_list, constraints: [{allowed_values: [a, b]}]`, `a,c`, `error: is not among ["a","b"]`},
	{`type: string, constraints: [{allowed_pattern: '(?P<x>[[a])(?!b).\Z'}]`, `[c`, `"[c"`},
	{`type: string, constraints: [{allowed_pattern: '[a-z]+'}, {allowed_pattern: 'a.*'}]`, `bc`, `error: does not match the pattern a.*`},
	{`type: string, default: b, constraints: [{allowed_values: [a]}]`, `a`, `error: the default cannot be used`},
	{`type: string, constraints: [{custom_constraint: net_cidr}]`, `10.0.0.0`, `error: is not a valid net_cidr`},
	{`type: comma_delimited_list, constraints: [{custom_constraint: ip_or_cidr}]`, `::1,10.0.0.0/8`, `["::1","10.0.0.0/8"]`},
	{`type: string, constraints: [{custom_constraint: ip_adr}]`, `::1`, `error: Did you mean "ip_addr"?`},
	{`type: string, constraints: [{custom_constraint: nova.flavor}]`, `small`, `"small"`},
	{`type: string, constraints: [{custom_constraint: nova.flavor, description: Pick a flavor}]`, `huge`, `error: there is no nova.flavor "huge": Pick a flavor.`},
}

func TestParameters(t *testing.T) {
	t.Parallel()
	for _, c := range parameterCases {
		t.Run(c.declaration, func(t *testing.T) {
			arguments := map[string]value.Value{}
			if c.argument != "" {
				arguments["p"] = value.String(c.argument)
			}
			stack := bundle{"t.yaml": hot + "parameters: {p: {" + c.declaration + "}}\noutputs: {out: {value: {get_param: p}}}"}.deploy(arguments)
			stack.Expect(t, stack.Values["out"], c.want)
		})
	}
}

func TestParametersInCloudFormationsSpelling(t *testing.T) {
	t.Parallel()
	for declaration, want := range map[string]string{
		`Type: Json, Default: '[1]'`:                                           `[1]`,
		`Type: Boolean, Default: "off", NoEcho: "true", Label: L`:              `secret(false)`,
		`Type: String, Default: ab, MaxLength: "1", ConstraintDescription: Hm`: `error: longer than the maximum length of 1: Hm.`,
		`Type: Number, Default: 0, MinValue: 1`:                                `error: less than the minimum`,
		`Type: String, Default: b, AllowedValues: [a, b], AllowedPattern: a`:   `error: does not match`,
	} {
		stack := bundle{"t.yaml": "Parameters: {P: {" + declaration + "}}\nResources: {}\nOutputs: {out: {Value: {Ref: P}}}"}.deploy(nil)
		stack.Expect(t, stack.Values["out"], want)
	}
}

func TestParametersAreDescribed(t *testing.T) {
	t.Parallel()
	files := bundle{"t.yaml": hot + "parameters: {p: {type: number, label: Size, immutable: true, constraints: [{allowed_values: [1]}]}}"}
	compiled, problems := files.compile("t.yaml", template.Place{File: "parent.yaml"})
	if compiled == nil || len(compiled.Parameters) != 1 {
		t.Fatal(compiled, problems)
	}
	if p := compiled.Parameters[0]; !p.Immutable || !p.Required || p.Description != "Size" || len(p.AllowedValues) != 1 {
		t.Errorf("got %+v", p)
	}
}
