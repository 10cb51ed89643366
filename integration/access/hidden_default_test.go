package access

import (
	"fmt"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

const hiddenDefault = "made-up-default"

const blueprintNodes = `
node_templates:
  hpc:
    type: croupier.nodes.InfrastructureInterface
    properties:
      config: {infrastructure_interface: SLURM}
      credentials: {host: hpc.example.invalid, password: {get_input: word}}
      simulate: true
`

// hiddenDefaults are bundles, as write takes them. In each, only secret.yaml has the default, and it is withheld.
var hiddenDefaults = map[string][]string{
	"cloudformation": {"secret.yaml", `
Parameters: {Word: {Type: String, NoEcho: "true", Default: made-up-default, AllowedValues: [made-up-default, other]}}
Resources: {A: {Type: OS::Heat::Value, Properties: {value: !Ref Word}}}
Outputs: {Word: {Value: !Ref Word}}`},
	"nested": {"open.yaml", `
Parameters: {Title: {Type: String, Default: in-plain-view}, Given: {Type: String, NoEcho: true}}
Resources: {Child: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: sub/secret.yaml}}}`,
		"sub/secret.yaml", `{"Parameters": {"Word": {"Type": "String", "NoEcho": true, "Default": "made-up-default"}},
"Resources": {"A": {"Type": "OS::Heat::Value", "Properties": {"value": {"Ref": "Word"}}}}}`},
	"hot": {"secret.yaml", `
heat_template_version: 2018-08-31
parameters: {word: {type: string, hidden: true, default: made-up-default, constraints: [{allowed_values: [made-up-default]}]}}
resources: {a: {type: OS::Heat::Value, properties: {value: {get_param: word}}}}`},
	"heat-cfn": {"secret.yaml", `
HeatTemplateFormatVersion: "2012-12-12"
Parameters: {Word: {Type: String, NoEcho: true, Default: made-up-default}}
Resources: {A: {Type: OS::Heat::Value, Properties: {value: {Ref: Word}}}}`},
	"blueprint": {"secret.yaml", `
tosca_definitions_version: cloudify_dsl_1_3
inputs: {word: {type: string, default: made-up-default}}` + blueprintNodes},
	"imported": {"open.yaml", `
tosca_definitions_version: cloudify_dsl_1_3
imports: [secret.yaml]
inputs: {title: {default: in-plain-view}}` + blueprintNodes,
		"secret.yaml", "inputs: {word: {type: string, default: made-up-default}}"},
}

func TestAViewerSeesNoDefaultOfAHiddenParameter(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	viewer := s.As("viewer", "--role", "viewer")
	for name, files := range hiddenDefaults {
		entry := harness.Write(t, files...)
		s.OK("app", "add", name, "-f", entry)
		deploy := []string{"deployment", "create", name, "--app", name, "--simulate"}
		if name == "nested" {
			deploy = append(deploy, "-p", "Given=given")
		}
		id := s.Begin(deploy...)
		s.Await(id, belayv1.Operation_SUCCEEDED)

		// The server ignores the fields that a method does not have.
		request := fmt.Sprintf(`{"name":%[1]q,"stack":%[1]q,"deployment":%[1]q,"includeBundle":true}`, name)
		for _, method := range harness.EveryMethod() {
			seen := viewer.Call(method, request) + viewer.Call(method, fmt.Sprintf(`{"id":%q}`, id))
			if strings.Contains(seen, hiddenDefault) {
				t.Errorf("%s: %s shows a viewer the default", name, method.Name())
			}
		}
		for _, method := range []string{"GetApp", "GetRevision"} {
			harness.WantText(t, fmt.Sprint(s.Ask(method, request)), hiddenDefault)
			seen := fmt.Sprint(viewer.Ask(method, request))
			if strings.Count(seen, "withheld") != 1 || files[0] == "open.yaml" && !strings.Contains(seen, "path:open.yaml text:") {
				t.Errorf("%s: %s should withhold just secret.yaml, but gave %s", name, method, seen)
			}
		}
	}
	last := harness.Get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "1").GetEntries()[0]
	if last.GetMethod() != "StackService/GetRevision" || last.GetCaller() != "admin.token" {
		t.Errorf("reading such a file should be audited, but the last entry is %v", last)
	}
}

func TestAViewerSeesNoAllowedValueOfAHiddenParameter(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	viewer := s.As("viewer", "--role", "viewer")
	const (
		allowed   = "made-up-choice"
		resources = "\nResources: {A: {Type: OS::Heat::Value, Properties: {value: {Ref: word}}}}"
		cfn       = "Parameters: {word: {Type: String, NoEcho: true, AllowedValues: [made-up-choice]}}" + resources
		tosca     = "tosca_definitions_version: cloudify_dsl_1_3\n"
	)
	for name, c := range map[string]struct {
		text    string
		deploys bool
	}{
		"cloudformation": {cfn, true},
		"list": {"Parameters: {word: {Type: CommaDelimitedList, NoEcho: true, AllowedValues: [made-up-choice]}}" + resources,
			true},
		"heat-cfn": {"HeatTemplateFormatVersion: '2012-12-12'\n" + cfn, true},
		"hot": {`heat_template_version: 2018-08-31
parameters: {word: {type: string, hidden: true, constraints: [{allowed_values: [made-up-choice]}]}}`, true},
		"blueprint": {tosca + "inputs: {word: {type: string, constraints: [{valid_values: [made-up-choice]}]}}" + blueprintNodes, false},
		"data-type": {tosca + "data_types: {login: {properties: {password: {default: made-up-choice}}}}\ninputs: {word: {type: login}}" +
			strings.Replace(blueprintNodes, "{get_input: word}", "{get_input: [word, password]}", 1), false},
	} {
		file := harness.Template(t, c.text)
		s.OK("app", "add", name, "-f", file)
		methods := []string{"GetApp"}
		if c.deploys {
			refusal := s.Exits(2, "stack", "up", name, "-f", file, "-p", "word=wrong", "--yes").Stderr
			if !strings.Contains(refusal, " is not ") || strings.Contains(refusal, allowed) {
				t.Errorf("%s: the refusal should not list the allowed values: %s", name, refusal)
			}
			s.OK("stack", "up", name, "-f", file, "-p", "word="+allowed, "--yes")
			methods = append(methods, "GetRevision")
		}
		request := fmt.Sprintf(`{"name":%[1]q,"stack":%[1]q,"includeBundle":true}`, name)
		for _, method := range methods {
			harness.WantText(t, fmt.Sprint(s.Ask(method, request)), allowed)
			if seen := fmt.Sprint(viewer.Ask(method, request)); strings.Contains(seen, allowed) || !strings.Contains(seen, "withheld") {
				t.Errorf("%s: %s should withhold the file, but gave %s", name, method, seen)
			}
		}
	}
}
