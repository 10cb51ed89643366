package stacks

import (
	byteorder "encoding/binary"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

func inUTF16(order byteorder.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func withCRLF(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

// savings are the ways in which editors and shells write one text.
var savings = map[string]func(string) string{
	"as it is":   func(text string) string { return text },
	"Notepad":    func(text string) string { return "\uFEFF" + withCRLF(text) },
	"PowerShell": func(text string) string { return inUTF16(byteorder.LittleEndian, withCRLF(text)) },
	"big-endian": func(text string) string { return inUTF16(byteorder.BigEndian, text) },
	"markers":    func(text string) string { return "%YAML 1.2\n---\n" + text + "\n...\n---\n" },
}

func TestFilesAreReadHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	const (
		asJSON = "\n\t\"Parameters\": {\"Who\": {\"Type\": \"String\"}},\n\t\"Resources\": {\"A\": {\n\t\t\"Type\":\t\"Belay::Local::File\",\n" +
			"\t\t\"Properties\": {\"Path\": \"a\", \"Content\": {\"Fn::Join\": [\" \", [\"Grüße\", {\"Ref\": \"Who\"}]]}}\n\t}}\n}"
		asYAML = `Parameters: {Who: {Type: &text String}, Other: {Type: *text, Default: x}}
Resources:
  A: {Type: Belay::Local::File, Properties: {<<: {Path: a}, Content: !Sub "Grüße ${Who}"}}`
		asHOT = `heat_template_version: 2018-08-31
parameters: {Who: &text {type: string}, Other: {<<: *text, default: x}}
resources:
  A: {type: Belay::Local::File, properties: {Path: a, Content: {list_join: [" ", [Grüße, {get_param: Who}]]}}}`
		registry = "resource_registry: {My::File: Belay::Local::File}\n"
	)
	mapped := strings.Replace(asHOT, "Belay::Local::File", "My::File", 1)
	for name, c := range map[string]struct{ template, flag, values string }{
		"JSON and the AWS CLI's list":  {"{" + asJSON, "--params", "[\n\t{\"ParameterKey\": \"Who\",\t\"ParameterValue\": \"世界😀\"}\n]"},
		"YAML and a map":               {asYAML, "--params", "Other: &who 世界😀\n<<: {Who: *who}"},
		"Heat's JSON and a map":        {`{"HeatTemplateFormatVersion": "2012-12-12",` + asJSON, "--params", "{\n\t\"Who\": \"世界😀\"\n}"},
		"HOT and an environment":       {mapped, "-e", registry + "parameters:\n  Other: &who 世界😀\n  Who: *who"},
		"an environment as parameters": {mapped, "--params", registry + "parameter_defaults:\n  Who: 世界😀"},
	} {
		for saving, save := range savings {
			file := harness.Write(t, "stack.template", save(c.template), "values", save(c.values))
			r := s.Try("stack", "plan", "s", "-f", file, c.flag, filepath.Join(filepath.Dir(file), "values"), "-o", "json")
			if r.Code != 0 || !strings.Contains(r.Stdout, `"Grüße 世界😀"`) {
				t.Errorf("%s, %s: %s", name, saving, r)
			}
		}
	}
}

func TestABlueprintAndItsInputsAreReadHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	const blueprint = `tosca_definitions_version: cloudify_dsl_1_3
imports: [inputs.yaml]
node_templates:
  hpc: {type: croupier.nodes.InfrastructureInterface, properties: {config: {infrastructure_interface: SLURM}, simulate: true}}
outputs:
  greeting: {value: {concat: [Grüße, " ", {get_input: who}]}}`
	count := 0
	for saving, save := range savings {
		count++
		name := fmt.Sprint("d", count)
		file := harness.Write(t, "app.yaml", save(blueprint), "inputs.yaml", save("inputs:\n  other: &text {type: string}\n  who: *text"),
			"values.yaml", save("other: &who 世界😀\nwho: *who"))
		s.OK("app", "add", name, "-f", file)
		s.OK("deployment", "create", name, "--app", name, "--params", filepath.Join(filepath.Dir(file), "values.yaml"), "--yes")
		if got := s.Outputs(name)["greeting"]; got != "Grüße 世界😀" {
			t.Errorf("%s: the greeting is %q", saving, got)
		}
	}
}

func TestTheServerReadsNothingOutsideABundle(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	outside := harness.Template(t, "Resources: {A: {Type: OS::Heat::None}}")
	for _, name := range []string{outside, "../stack.yaml", "a/../../stack.yaml"} {
		for _, text := range []string{
			"Resources: {A: {Type: AWS::CloudFormation::Stack, Properties: {TemplateURL: %s}}}",
			"heat_template_version: 2018-08-31\nresources: {a: {type: %s}}",
			"heat_template_version: 2018-08-31\noutputs: {a: {value: {get_file: %s}}}",
			"tosca_definitions_version: cloudify_dsl_1_3\nimports: [%s]",
		} {
			_, err := s.Client.Stacks.PlanStack(t.Context(),
				&belayv1.PlanStackRequest{Stack: "s", Spec: harness.SpecOf(fmt.Sprintf(text, name))})
			harness.WantText(t, fmt.Sprint(err), name+" is outside the bundle")
		}
		spec := harness.SpecOf(harness.Read(t, outside))
		spec.GetBundle().GetFiles()[0].Path = name
		_, err := s.Client.Stacks.PlanStack(t.Context(), &belayv1.PlanStackRequest{Stack: "s", Spec: spec})
		harness.WantText(t, fmt.Sprint(err), "cannot be in a bundle")
	}
}

func TestAnUpdateTakesWhatAnEditedEnvironmentGives(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	const heat = `heat_template_version: wallaby
parameters: {a: {type: string}, b: {type: string, default: own}}
outputs: {o: {value: {list_join: [" ", [get_param: a, get_param: b]]}}}`
	up := func(a, b, want string, flags ...string) (warnings string) {
		t.Helper()
		file := harness.Write(t, "s.yaml", heat, "env.yaml", fmt.Sprintf("parameters: {a: %s}\nparameter_defaults: {b: %s}", a, b))
		r := s.Exits(0, append([]string{"stack", "up", "s", "--yes", "-f", file, "-e", filepath.Join(filepath.Dir(file), "env.yaml")},
			flags...)...)
		if got := s.Outputs("s")["o"]; got != want {
			t.Errorf("the parameters are %q, and should be %q", got, want)
		}
		return r.Stderr
	}
	up("a1", "b1", "a1 b1")
	up("a2", "b2", "a2 b2")
	up("a2", "b2", "flag b2", "-p", "a=flag")
	harness.WantText(t, up("a3", "b3", "flag b3"), "not the environment's", "--reset-param a")
	up("a3", "b3", "a3 b3", "--reset-param", "a")

	file := harness.Write(t, "s.yaml", strings.Replace(heat, "string}", "string, immutable: true}", 1), "env.yaml", "parameters: {a: a4}")
	refusal := s.Exits(2, "stack", "up", "s", "--yes", "-f", file, "-e", filepath.Join(filepath.Dir(file), "env.yaml"))
	harness.WantText(t, refusal.Stderr, "immutable", "back in the environment file")
}

func TestAnInputsFileGivesEachInputItsDeclaredType(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.OK("app", "add", "a", "-f", harness.Template(t, `tosca_definitions_version: cloudify_dsl_1_3
inputs: {cores: {type: integer}, ratio: {type: float}, share: {type: float}, debug: {type: boolean}, release: {type: string}}
node_templates:
  hpc: {type: croupier.nodes.InfrastructureInterface, properties: {config: {infrastructure_interface: SLURM}, simulate: true}}
outputs:
  all: {value: [get_input: cores, get_input: ratio, get_input: share, get_input: debug, get_input: release]}`))
	s.OK("deployment", "create", "d", "--app", "a", "--yes", "--params", harness.Write(t, "inputs.yaml",
		"{cores: 4, ratio: 0.75, share: .5, debug: False, release: 1.10}"))
	if got, want := s.Outputs("d")["all"], []any{4.0, 0.75, 0.5, false, "1.10"}; !reflect.DeepEqual(got, want) {
		t.Errorf("the inputs are %#v, and should be %#v", got, want)
	}
}
