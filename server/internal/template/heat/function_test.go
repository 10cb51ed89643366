package heat_test

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/heat"
	"github.com/belay-run/belay/server/internal/template/templatetest"
	"github.com/belay-run/belay/server/internal/template/value"
)

var catalog = template.Catalog{
	"OS::Heat::Value":            {Required: []string{"value"}, Properties: []string{"type"}, Attributes: []string{"value"}},
	"OS::Heat::None":             {AnyProperty: true, AnyAttribute: true},
	"AWS::CloudFormation::Stack": {TemplateProperty: "TemplateURL", Properties: []string{"Parameters"}, AttributePrefixes: []string{"Outputs."}},
}

// bundle is files by path. Its template is t.yaml, and its environments env*.
type bundle map[string]string

func (files bundle) read(name string, from template.Place) ([]byte, template.Diagnostics) {
	content, ok := files[path.Join(path.Dir(from.File), name)]
	if !ok {
		return nil, template.Diagnostics{from.Errorf("there is no file %s.", name)}
	}
	return []byte(content), nil
}

func (files bundle) compile(name string, from template.Place) (*template.Template, template.Diagnostics) {
	source, problems := files.read(name, from)
	if problems.Failed() {
		return nil, problems
	}
	options := heat.Options{Catalog: catalog, Read: files.read, Nested: from.File != ""}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasPrefix(name, "env") {
			options.Environments = append(options.Environments, name)
		}
	}
	return heat.Compile(path.Join(path.Dir(from.File), name), source, options)
}

func (files bundle) deploy(arguments map[string]value.Value) *templatetest.Stack {
	return templatetest.World{
		Arguments: arguments, Nested: files.compile,
		Facts: map[fact.Query]value.Value{
			{Kind: heat.ProjectFact}: value.String("project-1"), {Kind: heat.ZonesFact}: value.Strings("nova"),
			{Kind: fact.Object, Type: "nova.flavor", Key: "small"}: value.Map(nil),
			{Kind: fact.Object, Type: "nova.flavor", Key: "huge"}:  value.Null(),
		},
	}.Deploy(files.compile("t.yaml", template.Place{}))
}

// evaluate gives an expression as the output "out" of a template of some
// version: one of HOT's, or "aws" or "heat" for a CloudFormation version key.
func evaluate(version, expression string) *templatetest.Stack {
	source := "heat_template_version: " + version + `
parameters:
  name: {type: string, default: web}
  size: {type: number, default: 3}
  zones: {type: comma_delimited_list, default: "a, b"}
  conf: {type: json, default: {ports: [80, 443], tls: true}}
  secret: {type: string, hidden: true, default: hunter2}
  open: {type: string}
resources:
  made: {type: OS::Heat::Value, properties: {value: {list: [x, y], later: {get_param: open}, key: {get_param: secret}}}}
outputs:
  out:
    value: `
	if key, ok := map[string]string{"aws": "AWSTemplateFormatVersion: 2010-09-09", "heat": "HeatTemplateFormatVersion: 2012-12-12"}[version]; ok {
		source = key + `
Parameters:
  name: {Type: String, Default: web}
  open: {Type: String}
Mappings: {M: {web: {port: 80}}}
Resources:
  made: {Type: OS::Heat::Value, Properties: {value: x}}
Outputs:
  out:
    Value: `
	}
	files := bundle{"t.yaml": source + expression + "\n", "boot.sh": "#!/bin/sh\r\n", "blob": "\xFF\x00"}
	return files.deploy(map[string]value.Value{"open": value.Unknown()})
}

var functionCases = []struct{ version, expression, want string }{
	{"wallaby", `[{get_param: size}, {get_param: zones}, {get_param: [name]}]`, `[3,["a"," b"],"web"]`},
	{"wallaby", `[{get_param: [conf, ports, "1"]}, {get_param: [conf, ports, -2]}, {get_param: [conf, ports, 2]}, {get_param: [size, x]}]`, `[443,80,"",""]`},
	{"wallaby", `[{get_param: OS::stack_name}, {get_param: OS::stack_id}, {get_param: OS::project_id}]`, `["demo","demo-id","project-1"]`},
	{"wallaby", `[{get_param: secret}, {get_param: open}, {get_param: [conf, {get_param: open}]}, {get_param: [conf, {get_param: secret}]}]`, `[secret("hunter2"),?,?,secret("")]`},
	{"wallaby", `{get_param: names}`, `error: t.yaml:13:24: outputs.out.value.get_param: there is no parameter "names". Did you mean "name"?`},
	{"wallaby", `[yes, "yes", Off, y]`, `[true,"yes",false,"y"]`},
	{"wallaby", `!Ref name`, `error: Heat has no tags such as !Ref`},

	{"wallaby", `{get_resource: made}`, `"id-made"`},
	{"wallaby", `{get_resource: mode}`, `error: Did you mean "made"?`},
	{"wallaby", `[{get_attr: [made, value, list, 1]}, {get_attr: [made, value, list, 2]}, {get_attr: [made, value, later, x]}, {get_attr: [made, value, key]}]`, `["y",null,?,secret("hunter2")]`},
	{"wallaby", `{get_attr: [made]}`, `{"value":{"key":secret("hunter2"),"later":?,"list":["x","y"]}}`},
	{"2015-04-30", `{get_attr: [made]}`, `error: get_attr takes`},
	{"wallaby", `{get_attr: [made, valeu]}`, `error: Did you mean "value"?`},
	{"wallaby", `{get_attr: [made, {get_param: secret}]}`, `error: cannot come from a secret`},
	{"wallaby", `[{get_file: boot.sh}, {get_file: blob}]`, `["#!/bin/sh\r\n","/wA="]`},
	{"wallaby", `{get_file: gone.sh}`, `error: there is no file gone.sh`},
	{"wallaby", `{get_file: {get_param: name}}`, `error: a path that is written out`},
	{"wallaby", `{resource_facade: metadata}`, `error: needs a parent`},

	{"wallaby", `{list_join: [",", [a, null], null, [{b: [1, true], a: "é😀"}]]}`, `"a,,{\"a\": \"\\u00e9\\ud83d\\ude00\", \"b\": [1, true]}"`},
	{"wallaby", `{list_join: [",", [1]]}`, `error: must be a string, not a number`},
	{"wallaby", `{list_join: [",", abc]}`, `error: must be a list`},
	{"2015-04-30", `{list_join: [",", [[a]]]}`, `error: must be a string, not a list`},
	{"2015-04-30", `{list_join: [",", [a], [b]]}`, `error: list_join takes`},
	{"wallaby", `[{list_join: ["", [a, {get_param: secret}]]}, {list_join: ["", [{get_param: open}]]}]`, `[secret("ahunter2"),?]`},

	{"wallaby", `{str_replace: {template: "abc A B N", params: {ab: "1", bc: "2", A: true, B: [x], N: null}}}`, `"1c True [\"x\"] "`},
	{"wallaby", `{str_replace: {template: "xabc", params: {xa: "1", abc: "x"}}}`, `"xx"`},
	{"wallaby", `{str_replace: {template: "a", params: {"": x}}}`, `error: a placeholder is empty`},
	{"wallaby", `{str_replace: {template: "a"}}`, `error: params is missing`},
	{"2015-04-30", `{str_replace: {template: a, params: {a: [x]}}}`, `error: needs HOT 2015-10-15`},
	{"wallaby", `{str_replace: {template: "$k", params: {$k: {get_attr: [made, value, key]}}}}`, `secret("hunter2")`},
	{"wallaby", `{str_replace_strict: {template: "ab", params: {ab: "", a: x}}}`, `error: has no placeholder "a"`},
	{"wallaby", `{str_replace_vstrict: {template: "a b", params: {a: 0, b: false}}}`, `"0 False"`},
	{"wallaby", `{str_replace_vstrict: {template: "a", params: {a: []}}}`, `error: is empty`},

	{"wallaby", `[{str_split: [", ", "a, b"]}, {str_split: [",", "a,b", -1]}, {str_split: [",", null]}, {str_split: [",", ""]}]`, `[["a","b"],"b",null,[""]]`},
	{"wallaby", `{str_split: [t, {get_param: secret}, 2]}`, `error: there is no part 2 among "****"`},
	{"wallaby", `[{digest: [MD5, é]}, {digest: [sha1, ""]}]`, `["3406877694691ddd1dfb0aca54681407","da39a3ee5e6b4b0d3255bfef95601890afd80709"]`},
	{"wallaby", `{digest: [crc, a]}`, `error: the algorithm must be one of`},
	{"wallaby", `{digest: [md5, €]}`, `error: outside Latin-1`},

	{"wallaby", `{repeat: {for_each: {Z: [a, b], A: ["1", "2"]}, template: ZA}}`, `["a1","a2","b1","b2"]`},
	{"wallaby", `{repeat: {for_each: {Z: [a, b], A: ["1", "2"]}, template: {kZ: [A, 7]}, permutations: false}}`, `[{"ka":["1",7]},{"kb":["2",7]}]`},
	{"wallaby", `{repeat: {for_each: {Z: [a, b], A: ["1"]}, template: ZA, permutations: false}}`, `error: of one length`},
	{"wallaby", `[{repeat: {for_each: {K: {z: 1, a: 2}}, template: K}}, {repeat: {for_each: {K: null}, template: K}}]`, `[["z","a"],[]]`},
	{"2016-04-08", `{repeat: {for_each: {K: {a: 1}}, template: K}}`, `error: must be a list, not a map`},
	{"wallaby", `{repeat: {for_each: {K: [1]}, template: K}}`, `error: must be a string, not a number`},
	{"wallaby", `{repeat: {for_each: {K: [{get_param: secret}]}, template: [K, plain, {get_param: open}, {K: 1}]}}`, `[[secret("hunter2"),"plain",?,secret({"hunter2":1})]]`},
	{"wallaby", `{repeat: {for_each: {K: [{get_param: open}]}, template: K}}`, `?`},

	{"wallaby", `{map_merge: [{a: 1, b: 1}, null, {b: {c: 2}}]}`, `{"a":1,"b":{"c":2}}`},
	{"wallaby", `[{map_merge: [{a: 1}, {get_attr: [made, value]}]}, {map_merge: [{get_param: open}]}]`, `[{"a":1,"key":secret("hunter2"),"later":?,"list":["x","y"]},?]`},
	{"wallaby", `{map_merge: [[a]]}`, `error: must be a map, not a list`},
	{"wallaby", `{map_replace: [{a: x, b: [x]}, {keys: {a: c, b: b}, values: {x: z}}]}`, `{"b":["x"],"c":"z"}`},
	{"wallaby", `{map_replace: [{a: 1, b: 2}, {keys: {a: c, b: c}}]}`, `error: "c" is in the map already`},
	{"wallaby", `{map_replace: [{a: 1}, {key: {}}]}`, `error: only keys and values`},
	{"wallaby", `{list_concat: [[a], null, [[b], a]]}`, `["a",["b"],"a"]`},
	{"wallaby", `{list_concat: [[a], [{get_param: open}, {get_param: secret}]]}`, `["a",?,secret("hunter2")]`},
	{"wallaby", `{list_concat: [a]}`, `error: must be a list, not a string`},
	{"wallaby", `{list_concat_unique: [[1, "1", {a: 1}], [1.0, {a: 1}]]}`, `[1,"1",{"a":1}]`},
	{"wallaby", `{list_concat_unique: [[1.5, 1.50, 2.5]]}`, `[1.5,2.5]`},
	{"wallaby", `[{filter: [[null, ""], [a, "", null]]}, {filter: [[a], null]}, {filter: [null, [a]]}]`, `[["a"],null,["a"]]`},
	{"wallaby", `[{contains: [3, ["3"]]}, {contains: [e, {get_param: name}]}, {contains: [[1], [[1]]]}]`, `[false,true,true]`},

	{"wallaby", `{make_url: {scheme: https, host: "::1", port: 8443, path: "a b/é", query: {z: "a b/c&", a: 1}, fragment: "x y"}}`, `"https://[::1]:8443/a%20b/%C3%A9?z=a+b/c%26&a=1#x%20y"`},
	{"wallaby", `[{make_url: {host: h}}, {make_url: {path: p}}, {make_url: {scheme: file, path: /p}}, {make_url: {password: p, host: "[::1]"}}]`, `["//h","p","file:///p","//:p@[::1]"]`},
	{"wallaby", `{make_url: {host: h, password: {get_param: secret}}}`, `secret("//:hunter2@h")`},
	{"wallaby", `{make_url: {host: h, port: 65536}}`, `error: the port must be`},
	{"wallaby", `{make_url: {hots: h}}`, `error: Did you mean "host"?`},

	{"wallaby", `[{if: [true, a, b]}, {if: [{not: {get_param: [conf, tls]}}, a, b]}, {if: [{or: [false, {contains: [a, {get_param: zones}]}]}, a, b]}]`, `["a","b","a"]`},
	{"wallaby", `[{if: [{and: [true, {equals: [{get_param: size}, 3.0]}]}, a, b]}, {if: [{equals: [[a], a]}, a, b]}]`, `["a","b"]`},
	{"wallaby", `{a: {if: [false, x]}, b: [{if: [false, x]}, {if: [true, y]}]}`, `{"b":["y"]}`},
	{"rocky", `{if: [false, x]}`, `error: if takes`},
	{"wallaby", `{if: [nope, a, b]}`, `error: there is no condition "nope"`},
	{"wallaby", `{if: [{get_param: size}, a, b]}`, `error: must be true or false`},
	{"wallaby", `{if: [{equals: [{get_resource: made}, a]}, a, b]}`, `error: cannot depend on a resource`},
	{"wallaby", `{if: [{equals: [{get_param: open}, a]}, a, b]}`, `?`},
	{"wallaby", `[{equals: [a, a]}, {"Fn::Sub": a}]`, `[{"equals":["a","a"]},{"Fn::Sub":"a"}]`},

	{"wallaby", `{yaql: {expression: "1"}}`, `error: Belay does not support yaql`},
	{"2016-04-08", `{filter: [[a], [a]]}`, `{"filter":[["a"],["a"]]}`},
	{"2014-10-16", `{Ref: name}`, `error: Ref was removed from HOT in version 2014-10-16`},
	{"2015-10-15", `{"Fn::Select": [0, [a]]}`, `error: was removed`},
	{"2013-05-23", `[{Ref: name}, {"Fn::Join": ["-", [a, {"Fn::Base64": b}]]}]`, `["web","a-b"]`},
	{"2016-01-01", `a`, `error: there is no version "2016-01-01" of HOT`},

	{"heat", `[{Ref: name}, {"Fn::FindInMap": [M, {Ref: name}, port]}, {Ref: AWS::Region}]`, `["web",80,"ap-southeast-1"]`},
	{"heat", `[{Ref: made}, {"Fn::GetAtt": [made, value]}, {Ref: AWS::StackName}, {"Fn::GetAZs": ""}]`, `["id-made","x","demo",["nova"]]`},
	{"heat", `[{"Fn::Select": ["5", [a]]}, {"Fn::Select": [-1, '["a"]']}, {"Fn::Select": [k, {k: 1}]}, {"Fn::Select": [0, ""]}]`, `["","a",1,""]`},
	{"heat", `{"Fn::Select": [k, [a]]}`, `error: the index must be a whole number`},
	{"heat", `{"Fn::Select": [k, "{"]}`, `error: is not JSON`},
	{"heat", `{"Fn::Join": ["", [80]]}`, `error: must be a string`},
	{"heat", `{"Fn::Replace": [{a: 1, b: null}, abc]}`, `"1c"`},
	{"heat", `{"Fn::MemberListToMap": [K, V, [.member.1.K=b, .member.0.K=a, ".member.0.V=x=y", .member.1.V=z, .member.2.K=c]]}`, `{"a":"x=y","b":"z"}`},
	{"heat", `{"Fn::Sub": a}`, `error: has no function "Fn::Sub"`},
	{"heat", `{"Fn::If": [true, a, b]}`, `error: needs AWSTemplateFormatVersion`},
	{"aws", `{"Fn::If": [{"Fn::Or": [false, {"Fn::Not": [{"Fn::Equals": [1, "1"]}]}]}, a, b]}`, `"a"`},
}

func TestFunctions(t *testing.T) {
	t.Parallel()
	for _, c := range functionCases {
		t.Run(c.version+" "+c.expression, func(t *testing.T) {
			stack := evaluate(c.version, c.expression)
			stack.Expect(t, stack.Values["out"], c.want)
		})
	}
}

func TestExpansionIsBounded(t *testing.T) {
	t.Parallel()
	hundred := "[" + strings.Repeat("a,", 99) + "a]"
	doubled := "xx"
	for range 30 {
		doubled = "{str_replace: {params: {x: xx}, template: " + doubled + "}}"
	}
	for expression, want := range map[string]string{
		doubled: "longer than 16 MiB",
		fmt.Sprintf("{repeat: {for_each: {A: %s, B: %[1]s, C: %[1]s, D: %[1]s}, template: x}}", hundred):            "more than 1000000 items",
		fmt.Sprintf("{repeat: {for_each: {A: %s, B: %[1]s}, template: %s}}", hundred, strings.Repeat("x", 100_000)): "more than 512 MiB",
	} {
		evaluate("wallaby", expression).Expect(t, value.Null(), "error: "+want)
	}
}

func FuzzExpression(f *testing.F) {
	for _, c := range functionCases {
		f.Add(c.version, c.expression)
	}
	f.Fuzz(func(t *testing.T, version, expression string) {
		stack := evaluate(version, expression)
		if stack.Graph == nil && !stack.Problems.Failed() {
			t.Error("refused with no error")
		}
		if shown := fmt.Sprint(stack.Properties, stack.Values, stack.Problems); strings.Contains(shown, templatetest.Canary) &&
			!strings.Contains(version+expression, "hunter") {
			t.Errorf("the secret is shown: %s", shown)
		}
	})
}
