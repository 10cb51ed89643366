package cli

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/structpb"
)

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

func TestEveryFormOfParameterFileKeepsItsCharacters(t *testing.T) {
	t.Parallel()
	const asYAML = "Account: 012345670123\nVersion: 1.10\nName: é😀\n"
	want := map[string]any{"Account": "012345670123", "Version": "1.10", "Name": "é😀"}
	for name, content := range map[string]string{
		"YAML":                    asYAML,
		"JSON":                    "{\n\t\"Account\": \"012345670123\",\n\t\"Version\": 1.10,\n\t\"Name\": \"\\u00e9\\ud83d\\ude00\"\n}",
		"a Heat environment":      "parameters:\n  Account: 012345670123\n  Version: !!str 1.10\n  Name: é😀\n",
		"a directive and markers": "%YAML 1.2\r\n---\r\n" + asYAML + "...\n---\n",
		"merges":                  "<<: [{Account: 012345670123, Name: x}, {Account: 1, <<: {Version: 1.10}}]\nName: é😀",
		"BOM and CRLF":            "\uFEFF" + strings.ReplaceAll(asYAML, "\n", "\r\n"),
		"UTF-16 little-endian":    inUTF16(binary.LittleEndian, "\uFEFF"+asYAML),
		"UTF-16 big-endian":       inUTF16(binary.BigEndian, "\uFEFF"+asYAML),
		"UTF-16 with no BOM":      inUTF16(binary.LittleEndian, asYAML),
		"the list of deploy":      `["Account=012345670123", "Version=1.10", "Name=é😀"]`,
		"the AWS CLI's list": `
- {ParameterKey: Account, ParameterValue: 012345670123}
- {ParameterKey: Version, ParameterValue: 1.10, UsePreviousValue: false}
- {ParameterKey: Name, ParameterValue: é😀}
- {ParameterKey: Kept, UsePreviousValue: true}`,
	} {
		got, err := readParameterFile(writeFile(t, "params", content))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, (&structpb.Struct{Fields: got}).AsMap()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestAScalarInsideAValueIsTypedOnlyIfThatLosesNothing(t *testing.T) {
	t.Parallel()
	got, err := readParameterFile(writeFile(t, "params", `
Ports: &ports [80, "81", 010, 1.10, 9007199254740993, NaN, 2010-09-09, True]
Config: {debug: true, quiet: False, answer: no, none: null, ports: *ports, ratios: [1.0, 0.50, 0.10, 1e3, 1e-999999999]}`))
	if err != nil {
		t.Fatal(err)
	}
	ports := []any{80.0, "81", "010", "1.10", "9007199254740993", "NaN", "2010-09-09", "True"}
	want := map[string]any{"Ports": ports, "Config": map[string]any{
		"debug": true, "quiet": false, "answer": "no", "none": nil, "ratios": []any{1.0, 0.5, 0.1, 1000.0, "1e-999999999"},
		"ports": []any{80.0, "81", "010", 1.1, "9007199254740993", "NaN", "2010-09-09", true},
	}}
	if diff := cmp.Diff(want, (&structpb.Struct{Fields: got}).AsMap()); diff != "" {
		t.Error(diff)
	}
}

func TestAParameterFileIsRefusedRatherThanReadInPart(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"A: 1\nB: 2\nA: 3":                       `params:3:1: A: the key "A" is on line 1 and again on line 3`,
		"{\n\"A\": 1,\n\"A\": 2}":                `params:3:1: A: the key "A" is on line 2 and again on line 3`,
		"A: {x: 1, x: 2}":                        `the key "x" is on line 1 and again`,
		`["A=1", "A=2"]`:                         "A is already set",
		"parameters: {A: 1}\nresource_registry:": `params:2:1: "resource_registry" would be ignored here; pass this file with -e`,
		"parameters: {A: 1}\nB: 2":               `params:2:1: "B" is no section`,
		"\xff\xfeA\x00:\x00 \x00\x3d\xd8":        "params:1:4: this is not UTF-8 or UTF-16",
		"A: &a {<<: *a}":                         "the alias *a is inside its own anchor",
		"A: 1\n---\nB: 2":                        "params:2:1: a second YAML document",
		"A:":                                     "A has no value",
		"A: !Ref B":                              "!Ref would be ignored",
		"A: &a [*a]":                             "the alias *a is inside its own anchor",
		"A: &a 1\nB: {<<: *a}":                   "<< merges a map",
		"\n":                                     "params is empty",
		"```yaml\nA: 1\n```":                     "params:1:1: invalid YAML: this is a Markdown fence",
		"A:\u00a01":                              "line 1 has a no-break space",
		"// note\n{\n\"A\": 1}":                  "params:1:1: invalid JSON: it has no comments",
		"parameters:\n\tA: 1":                    "params:2:1: invalid YAML: this line is indented with a tab",
		"just text":                              "expected a map",
		"A: [1":                                  "params:2:1: invalid YAML",
		"null\n":                                 "params is empty",
		"A: \xff\xfe\xfd":                        "params:1:4: this is not UTF-8 or UTF-16",

		"- {ParameterKey: A, Value: 1}": `"Value" would be ignored`,
		"- {ParameterKey: A}":           "needs either",
		"- {ParameterValue: 1}":         "no ParameterKey",
		"- {ParameterKey: A, ParameterValue: 1, UsePreviousValue: true}": "needs either",
	} {
		if _, err := readParameterFile(writeFile(t, "params", content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func FuzzParameterFileNeverPanics(f *testing.F) {
	for _, seed := range []string{"", "---", "# nothing", "A: &a [*a]", `[{"ParameterKey": []}]`, "? [a]\n: b", "\xff\xfeA"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		if values, err := readParameterFile(writeFile(t, "params", content)); (err == nil) == (values == nil) {
			t.Errorf("got %v and %v", values, err)
		}
	})
}

func readParameterFile(path string) (map[string]*structpb.Value, error) {
	return (&parameterFile{path: path}).read()
}
