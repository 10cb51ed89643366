package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/builtin"
	"github.com/belay-run/belay/server/internal/provider/local"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/cloudformation"
	"github.com/belay-run/belay/server/internal/template/value"
)

var types = provider.NewRegistry(builtin.New(), local.New("unused", true))

func sourceOf(resources string) *plan.Source {
	text := "Parameters: {Secret: {Type: String, NoEcho: true, Default: canary}}\nResources:\n  " +
		strings.NewReplacer("\n", "\n  ", "File", "Belay::Local::File", "Command", "Belay::Local::Command").Replace(resources)
	return &plan.Source{
		Types: types, Mark: provider.Mark{StackID: "id", StackName: "s"},
		Revision: &record.Revision{Targets: map[string]record.Binding{"local": {Kind: "local", Target: "local"}}},
		Template: func(string, template.Place) (*template.Template, template.Diagnostics) {
			return cloudformation.Compile("t.yaml", []byte(text), plan.Catalog(types))
		},
	}
}

// deployed returns the rows that a successful create would have left.
func deployed(t *testing.T, resources string) *plan.Rows {
	rows := plan.NewRows(types, nil)
	scope, problems := sourceOf(resources).Root()
	if scope == nil {
		t.Fatal(problems)
	}
	for _, resource := range scope.Resources {
		d, problems := scope.Resolve(resource)
		if d == nil {
			t.Fatal(problems)
		}
		row := &record.Resource{
			ID: record.NewID(), Path: d.Path, Type: d.Type.Name, Standing: record.Live, Stage: record.Ready, Binding: d.Binding, DeletionPolicy: d.DeletionPolicy,
			Outputs: provider.Outputs{Ref: value.String("id of " + d.Path), Attributes: map[string]value.Value{"Stdout": value.String("out")}},
		}
		row.Object = provider.Object{Identity: provider.Identity{ID: row.ID}, Spec: d.SpecFor(row), WasReady: true}
		rows.Put(row)
		scope.Set(d, plan.Outcome{Outputs: row.Outputs})
	}
	return rows
}

func summary(change plan.Change) string {
	line := fmt.Sprint(change.Action, " ", change.Path)
	if change.Conditional {
		line += " perhaps"
	}
	if change.Retained {
		line += " retained"
	}
	for _, d := range change.Shown() {
		if change.Action != plan.Add {
			line += fmt.Sprintf("; %s %s → %s", d.Path, d.Before, d.After)
		}
		if d.Forces {
			line += " forces"
		}
	}
	return line
}

func TestAPlanSaysWhatWillHappen(t *testing.T) {
	const command = "C: {Type: Command, Properties: {Create: a, Update: b, Environment: {A: %s}}}\n"
	for rule, c := range map[string]struct {
		before, after string
		want          []string
	}{
		"spelling out a default changes nothing": {
			"A: {Type: File, Properties: {Path: a}}", "A: {Type: File, Properties: {Path: a, Mode: '0644'}}", nil,
		},
		"resources are added and removed": {
			"A: {Type: File, Properties: {Path: a}, DeletionPolicy: Retain}\nB: {Type: OS::Heat::None}", "C: {Type: OS::Heat::None}",
			[]string{"REMOVE A retained", "REMOVE B", "ADD C"},
		},
		"the property that forces a replacement is named": {
			"A: {Type: File, Properties: {Path: a, Content: x}}", "A: {Type: File, Properties: {Path: b, Content: z}}",
			[]string{`REPLACE A; Content "x" → "z"; Path "a" → "b" forces`},
		},
		"what follows from an attribute is known after apply": {
			fmt.Sprintf(command, "x") + "A: {Type: File, Properties: {Path: !GetAtt C.Stdout}}",
			fmt.Sprintf(command, "z") + "A: {Type: File, Properties: {Path: !GetAtt C.Stdout}}",
			[]string{`REPLACE A perhaps; Path "out" → "(known after apply)" forces`, `UPDATE C; Environment.A "x" → "z"`},
		},
		"an update in place keeps the Ref": {
			fmt.Sprintf(command, "x") + "A: {Type: File, Properties: {Path: !Ref C}}", fmt.Sprintf(command, "z") + "A: {Type: File, Properties: {Path: !Ref C}}",
			[]string{`UPDATE C; Environment.A "x" → "z"`},
		},
		"a value that becomes a secret is masked on both sides": {
			"A: {Type: File, Properties: {Path: a, Content: canary}}", "A: {Type: File, Properties: {Path: a, Content: !Sub '${Secret}!'}}",
			[]string{`UPDATE A; Content "****" → "****"`},
		},
	} {
		t.Run(rule, func(t *testing.T) {
			planned, problems := plan.Make(sourceOf(c.after), deployed(t, c.before), nil)
			if planned == nil {
				t.Fatal(problems)
			}
			var got []string
			for _, change := range planned.Changes {
				got = append(got, summary(change))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAPlanRemovesAForcedLeftoverThatIsInTheWayUnlessItIsImported(t *testing.T) {
	for given, want := range map[string]int{"another": 1, "b": 0} {
		rows := deployed(t, "A: {Type: File, Properties: {Path: a}}")
		rows.Put(&record.Resource{
			ID: "left", Path: "B", Type: "Belay::Local::File", Standing: record.Leftover, Cause: record.Forced,
			DependsOn: []string{rows.LiveAt("A").ID}, Object: provider.Object{Identity: provider.Identity{ID: "b"}},
		})
		source := sourceOf("C: {Type: File, Properties: {Path: " + given + "}}")
		source.Revision.Consent.Given = map[string]string{"C": given}
		planned, problems := plan.Make(source, rows, nil)
		if planned == nil {
			t.Fatal(problems)
		}
		got := 0
		for _, change := range planned.Changes {
			if change.Path == "B" && change.Action == plan.Remove {
				got++
			}
		}
		if got != want {
			t.Errorf("with %q imported, the leftover is removed %d times", given, got)
		}
	}
}

func TestAPlanRefusesWhatCouldNotBeDone(t *testing.T) {
	for resources, want := range map[string]string{
		"A: {Type: File, Properties: {Path: a}}\nB: {Type: File, Properties: {Path: a}}": "A and B both need",
		"A: {Type: File, Properties: {Path: !Ref Secret}}":                               "sensitive value",
		"A: {Type: File, Properties: {Path: a}, DeletionPolicy: Snapshot}":               "cannot be snapshotted",
		"A: {Type: File, Properties: {Path: a}, Metadata: {Belay: {Target: far}}}":       `no target is bound to the alias "far"`,
		"A: {Type: AWS::SQS::Queue}":                                                     "no provider serves",
	} {
		planned, problems := plan.Make(sourceOf(resources), plan.NewRows(types, nil), nil)
		if planned != nil || !strings.Contains(problems.Error(), want) || !strings.HasPrefix(problems.Error(), "t.yaml:") {
			t.Errorf("%s\ngave %q, and should give a place and %q", resources, problems.Error(), want)
		}
	}
}
