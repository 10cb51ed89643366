package heat_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/builtin"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/heat"
	"github.com/belay-run/belay/server/internal/template/templatetest"
	"github.com/belay-run/belay/server/internal/template/value"
)

// TestCorpus stands in an empty text for each file, as the corpus has few.
func TestCorpus(t *testing.T) {
	t.Parallel()
	served := plan.Catalog(provider.NewRegistry(builtin.New()))
	for _, public := range templatetest.Corpus(t, "hot", "heat-cfn") {
		compiled, problems := heat.Compile(public.Name, public.Source, heat.Options{
			Catalog: served, Read: func(string, template.Place) ([]byte, template.Diagnostics) { return nil, nil },
		})
		if compiled != nil {
			problems = templatetest.BindBlind(compiled)
		}
		if problems.Failed() {
			t.Error(problems)
		}
	}
}

// TestAnswers compares with a recording of Heat: a list of templates, each with
// its output "out" or else an error.
func TestAnswers(t *testing.T) {
	t.Parallel()
	file := os.Getenv("BELAY_HEAT_ANSWERS")
	if file == "" {
		t.Skip("set BELAY_HEAT_ANSWERS to a recording of Heat's answers")
	}
	recording, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var answers []struct {
		Name     string
		Template json.RawMessage
		Out      value.Value
		Error    bool
	}
	if err := json.Unmarshal(recording, &answers); err != nil || len(answers) == 0 {
		t.Fatalf("%d answers: %v", len(answers), err)
	}
	for _, answer := range answers {
		t.Run(answer.Name, func(t *testing.T) {
			if bytes.Contains(answer.Template, []byte("OS::Heat::AutoScalingGroup")) {
				t.Skip("a scaling group's properties are for its provider to judge")
			}
			deployed := bundle{"t.yaml": string(answer.Template)}.deploy(nil)
			if !answer.Error {
				deployed.Expect(t, deployed.Values["out"], templatetest.Show(answer.Out))
			} else if t.Log(deployed.Problems); !deployed.Problems.Failed() {
				t.Errorf("got %v, but Heat refuses it", deployed.Values["out"])
			}
		})
	}
}
