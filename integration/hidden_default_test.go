package integration

import (
	"fmt"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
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
	s := start(t)
	viewer := s.as("viewer", "--role", "viewer")
	for name, files := range hiddenDefaults {
		entry := write(t, files...)
		s.ok("app", "add", name, "-f", entry)
		deploy := []string{"deployment", "create", name, "--app", name, "--simulate"}
		if name == "nested" {
			deploy = append(deploy, "-p", "Given=given")
		}
		id := s.begin(deploy...)
		s.await(id, belayv1.Operation_SUCCEEDED)

		// The server ignores the fields that a method does not have.
		request := fmt.Sprintf(`{"name":%[1]q,"stack":%[1]q,"deployment":%[1]q,"includeBundle":true}`, name)
		for _, method := range everyMethod() {
			seen := viewer.call(method, request) + viewer.call(method, fmt.Sprintf(`{"id":%q}`, id))
			if strings.Contains(seen, hiddenDefault) {
				t.Errorf("%s: %s shows a viewer the default", name, method.Name())
			}
		}
		for _, method := range []string{"GetApp", "GetRevision"} {
			wantText(t, fmt.Sprint(s.ask(method, request)), hiddenDefault)
			seen := fmt.Sprint(viewer.ask(method, request))
			if strings.Count(seen, "withheld") != 1 || files[0] == "open.yaml" && !strings.Contains(seen, "path:open.yaml text:") {
				t.Errorf("%s: %s should withhold just secret.yaml, but gave %s", name, method, seen)
			}
		}
	}
	last := get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "1").GetEntries()[0]
	if last.GetMethod() != "StackService/GetRevision" || last.GetCaller() != "admin.token" {
		t.Errorf("reading such a file should be audited, but the last entry is %v", last)
	}
}
