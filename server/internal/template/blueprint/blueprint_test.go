package blueprint_test

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/internal/document"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/blueprint"
	"github.com/belay-run/belay/server/internal/template/templatetest"
	"github.com/belay-run/belay/server/internal/template/value"
)

type fields = map[string]any

func compile(entry string, read func(file string) (string, bool)) (*template.Template, template.Diagnostics) {
	text, _ := read(entry)
	root, problems := document.Parse(entry, []byte(text))
	if problems.Failed() {
		return nil, problems
	}
	return blueprint.Compile(entry, root, func(name string, from template.Place) ([]byte, template.Diagnostics) {
		file := path.Join(path.Dir(from.File), name)
		if text, ok := read(file); ok {
			return []byte(text), nil
		}
		return nil, template.Diagnostics{{Place: from, Message: "there is no file " + file, MissingFile: file}}
	}, nil)
}

var files = map[string]string{
	"setup.sh": "#!/bin/sh\nprintf '[%s]' \"$@\"",
	"setup.py": "#!/usr/bin/env python3\n",
	"types.yaml": `
node_types:
  my.Base: {derived_from: croupier.nodes.Job, properties: {solver: {default: slow}}}
  my.Job:
    derived_from: my.Base
    properties: {job_options: {default: {commands: [{get_property: [SELF, solver]}]}}}`,
}

// with returns a blueprint of one cluster and a job that has these lines.
func with(job string, sections ...string) (*template.Template, template.Diagnostics) {
	text := `tosca_definitions_version: cloudify_dsl_1_3
imports: ["http://example.invalid/cfy_types.yaml", "plugin:croupier", types.yaml]
inputs:
  login: {}
  size: {type: integer, default: 2}
  queue: {default: {REPLACE: partition.name}}
node_templates:
  hpc:
    type: croupier.nodes.InfrastructureInterface
    properties: {config: {infrastructure_interface: SLURM}, credentials: {get_input: login}, skip_cleanup: True}
  job:
    relationships: [{type: task_managed_by_interface, target: hpc}]
    ` + job + "\n" + strings.Join(sections, "\n")
	return compile("app.yaml", func(file string) (string, bool) {
		if file == "app.yaml" {
			return text, true
		}
		content, ok := files[file]
		return content, ok
	})
}

func options(text string) string {
	return "type: croupier.nodes.Job\n    properties: {job_options: {" + text + "}}"
}

type workspace struct{ template.Resolver }

func (workspace) Ref(string) (value.Value, error) { return value.String("/ws"), nil }

func bind(t *testing.T, arguments fields, job string, sections ...string) (*template.Graph, value.Value) {
	t.Helper()
	compiled, problems := with(job, sections...)
	if compiled == nil {
		t.Fatal(problems)
	}
	graph, problems := compiled.Bind(value.Of(arguments).Fields(), template.Environment{})
	if graph == nil {
		t.Fatal(problems)
	}
	properties, _ := graph.Resources[1].Properties.Eval(workspace{})
	return graph, properties
}

func TestEachKindOfJob(t *testing.T) {
	for job, want := range map[string]fields{
		options(`type: SBATCH, command: "a.script $HOME", pre: [module load x], scale: {get_input: size}, scale_max_in_parallel: 1`): {
			"ScriptFile": "a.script $HOME", "BeforeSubmit": "eval 'module load x'", "Array": "0-1%1",
		},
		options(`type: SRUN, command: touch a, max_time: 00:01:00, tasks_per_node: 4, modules: [gcc], partition: " ", queue: batch`): {
			"Script": "#!/bin/bash\nsrun touch a", "Time": "00:01:00", "Options": []any{"--ntasks-per-node=4"}, "Modules": []any{"gcc"}, "Partition": "batch",
		},
		options(`commands: [a, b], pre: [first], post: [last], arguments: [x, $y], stdout_file: $CURRENT_WORKDIR/out`): {
			"Script": "#!/bin/bash -l\nfirst\na\nb\nlast", "Arguments": "x $y", "Options": []any{"--output=out"},
		},
		options(`remote_script: "~/my job.sh"`): {"ScriptFile": `"${HOME}"'/my job.sh'`},
		options(`local_script: setup.sh`):       {"Script": files["setup.sh"]},
		"type: hpc.nodes.singularity_job\n    properties: {job_options: {image: {concat: [$STORE, '/a b;.img']}, volumes: [/x], command: run $1}}": {
			"Script": "#!/bin/bash -l\nmpirun singularity exec -B /x \"$STORE\"'/a b;.img' run $1",
		},
		"type: my.Job\n    properties: {solver: fast}": {"Script": "#!/bin/bash -l\nfast", "Name": "croupier_job", "Workspace": "/ws"},
	} {
		_, got := bind(t, nil, job)
		for name, v := range value.Of(want).Fields() {
			if !got.Get(name).Equal(v) {
				t.Errorf("%s:\n%s = %s, want %s", job, name, got.Get(name), v)
			}
		}
	}
}

func TestABootstrapGetsItsInputsAsText(t *testing.T) {
	graph, properties := bind(t, fields{"key": "hush"}, `type: hpc.nodes.Job
    properties:
      job_options: {commands: [a]}
      deployment: {bootstrap: setup.sh, inputs: [a b, "", true, "$HOME/x", "$(touch no); *", {get_secret: key}]}`,
		"outputs: {name: {value: {get_attribute: [job, job_name]}}}")
	command := exec.CommandContext(t.Context(), "sh", "-c", properties.Get("Bootstrap").Text())
	command.Dir, command.Env = t.TempDir(), []string{"HOME=/h", "PATH=/usr/bin:/bin"}
	printed, err := command.CombinedOutput()
	if want := "[a b][][True][/h/x][$(touch no); *][hush]"; string(printed) != want || err != nil {
		t.Errorf("it printed %q, %v; want %q", printed, err, want)
	}
	if left, _ := os.ReadDir(command.Dir); len(left) > 0 || !properties.Get("Bootstrap").IsSensitive() {
		t.Errorf("it left %v, or its secret is not marked", left)
	}
	if name, _ := graph.Outputs[0].Value.Eval(nil); name.Text() != "croupier_job" {
		t.Errorf("job_name = %s", name)
	}
}

// A deployment has this text on record, and any other installs its job again.
func TestABootstrapsTextIsAsReleased(t *testing.T) {
	_, properties := bind(t, fields{"key": "hush"}, `type: hpc.nodes.Job
    properties:
      job_options: {commands: [a]}
      deployment: {bootstrap: setup.sh, revert: setup.sh, inputs: [a b, {get_secret: key}]}`)
	for _, name := range []string{"Bootstrap", "Revert"} {
		released, err := os.ReadFile("testdata/released-" + strings.ToLower(name) + ".txt")
		if diff := cmp.Diff(string(released), properties.Get(name).Text()); diff != "" || err != nil {
			t.Errorf("%s (-released +now): %v\n%s", name, err, diff)
		}
	}
}

func TestOnlyAShellScriptTakesASecretInput(t *testing.T) {
	compiled, _ := with(`type: hpc.nodes.Job
    properties:
      job_options: {commands: [a]}
      deployment: {bootstrap: setup.py, inputs: [{get_secret: key}]}`)
	_, problems := compiled.Bind(value.Of(fields{"key": "hush"}).Fields(), template.Environment{})
	if !strings.Contains(problems.Error(), "only a shell script can take those") {
		t.Errorf("a secret for a Python script gave: %v", problems)
	}
}

func TestOnlyInputsThatAreReadAreRequired(t *testing.T) {
	compiled, _ := with(options(`commands: [a], partition: {get_input: queue}`))
	var got []string
	for _, p := range compiled.Parameters {
		got = append(got, strings.Join([]string{p.Name, value.Bool(p.Required).Text(), value.Bool(p.Sensitive).Text()}, " "))
	}
	if diff := cmp.Diff([]string{"login false true", "size false false", "queue true false"}, got); diff != "" {
		t.Error(diff)
	}
	_, problems := compiled.Bind(value.Of(fields{"size": "many", "quue": "x"}).Fields(), template.Environment{})
	for _, want := range []string{"the input queue has no value", `must be of the type integer, but is "many"`, `no input "quue". Did you mean "queue"?`} {
		if !strings.Contains(problems.Error(), want) {
			t.Errorf("no %q in:\n%v", want, problems)
		}
	}
}

func TestWhatIsUnsupportedWarnsAndThenRefuses(t *testing.T) {
	sound := options("commands: [a]")
	for want, parts := range map[string][]string{
		"the option ppn":             {options("commands: [a], ppn: 3")},
		`the job type "SPARK"`:       {options("type: SPARK, application: a")},
		"a shell variable in":        {options("commands: [a], account: $PROJECT")},
		"the function get_label":     {options("commands: [{get_label: a}]")},
		"the property publish":       {"type: hpc.nodes.Job\n    properties: {job_options: {commands: [a]}, publish: [x]}"},
		"interfaces":                 {sound + "\n    interfaces: {a: b}"},
		"croupier.nodes.PyCOMPSsJob": {"type: croupier.nodes.PyCOMPSsJob"},
		"the section workflows":      {sound, "workflows: {a: b}"},
		`the attribute "job_id"`:     {sound, "outputs: {id: {value: {get_attribute: [job, job_id]}}}"},
		"there is no file absent.sh": {options("local_script: absent.sh")},
	} {
		compiled, warnings := with(parts[0], parts[1:]...)
		warned := false
		for _, warning := range warnings {
			warned = warned || strings.Contains(warning.Message, want) && warning.Place.Line > 0
		}
		if compiled == nil || !warned {
			t.Errorf("%s: no warning in %#v", want, warnings)
		} else if graph, problems := compiled.Bind(nil, template.Environment{}); graph != nil || !strings.Contains(problems.Error(), want) {
			t.Errorf("%s: not refused: %v", want, problems)
		}
	}
}

func TestBrokenBlueprints(t *testing.T) {
	for want, job := range map[string]string{
		`app.yaml:14:43: node_templates.job.properties.job_options.commands[0]: the blueprint declares no input "sise". Did you mean "size"?`: options("commands: [{get_input: sise}]"),
		"refers to itself":         options("commands: [{get_property: [SELF, job_options]}, {get_property: [SELF, job_options]}]"),
		"has nothing to run":       options("nodes: 1"),
		"needs command":            options("type: SBATCH"),
		"no import declares":       "type: my.Jobb",
		"wait for each other: b -": options("commands: [a]") + "\n  b: {type: my.Job, relationships: [{type: job_depends_on, target: b}, {type: job_managed_by_wm, target: hpc}]}",
		"names no cluster":         options("commands: [a]") + "\n  b: {type: my.Job}",
	} {
		if compiled, problems := with(job); compiled != nil || !strings.Contains(problems.Error(), want) {
			t.Errorf("no %q in:\n%v", want, problems)
		}
	}
}

func TestCorpus(t *testing.T) {
	// What Cloudify itself would refuse.
	unsound := []string{"declares no input", "has no node", "and again on line"}
	valid := 0
	all := templatetest.Corpus(t, "blueprints")
	for _, public := range all {
		compiled, problems := compile(filepath.Base(public.Path), func(file string) (string, bool) {
			content, err := os.ReadFile(filepath.Join(filepath.Dir(public.Path), file))
			return string(content), err == nil
		})
		if compiled != nil {
			valid++
			continue
		}
		for line := range strings.Lines(problems.Error()) {
			report := t.Errorf
			for _, fault := range unsound {
				if strings.Contains(line, fault) {
					report = t.Logf
				}
			}
			report("%s: %s", filepath.Dir(public.Name), line)
		}
	}
	t.Logf("%d of %d are valid", valid, len(all))
}
