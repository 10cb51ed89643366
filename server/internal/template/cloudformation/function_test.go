package cloudformation_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/cloudformation"
	"github.com/belay-run/belay/server/internal/template/fact"
	"github.com/belay-run/belay/server/internal/template/templatetest"
	"github.com/belay-run/belay/server/internal/template/value"
)

var catalog = template.Catalog{
	"Test::Thing":                {AnyProperty: true, AnyAttribute: true},
	"AWS::CloudFormation::Stack": {TemplateProperty: "TemplateURL", AttributePrefixes: []string{"Outputs."}},
}

var facts = map[fact.Query]value.Value{
	{Kind: fact.Region}:                  value.String("eu-west-1"),
	{Kind: fact.Account}:                 value.String("012345678901"),
	{Kind: fact.Partition}:               value.String("aws"),
	{Kind: fact.URLSuffix}:               value.String("amazonaws.com"),
	{Kind: fact.Zones}:                   value.Strings("eu-west-1a", "eu-west-1b"),
	{Kind: fact.Zones, Key: "us-east-2"}: value.Strings("us-east-2a"),
	{Kind: fact.Export, Key: "net-vpc"}:  value.String("vpc-1"),
	{Kind: fact.Parameter, Key: "/list"}: value.String("a,b"),

	{Kind: fact.DynamicReference, Key: "ssm:/size"}:              value.String("large"),
	{Kind: fact.DynamicReference, Key: "secretsmanager:db"}:      value.String(templatetest.Canary),
	{Kind: fact.DynamicReference, Key: "secretsmanager:id-Made"}: value.String(templatetest.Canary),

	{Kind: fact.Object, Type: "AWS::EC2::Subnet::Id", Key: "subnet-1"}: value.Of(map[string]any{"VpcId": "vpc-1"}),
	{Kind: fact.Object, Type: "AWS::EC2::Subnet::Id", Key: "subnet-2"}: value.Null(),
	{Kind: fact.Objects, Type: "AWS::EC2::Subnet::Id"}:                 value.Of(map[string]any{"subnet-1": map[string]any{"VpcId": "vpc-1"}}),
}

func deploy(source string, arguments map[string]value.Value) *templatetest.Stack {
	return templatetest.World{Arguments: arguments, Facts: facts, Attributes: map[string]value.Value{
		"Made.Name": value.String("made"), "Made.List": value.Strings("x", "y"), "Made.Endpoint.Port": value.Int(5432),
		"Made.Later": value.Unknown(), "Made.Key": value.String(templatetest.Canary).Sensitive(),
		"Made.Hostile": value.String("{{resolve:secretsmanager:db}}"),
	}}.Deploy(cloudformation.Compile("t.yaml", []byte(source), catalog))
}

// around is a template whose resource Subject has an expression for property V.
func around(expression string) string {
	return `
Transform: AWS::LanguageExtensions
Parameters:
  Env: {Type: String, Default: prod}
  Count: {Type: Number, Default: 2}
  Zones: {Type: CommaDelimitedList, Default: "a, b,c"}
  Secret: {Type: String, NoEcho: true, Default: hunter2}
  Open: {Type: String}
Mappings:
  Sizes: {prod: {Cpu: 8, Disks: [a, b]}, hunter2: {Cpu: 1}}
Conditions:
  Prod: !Equals [!Ref Env, prod]
  Dev: !Not [!Condition Prod]
  Maybe: !Equals [!Ref Open, x]
Resources:
  Made: {Type: Test::Thing}
  Unmade: {Type: Test::Thing, Condition: Dev}
  Subject:
    Type: Test::Thing
    Properties:
      V: ` + expression + "\n"
}

func evaluate(expression string) *templatetest.Stack {
	return deploy(around(expression), map[string]value.Value{"Open": value.Unknown()})
}

var functionCases = []struct{ expression, want string }{
	{`!Ref Env`, `"prod"`},
	{`{Ref: Count}`, `2`},
	{`!Ref Zones`, `["a","b","c"]`},
	{`!Ref Made`, `"id-Made"`},
	{`!Ref Secret`, `secret("hunter2")`},
	{`[!Ref Open, !Ref Env]`, `[?,"prod"]`},
	{`[!Ref AWS::Region, !Ref AWS::AccountId, !Ref AWS::Partition, !Ref AWS::URLSuffix]`, `["eu-west-1","012345678901","aws","amazonaws.com"]`},
	{`[!Ref AWS::StackName, !Ref AWS::StackId, !Ref AWS::NotificationARNs]`, `["demo","demo-id",[]]`},
	{`{a: !Ref AWS::NoValue, b: [1, !Ref AWS::NoValue, null]}`, `{"b":[1,null]}`},
	{`{Ref: !Sub "${AWS::NoValue}Env"}`, `"prod"`},
	{`!Ref Evn`, `error: t.yaml:21:10: Resources.Subject.Properties.V.Ref: there is no parameter or resource "Evn". Did you mean "Env"?`},
	{`!Ref AWS::Regoin`, `error: Did you mean "AWS::Region"?`},
	{`!Ref Unmade`, `error: Unmade is not created`},
	{`{Ref: !Ref Secret}`, `error: cannot come from a secret`},
	{`!Ref [Env]`, `error: must be text, not a list`},

	{`!GetAtt Made.Name`, `"made"`},
	{`!GetAtt [Made, Endpoint.Port]`, `5432`},
	{`!GetAtt Made.Endpoint.Port`, `5432`},
	{`{"Fn::GetAtt": [Made, Endpoint, Port]}`, `5432`},
	{`[!GetAtt Made.Later, !GetAtt Made.Key]`, `[?,secret("hunter2")]`},
	{`!GetAtt Made`, `error: no attribute of Made is named`},
	{`!GetAtt Mode.Name`, `error: Did you mean "Made"?`},
	{`!GetAtt Env.Name`, `error: "Env" is a parameter`},
	{`!GetAtt Made.Nope`, `error: t.yaml:21:10: Resources.Subject.Properties.V.Fn::GetAtt: Made has no attribute "Nope".`},

	{`!Sub "${Env}-${Made}-${Made.Endpoint.Port}-${AWS::Region}"`, `"prod-id-Made-5432-eu-west-1"`},
	{`!Sub ["${A}${Env}", {A: !Ref Count, Env: shadowed}]`, `"2shadowed"`},
	{`!Sub "${!Env} $Env ${ Env }"`, `"${Env} $Env prod"`},
	{`!Sub ["${A}", {A: "${Env}"}]`, `"${Env}"`},
	{`!Sub ""`, `""`},
	{`!Sub "a${Secret}"`, `secret("ahunter2")`},
	{`!Sub "a${Made.Key}${Made.Later}"`, `secret(?)`},
	{`!Sub "${HOME}"`, `error: Write ${!HOME} to keep it as text`},
	{`!Sub "${Env"`, `error: never closed`},
	{`!Sub "${Zones}"`, `error: a list cannot be part of a string`},

	{`!Join ["-", [a, 1.10, true, !Ref Made]]`, `"a-1.10-true-id-Made"`},
	{`!Join [",", !Ref Zones]`, `"a,b,c"`},
	{`!Join [",", !GetAtt Made.List]`, `"x,y"`},
	{`!Join [",", []]`, `""`},
	{`!Join [",", [a, !Ref AWS::NoValue, !Ref Made]]`, `"a,id-Made"`},
	{`!Join [",", [a, !Ref Secret]]`, `secret("a,hunter2")`},
	{`!Join [",", [a, !GetAtt Made.Later]]`, `?`},
	{`!Join [",", !Ref Secret]`, `error: must be a list, not a string`},
	{`!Join [a]`, `error: Fn::Join takes [delimiter, list]`},

	{`!Split [",", "a,,b"]`, `["a","","b"]`},
	{`!Split [t, !Ref Secret]`, `secret(["hun","er2"])`},
	{`!Split [",", !Ref Open]`, `?`},
	{`!Split ["", a]`, `error: not empty`},

	{`!Select [1, !Ref Zones]`, `"b"`},
	{`!Select ["0", [a, !Ref Secret, !Ref Open]]`, `"a"`},
	{`!Select [0, !Split [t, !Ref Secret]]`, `secret("hun")`},
	{`!Select [!Ref Open, [a]]`, `?`},
	{`!Select [3, !Ref Zones]`, `error: there is no item 3 in a list of 3`},
	{`!Select [2, !GetAtt Made.List]`, `error: there is no item 2 in a list of 2`},
	{`!Select [!Ref Secret, [a]]`, `error: the index must be a whole number`},
	{`!Select [-1, [a]]`, `error: the index must be a whole number`},

	{`!Base64 héllo`, `"aMOpbGxv"`},
	{`{"Fn::Base64": !Ref Secret}`, `secret("aHVudGVyMg==")`},
	{`{"Fn::Base64": !Ref Open}`, `?`},
	{`!Base64 [a]`, `error: must be text`},

	{`!Cidr [10.0.0.0/16, 3, 8]`, `["10.0.0.0/24","10.0.1.0/24","10.0.2.0/24"]`},
	{`!Cidr ["2001:db8::/56", "2", "64"]`, `["2001:db8::/64","2001:db8:0:1::/64"]`},
	{`!Cidr [255.255.255.0/24, 2, 7]`, `["255.255.255.0/25","255.255.255.128/25"]`},
	{`!Cidr [!Ref Open, 1, 8]`, `?`},
	{`!Cidr [10.0.0.0/24, 3, 7]`, `error: cannot hold 3 subnets`},
	{`!Cidr [10.0.0.0/24, 0, 7]`, `error: the count must be`},
	{`!Cidr [!Ref Secret, 1, 8]`, `error: is not a CIDR block`},

	{`!FindInMap [Sizes, !Ref Env, Cpu]`, `8`},
	{`!FindInMap [Sizes, prod, Disks]`, `["a","b"]`},
	{`!FindInMap [Sizes, dev, Cpu, {DefaultValue: !Ref Made}]`, `"id-Made"`},
	{`!FindInMap [Sizes, !Ref Secret, Cpu]`, `secret(1)`},
	{`!FindInMap [Sizes, !Ref Open, Cpu]`, `?`},
	{`!FindInMap [Size, prod, Cpu]`, `error: Did you mean "Sizes"?`},
	{`!FindInMap [Sizes, !Ref Env, CPU]`, `error: Did you mean "Cpu"?`},
	{`!FindInMap [Sizes, !Sub "${Secret}x", Cpu]`, `error: has no key "****" at this level.`},
	{`!FindInMap [Sizes, !Ref Made, Cpu]`, `error: cannot depend on a resource`},

	{`!GetAZs ""`, `["eu-west-1a","eu-west-1b"]`},
	{`!GetAZs us-east-2`, `["us-east-2a"]`},
	{`!GetAZs {Ref: Secret}`, `error: no zones "****"`},
	{`!ImportValue net-vpc`, `"vpc-1"`},
	{`!ImportValue gone`, `error: no export "gone"`},
	{`{"Fn::ImportValue": !Ref Secret}`, `error: cannot come from a secret`},

	{`[!If [Prod, a, b], !If [Dev, a, b]]`, `["a","b"]`},
	{`!If [Dev, !Ref Unmade, none]`, `"none"`},
	{`!If [Prod, a, !Select [9, []]]`, `"a"`},
	{`!If [Maybe, a, b]`, `?`},
	{`[a, !If [Maybe, b, !Ref AWS::NoValue]]`, `?`},
	{`!If [Prod, a, !Ref Typo]`, `error: there is no parameter or resource "Typo"`},
	{`!If [Prd, a, b]`, `error: Did you mean "Prod"?`},
	{`{Condition: {Bool: x}}`, `{"Condition":{"Bool":"x"}}`},

	{`[!Equals [1, "1"], !Equals [true, "true"], !Equals [a, A], !Equals [[a], [a]]]`, `[true,true,false,true]`},
	{`!Equals [!Ref Secret, ""]`, `secret(false)`},
	{`!Equals [!Ref Zones, ""]`, `error: a list cannot be compared with a string`},
	{`[!And [true, false], !And [true, true], !Or [false, true], !Or [false, false], !Not [true]]`, `[false,true,true,false,false]`},
	{`[!And [!Equals [!Ref Open, a], false], !Or [!Equals [!Ref Open, a], false]]`, `[false,?]`},
	{`!And [true, maybe]`, `error: must be true or false`},

	{`{"Fn::Length": !Ref Zones}`, `3`},
	{`!Length [!Ref Open, !GetAtt Made.Later]`, `2`},
	{`!Length a`, `error: must be a list`},
	{`!ToJsonString {b: [1, !Ref Made], a: "<&>"}`, `"{\"a\":\"<&>\",\"b\":[1,\"id-Made\"]}"`},
	{`!ToJsonString [!Ref Secret]`, `secret("[\"hunter2\"]")`},
	{`!ToJsonString [!Ref Open]`, `?`},

	{`{"Fn::ForEach::L": [Z, !Ref Zones, {"k${Z}": !Ref Z}]}`, `{"ka":"a","kb":"b","kc":"c"}`},
	{`{"Fn::ForEach::L": [I, [1.2.3], {"k&{I}": !Sub "${I}/${!I}"}]}`, `{"k123":"1.2.3/${I}"}`},
	{`{"Fn::ForEach::L": [A, [a, b], {"Fn::ForEach::M": [B, [1], {"${A}${B}": x}]}]}`, `{"a1":"x","b1":"x"}`},
	{`{"Fn::ForEach::L": [I, [a, b], {same: x}]}`, `error: the key "same" appears twice`},
	{`{"Fn::ForEach::L": [I, [!Ref Secret], {"${I}": x}]}`, `error: cannot hold a secret`},

	{`"{{resolve:ssm:/size}}-x"`, `"large-x"`},
	{`"{{resolve:secretsmanager:db}}"`, `secret("hunter2")`},
	{`!Sub "{{resolve:secretsmanager:${Made}}}"`, `secret("hunter2")`},
	{`!Join ["", ["{{resolve:ssm:", "/size}}", !Ref Made]]`, `"largeid-Made"`},
	{`!Select [0, [{k: [plain, "{{resolve:secretsmanager:db}}"]}]]`, `{"k":["plain",secret("hunter2")]}`},
	{`!Base64 "{{resolve:ssm:/size}}"`, `"bGFyZ2U="`},
	{`!GetAtt Made.Hostile`, `"{{resolve:secretsmanager:db}}"`},
	{`!Sub "{{resolve:ssm:${Secret}}}"`, `error: no dynamic-reference`},
	{`"{{resolve:vault:x}}"`, `error: a dynamic reference must start with`},

	{`!Jion [a, [b]]`, `error: there is no function "Fn::Jion". Did you mean "Fn::Join"?`},
	{`{"Fn:Sub": a}`, `error: Did you mean "Fn::Sub"?`},
	{`{"Fn::Sub": a, b: c}`, `error: a function must be alone in its map`},
	{`!Contains [[a], a]`, `error: can be used only in Rules`},
	{`!!binary aGk=`, `error: the tag !!binary means nothing`},
}

func TestFunctions(t *testing.T) {
	t.Parallel()
	for _, c := range functionCases {
		t.Run(c.expression, func(t *testing.T) {
			stack := evaluate(c.expression)
			stack.Expect(t, stack.Properties["Subject"].Get("V"), c.want)
		})
	}
}

func TestOnlyTheBranchTakenIsLookedUpAndWaitedFor(t *testing.T) {
	t.Parallel()
	stack := evaluate(`!If [Dev, [!ImportValue gone, !Ref Made, "{{resolve:ssm:gone}}"], [!ImportValue net-vpc, !ImportValue net-vpc]]`).Succeeded(t)
	if diff := cmp.Diff([]fact.Query{{Kind: fact.Export, Key: "net-vpc"}}, stack.Asked); diff != "" {
		t.Error(diff)
	}
	if got := stack.Outline(); got != "Made Subject" {
		t.Errorf("the graph is %s", got)
	}
}

func TestAnUnknownThatShapesTheGraphLeavesItUndecided(t *testing.T) {
	t.Parallel()
	for _, expression := range []string{
		`!ImportValue {Ref: Open}`, `!If [Maybe, !ImportValue net-vpc, a]`, `{Ref: !Ref Open}`,
		`{"Fn::ForEach::L": [I, !Split [",", !Ref Open], {"${I}": x}]}`, `!Sub "{{resolve:ssm:${Open}}}"`, "a\n    Condition: Maybe",
	} {
		if stack := evaluate(expression).Succeeded(t); !stack.Undecided || len(stack.Asked) > 0 {
			t.Errorf("%s: undecided is %v, and it asked %v", expression, stack.Undecided, stack.Asked)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for _, c := range functionCases {
		f.Add(c.expression)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		stack := evaluate(expression)
		if stack.Graph == nil && !stack.Problems.Failed() {
			t.Error("refused with no error")
		}
		if shown := fmt.Sprint(stack.Properties, stack.Values, stack.Problems); strings.Contains(shown, templatetest.Canary) &&
			!strings.Contains(expression, "hunter") && !strings.Contains(expression, "Sizes") {
			t.Errorf("the secret is shown: %s", shown)
		}
	})
}
