package hpc

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

const twoClusters = `
tosca_definitions_version: cloudify_dsl_1_3
imports: ["http://example.invalid/cfy_types.yaml", "plugin:croupier"]
inputs:
  token: {type: string}
  word: {type: string}
  dry: {type: boolean, default: false}
node_templates:
  vault:
    type: croupier.nodes.Vault
    properties: {token: {get_input: token}}
  north:
    type: croupier.nodes.InfrastructureInterface
    properties:
      config: {infrastructure_interface: SLURM}
      credentials: {host: north.example.invalid}
      simulate: {get_input: dry}
    relationships: [{type: retrieve_credentials_from_vault, target: vault}]
  south:
    type: croupier.nodes.InfrastructureInterface
    properties: {config: {infrastructure_interface: SHELL}, skip_cleanup: true, simulate: {get_input: dry}}
  solve:
    type: croupier.nodes.SingularityJob
    properties:
      job_options: {image: "$CURRENT_WORKDIR/my image", commands: ["echo $SCALE_INDEX/$SCALE_COUNT >>~/ran"], scale: 2, scale_max_in_parallel: 1, max_time: "00:01:00"}
      deployment: {bootstrap: scripts/note.sh, revert: scripts/note.sh, inputs: [{get_input: word}]}
    relationships: [{type: task_managed_by_interface, target: north}]
  report:
    type: croupier.nodes.Job
    properties:
      job_options: {local_script: scripts/note.sh, arguments: [$CFY_JOB_NAME]}
    relationships: [{type: task_managed_by_interface, target: south}, {type: job_depends_on, target: solve}]
outputs:
  name: {value: {get_attribute: [report, job_name]}}
`

func TestABlueprintRunsAcrossTwoClusters(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t)
	south := services.NewLoginNode(t, nil)
	c.AddTarget("other", "shell", south.Settings())
	// Stand-ins that run the command outside any container.
	c.Node.Intercept(t, "mpirun", `exec "$@"`)
	c.Node.Intercept(t, "singularity", `echo "${2##*/}" >>~/images; shift 2; exec "$@"`)
	text := strings.Replace(twoClusters, `max_time:`, `pre: ["PATH=`+filepath.Join(c.Node.Home, "..", "bin")+`:$PATH"], max_time:`, 1)
	file := harness.Write(t, "blueprint.yaml", text, "scripts/note.sh", "#!/bin/sh\necho \"$1\" | tee noted >>~/steps\n", "inputs.yaml",
		"token:\nword: a; b")
	harness.WantText(t, c.Exits(0, "app", "add", "two", "-f", file).Stderr, "the target replaces this node")

	create := []string{"deployment", "create", "two", "--app", "two", "--params", filepath.Join(filepath.Dir(file), "inputs.yaml"), "--yes"}
	harness.WantText(t, c.Exits(2, append(create, "--target", "north=hpc")...).Stderr, "--target south=NAME")
	harness.WantText(t, c.Exits(2, append(create, "--target", "north=hpc", "--target", "south=hpc")...).Stderr,
		"needs a target of kind shell")
	c.OK(append(create, "-p", "dry=true")...)
	c.OK("deployment", "run", "two", "--yes")
	wantJobs(c.Server, "two", "solve=SUCCEEDED report=SUCCEEDED")
	c.OK("deployment", "destroy", "two", "--yes")
	if c.Node.Connections()+south.Connections() != 0 {
		t.Error("a simulation connected")
	}

	c.OK(append(create, "--target", "north=hpc", "--target", "south=other")...)
	c.OK("deployment", "run", "two", "--yes")
	kept, name := c.Deployment("two").GetWorkspaces()["south"], c.Outputs("two")["name"]
	c.WantRemovable("two")
	wantNoted(c, "ran", "0/2 1/2")
	wantNoted(c, "images", "my image my image")
	wantNoted(c, "steps", "a; b a; b")
	if got := harness.Read(t, filepath.Join(kept, "noted")); got != "croupier_report\n" || name != "croupier_report" {
		t.Errorf("the second cluster's job noted %q, and is called %v", got, name)
	}
}

func TestThePluginsOwnSamplesRunOnSlurm(t *testing.T) {
	t.Parallel()
	corpus := os.Getenv("BELAY_CORPUS")
	if corpus == "" {
		t.Skip("set BELAY_CORPUS to a folder of public templates")
	}
	samples := filepath.Join(corpus, "blueprints/cloudify-hpc-plugin/hpc_plugin/tests/blueprints")
	const standIn = `#!/bin/bash
cat >touch.script <<SCRIPT
#!/bin/bash
#SBATCH -p ${2:-main}
echo "\$SLURM_JOB_PARTITION" >"test\$SCALE_INDEX.\$1"
SCRIPT
`
	c := harness.StartCluster(t)
	for sample, want := range map[string]map[string]string{
		"sbatch":       {"test.single.test": "spare\n"},
		"srun":         {"single.test": ""},
		"sbatch_scale": {"test0.single.test": "spare\n", "test1.single.test": "spare\n"},
	} {
		text := harness.Read(t, filepath.Join(samples, "blueprint_"+sample+".yaml"))
		files := []string{"blueprint.yaml", strings.ReplaceAll(text, "simulate: True", "simulate: False"), "inputs_def.yaml",
			harness.Read(t, filepath.Join(samples, "inputs_def.yaml"))}
		for _, script := range regexp.MustCompile(`scripts/\w+\.sh`).FindAllString(text, -1) {
			files = append(files, script, standIn)
		}
		c.OK("app", "add", sample, "-f", harness.Write(t, files...))
		c.OK("deployment", "create", sample, "--app", sample, "--target", "hpc", "-p", "partition_name=spare", "-p", "job_prefix=test",
			"--yes")
		c.OK("deployment", "run", sample, "--yes")
		work := c.Deployment(sample).GetWorkspaces()["hpc_wm"]
		c.OK("deployment", "destroy", sample, "--delete-results", "--yes") // they all set skip_cleanup
		for name, content := range want {
			if got := harness.Read(t, filepath.Join(work, name)); got != content {
				t.Errorf("%s: %s holds %q", sample, name, got)
			}
		}
	}
}

const secretInputs = `
tosca_definitions_version: cloudify_dsl_1_3
imports: ["plugin:croupier"]
node_templates:
  hpc:
    type: croupier.nodes.InfrastructureInterface
    properties: {config: {infrastructure_interface: SHELL}}
  solve:
    type: croupier.nodes.Job
    properties:
      job_options: {commands: ["true"]}
      deployment: {bootstrap: headed.sh, revert: bare.sh, inputs: ["a 'b", "", {get_secret: key}]}
    relationships: [{type: task_managed_by_interface, target: hpc}]
`

func TestASecretInputOfABootstrapIsOnNoCommandLine(t *testing.T) {
	t.Parallel()
	c := startShell(t)
	const peek = `printf '[%s]' "$0" "$@" >>~/inputs; { ps -eww -o args; env; } >>~/seen`
	c.OK("app", "add", "peek", "-f", harness.Write(t, "blueprint.yaml", secretInputs, "headed.sh", "#!/bin/sh -eu\n"+peek, "bare.sh", peek))
	c.OK("deployment", "create", "peek", "--app", "peek", "--target", "hpc", "--params", harness.Write(t, "inputs.yaml", "key: hush now"),
		"--yes")
	c.OK("deployment", "destroy", "peek", "--yes")

	inputs, _ := os.ReadFile(filepath.Join(c.Node.Home, "inputs"))
	if want := "[./bootstrap_solve.sh][a 'b][][hush now][./revert_solve.sh][a 'b][][hush now]"; string(inputs) != want {
		t.Errorf("the scripts got %s, want %s", inputs, want)
	}
	seen, _ := os.ReadFile(filepath.Join(c.Node.Home, "seen"))
	harness.WantText(t, string(seen), "bootstrap_solve.sh", "revert_solve.sh")
	if strings.Contains(string(seen), "hush now") {
		t.Error("the secret was on a command line, or was left in the environment")
	}
}
