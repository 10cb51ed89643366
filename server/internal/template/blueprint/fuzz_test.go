package blueprint_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/templatetest"
	"github.com/belay-run/belay/server/internal/template/value"
)

// FuzzTemplate compiles, binds and evaluates a job and whatever follows it.
func FuzzTemplate(f *testing.F) {
	f.Add(options(`type: SBATCH, command: a.script, pre: [b], scale: {get_input: size}, scale_max_in_parallel: 1`), "")
	f.Add(options(`commands: [{concat: [a, {get_secret: key}]}], arguments: [x], stdout_file: $CURRENT_WORKDIR/out`), "")
	f.Add(options(`local_script: setup.sh, queue: {get_input: [login, user]}, max_time: {get_input: login}`), "")
	f.Add("type: hpc.nodes.singularity_job\n    properties: {job_options: {image: a.img, volumes: [/x], command: run}}", "")
	f.Add("type: my.Job\n    properties: {solver: fast, deployment: {bootstrap: setup.sh, revert: setup.sh, inputs: [a]}}",
		"outputs: {name: {value: {get_attribute: [job, job_name]}}, user: {value: {get_property: [hpc, credentials]}}}")
	f.Add("type: my.Job", "  next: {type: a, relationships: [{type: job_depends_on, target: job}]}\n"+
		"node_types: {a: {derived_from: my.Job}}\ndata_types: {d: {properties: {p: {type: d, default: {}}}}}")
	f.Fuzz(func(t *testing.T, job, rest string) {
		compiled, problems := with(job, rest)
		var graph *template.Graph
		if compiled != nil {
			login := value.Of(fields{"user": "me", "password": templatetest.Canary}).Sensitive()
			graph, problems = compiled.Bind(map[string]value.Value{"login": login}, template.Environment{})
		}
		shown := fmt.Sprint(problems)
		if graph == nil && !problems.Failed() {
			t.Fatal("refused with no error")
		} else if graph != nil {
			for _, resource := range graph.Resources {
				shown += fmt.Sprint(resource.Properties.Eval(workspace{}))
			}
		}
		if strings.Contains(shown, templatetest.Canary) && !strings.Contains(job+rest, "hunter") {
			t.Errorf("the secret is shown: %s", shown)
		}
	})
}
