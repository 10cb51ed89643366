package access

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestAViewerSeesNoPatternOrRuleOfAHiddenParameter(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	viewer := s.As("viewer", "--role", "viewer")
	const (
		spelled   = "made-up-word"
		resources = "\nResources: {A: {Type: OS::Heat::Value, Properties: {value: {Ref: word}}}}"
		patterned = "Parameters: {word: {Type: String, NoEcho: true, AllowedPattern: made-up-word}}" + resources
		rule      = "\nRules: {R: {Assertions: [{Assert: !Equals [!Ref word, made-up-word]}]}}"
	)
	for name, c := range map[string]struct {
		text     string
		withheld bool
	}{
		"pattern":  {patterned, true},
		"list":     {strings.Replace(patterned, "String", "CommaDelimitedList", 1), true},
		"heat-cfn": {"HeatTemplateFormatVersion: '2012-12-12'\n" + patterned, true},
		"hot": {`heat_template_version: 2018-08-31
parameters: {word: {type: string, hidden: true, constraints: [{allowed_pattern: made-up-word}]}}`, true},
		"rule": {"Parameters: {word: {Type: String, NoEcho: true}}" + rule + resources, true},
		"open": {"Parameters: {word: {Type: String, AllowedPattern: made-up-word}}" + rule + resources, false},
	} {
		file := harness.Template(t, c.text)
		refusal := s.Exits(2, "stack", "up", name, "-f", file, "-p", "word=wrong", "--yes").Stderr
		if strings.Contains(refusal, "the pattern "+spelled) == c.withheld {
			t.Errorf("%s: only an open parameter's pattern should be quoted: %s", name, refusal)
		}
		s.OK("app", "add", name, "-f", file)
		s.OK("stack", "up", name, "-f", file, "-p", "word="+spelled, "--yes")
		request := fmt.Sprintf(`{"name":%[1]q,"stack":%[1]q,"includeBundle":true}`, name)
		for _, method := range []string{"GetApp", "GetRevision"} {
			harness.WantText(t, fmt.Sprint(s.Ask(method, request)), spelled)
			seen := fmt.Sprint(viewer.Ask(method, request))
			if strings.Contains(seen, spelled) == c.withheld {
				t.Errorf("%s: %s gave a viewer %s", name, method, seen)
			}
		}
	}
}
