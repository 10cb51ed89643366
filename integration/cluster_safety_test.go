package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/services"
)

// withSecret is workflow with a NoEcho parameter, Token.
func withSecret(jobs ...string) string {
	return strings.Replace(workflow(jobs...), "Parameters:\n", "Parameters:\n  Token: {Type: String, NoEcho: true}\n", 1)
}

// startShell starts a server whose target "hpc" runs jobs on a login node, with no scheduler.
func startShell(t *testing.T, sshd ...string) *hpcSite {
	t.Helper()
	c := &hpcSite{server: start(t), node: services.NewLoginNode(t, nil, sshd...)}
	c.addTarget("hpc", "shell", c.node.Settings())
	return c
}

// commandLines returns what any user of this machine can see of its processes.
func commandLines(t *testing.T) string {
	files, err := filepath.Glob("/proc/[0-9]*/cmdline")
	must(t, err)
	var all strings.Builder
	for _, file := range files {
		line, _ := os.ReadFile(file) // the process may have ended
		all.Write(line)
	}
	return all.String()
}

func TestAFailedJobHasItsExitCodeOnNewerSlurm(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	// From 23.02 on, squeue prints the exit code and the signal in place of the wait status.
	c.node.Intercept(t, "squeue", `$real "$@" | awk -F '|' -v OFS='|' '{ $4 = int($4 / 256) ":" $4 % 128; print }' | tee -a ~/printed`)
	c.deploy("flow", workflow("A | Script: exit 7"))
	wantText(t, c.exits(1, "deployment", "run", "flow", "--yes").stderr, "exit code 7")
	wantText(t, c.noted("printed"), "|FAILED|7:0|")
	if code := c.job("flow/A").GetExitCode(); code != 7 {
		t.Errorf("the exit code is %d", code)
	}
}

func TestSecretArgumentsShowToNobodyElse(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"slurm", "shell"} {
		t.Run(kind, func(t *testing.T) {
			secret := "open-sesame-" + kind + fmt.Sprint(os.Getpid())
			c := &hpcSite{server: start(t)}
			if kind == "slurm" {
				c.slurm = services.NewSlurm(t, services.SlurmOptions{Accounting: true})
			}
			c.node = services.NewLoginNode(t, c.slurm)
			c.addTarget("hpc", kind, c.node.Settings())
			const script = `echo "$#:$2" >>~/got; ` + untilGo
			must(t, os.WriteFile(filepath.Join(c.node.Home, "job.sh"), []byte("#!/bin/sh\n"+script), 0o644))
			c.deploy("flow", withSecret(
				"Direct | Script: '"+script+"', Arguments: !Sub '--token ${Token}'",
				"Expanded | Script: '"+script+"', Arguments: '--token $TOKEN', Environment: {TOKEN: !Ref Token}",
				"File | ScriptFile: !Sub '~/job.sh --token ${Token}'",
			), "-p", "Token="+secret)
			run := c.begin("deployment", "run", "flow")
			eventually(t, "the jobs to start", func() bool { return strings.Count(c.noted("got"), "2:"+secret) == 3 })

			shown := map[string]string{"ps": commandLines(t)}
			if c.slurm != nil {
				shown["squeue"] = c.slurm.Command(t, "squeue", "--format=%all")
				shown["scontrol"] = c.slurm.Command(t, "scontrol", "show", "job")
				eventually(t, "accounting", func() bool {
					shown["sacct"] = c.slurm.Command(t, "sacct", "--allocations", "--parsable2", "--format=ALL")
					return strings.Count(shown["sacct"], "sbatch --parsable") == 3
				})
			}
			for where, text := range shown {
				if strings.Contains(text, secret) {
					t.Errorf("%s shows the secret", where)
				}
			}
			c.release()
			c.await(run, belayv1.Operation_SUCCEEDED)
		})
	}
}

func TestASecretThatCannotBeHiddenIsRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for i, properties := range []string{
		`Script: "true", Options: [!Sub "--comment=${Token}"]`,
		`Script: "true", Account: !Ref Token`,
		`Script: "#!/usr/bin/perl\n1;", Arguments: !Ref Token`,
		`Script: !Sub "#SBATCH --comment=${Token}\ntrue"`,
	} {
		name := fmt.Sprint("planned", i)
		c.ok("app", "add", name, "-f", template(t, withSecret("A | "+properties)))
		refused := c.try("deployment", "create", name, "--app", name, "--target", "hpc", "-p", "Token=open-sesame", "--yes")
		if refused.code == 0 || !strings.Contains(refused.stderr, "from a secret") {
			t.Errorf("%s gave %s", properties, refused)
		}
	}

	// A plan cannot read a file on the cluster, nor know a secret that was pasted in.
	must(t, os.WriteFile(filepath.Join(c.node.Home, "job.pl"), []byte("#!/usr/bin/perl\n1;\n"), 0o644))
	c.deploy("flow", withSecret(
		`File | ScriptFile: ~/job.pl, Arguments: !Ref Token`,
		`Directive | Script: !Sub "#SBATCH --comment=open-sesame\ntrue ${Token}"`,
	), "-p", "Token=open-sesame")
	wantText(t, c.exits(1, "deployment", "run", "flow", "--keep-going", "--yes").stderr, "only a shell script", "a secret in its #SBATCH lines")
	if count := c.submissions(); count > 0 {
		t.Errorf("Slurm was given %d jobs", count)
	}
}

func TestAShortSecretIsRefusedOnlyWhereItGoesIntoADirective(t *testing.T) {
	t.Parallel()
	c := startShell(t)
	const (
		cloudFormation = `
Parameters: {Pin: {Type: String, NoEcho: true}}
Resources:
  Work: {Type: Belay::HPC::Workspace}
  Job: {Type: Belay::HPC::Job, Properties: {Workspace: !Ref Work, Script: SCRIPT}}`
		heat = `
heat_template_version: 2018-08-31
parameters: {Pin: {type: string, hidden: true}}
resources:
  work: {type: Belay::HPC::Workspace}
  job: {type: Belay::HPC::Job, properties: {Workspace: {get_resource: work}, Script: SCRIPT}}`
		blueprint = `
tosca_definitions_version: cloudify_dsl_1_3
node_templates:
  hpc: {type: croupier.nodes.InfrastructureInterface, properties: {config: {infrastructure_interface: SHELL}}}
  job:
    type: croupier.nodes.Job
    properties: {job_options: {commands: SCRIPT}}
    relationships: [{type: task_managed_by_interface, target: hpc}]`
	)
	for i, trial := range []struct {
		template, script string
		refused          bool
	}{
		{cloudFormation, `!Sub "#SBATCH --comment=${Pin}\ntrue"`, true},
		{cloudFormation, `!Sub "#SBATCH --comment=a${Pin}b\n#SBATCH -N1\necho ${Pin}"`, true},
		{cloudFormation, `!Join ["", ["#SBATCH --comment=", {"Fn::Base64": !Ref Pin}]]`, true},
		{cloudFormation, `!Sub "#SBATCH --nodes=4\necho ${Pin}"`, false},
		{cloudFormation, `!Join ["\n", [!Sub "#SBATCH --nodes=4\necho ${Pin}", "#SBATCH --ignored=4"]]`, false},
		{heat, `{str_replace: {template: "#SBATCH -J xPIN\ntrue", params: {PIN: {get_param: Pin}}}}`, true},
		{heat, `{str_replace: {template: "#SBATCH -N COUNT\necho PIN", params: {COUNT: 4, PIN: {get_param: Pin}}}}`, false},
		{blueprint, `[concat: ["#SBATCH -J x", get_secret: Pin], "true"]`, true},
		{blueprint, `["#SBATCH -N 4", concat: ["echo ", get_secret: Pin]]`, false},
	} {
		name := fmt.Sprint("app", i)
		c.ok("app", "add", name, "-f", template(t, strings.Replace(trial.template, "SCRIPT", trial.script, 1)))
		made := c.try("deployment", "create", name, "--app", name, "--target", "hpc", "-p", "Pin=4", "--yes")
		if strings.Contains(made.stderr, "#SBATCH lines are shown") != trial.refused || (made.code != 0) != trial.refused {
			t.Errorf("%s gave %s", trial.script, made)
		}
	}
}

func TestARefusedLoginIsLeftAloneUntilItIsChanged(t *testing.T) {
	t.Parallel()
	authorized := filepath.Join(t.TempDir(), "authorized_keys")
	c := startShell(t, "AuthorizedKeysFile "+authorized)
	must(t, os.WriteFile(authorized, []byte(c.node.PublicKey), 0o600))
	c.deploy("flow", workflow("A | "+logs("A", untilGo)))
	run := c.begin("deployment", "run", "flow")
	c.awaitJob("flow/A", belayv1.Job_RUNNING)

	renewed := services.NewLoginNode(t, nil) // only for its key
	must(t, os.WriteFile(authorized, []byte(renewed.PublicKey), 0o600))
	c.node.SetDown(true)
	c.node.SetDown(false)
	eventually(t, "the refusal", func() bool { return strings.Contains(c.job("flow/A").GetReason(), "refused the login") })
	logins := c.node.Connections()
	for began := time.Now(); time.Since(began) < 12*time.Second; time.Sleep(time.Second) {
		wantText(t, c.try("job", "logs", "flow/A").stderr, "refused the login")
	}
	if more := c.node.Connections() - logins; more != 0 {
		t.Errorf("polls and reads tried the login %d more times", more)
	}
	for range 3 {
		wantText(t, c.try("target", "check", "hpc").stderr, "refused the login")
	}
	if more := c.node.Connections() - logins; more != 1 {
		t.Errorf("after three checks, the login has been tried %d more times", more)
	}

	c.ok("target", "update", "hpc", "--set", "private-key="+renewed.PrivateKey)
	c.release()
	c.await(run, belayv1.Operation_SUCCEEDED)
	c.wantNoted("ran", "A")
}

func TestADownloadReplacesNoFileThatDiffers(t *testing.T) {
	t.Parallel()
	c := startShell(t)
	c.deploy("flow", workflow("A | Script: 'mkdir out; for name in edited out/edited same new; do echo theirs >$name; done'"))
	c.ok("deployment", "run", "flow", "--yes")
	for _, command := range [][]string{{"deployment", "download", "flow"}, {"job", "download", "flow/A"}} {
		folder := filepath.Dir(write(t, "edited", "mine\n", "out/edited", "thEirs\n", "same", "theirs\n"))
		command = append(command, "--to", folder)
		holds := func(want string, names ...string) {
			t.Helper()
			for _, name := range names {
				if got := read(t, filepath.Join(folder, name)); got != want {
					t.Errorf("%s holds %q, and should hold %q", name, got, want)
				}
			}
		}
		said := c.exits(1, command...).stderr
		wantText(t, said, "  edited\n", "  out/edited\n", "--overwrite")
		if strings.Contains(said, "same") {
			t.Errorf("a file that is the same is named:\n%s", said)
		}
		holds("mine\n", "edited")
		holds("thEirs\n", "out/edited")
		holds("theirs\n", "same", "new")

		c.ok(append(command, "--overwrite")...)
		holds("theirs\n", "edited", "out/edited", "same", "new")
		c.ok(command...)
		if entries, _ := os.ReadDir(folder); len(entries) != 4 {
			t.Errorf("the folder holds %v", entries)
		}
	}
}

func TestACancelThatStopsJobsIsNotCalledLate(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.deploy("flow", workflow("Bad | Script: exit 1", "Long | "+logs("Long", untilGo)))
	c.begin("deployment", "run", "flow", "--keep-going")
	c.awaitJob("flow/Bad", belayv1.Job_FAILED)
	c.awaitJob("flow/Long", belayv1.Job_RUNNING)
	cancel := c.try("stack", "cancel", "flow", "--yes")
	c.wantJobs("flow", "Bad=FAILED Long=CANCELLED")
	if cancel.code != 0 || strings.Contains(cancel.stderr, "too late") || !strings.Contains(cancel.stderr, "The cancel stopped it") {
		t.Errorf("the cancel gave %s", cancel)
	}
}

func TestALogsSecretIsMaskedHoweverItIsRead(t *testing.T) {
	t.Parallel()
	const (
		secret = "QWXZ-JKVY"
		filler = 1<<20 - 4 // the first secret lies across the end of the server's first read
	)
	c := startShell(t)
	script := fmt.Sprintf(`head -c %d /dev/zero | tr "\0" .; echo "$TOKEN"; printf "then %%s" "${TOKEN%%-*}"; echo half >~/ran; %s; echo "-${TOKEN#*-} end"`,
		filler, untilGo)
	c.deploy("flow", withSecret("A | Environment: {TOKEN: !Ref Token}, Script: '"+script+"'"), "-p", "Token="+secret)
	c.begin("deployment", "run", "flow")
	eventually(t, "half of the second secret", func() bool { return c.noted("ran") == "half" })
	id := c.job("flow/A").GetId()
	wantMasked := func(how, log, ending string) {
		t.Helper()
		if strings.ContainsAny(log, secret) || !strings.HasSuffix(log, ending) {
			t.Errorf("%s, the log ends in %q", how, strings.TrimLeft(log, "."))
		}
	}
	wantMasked("while it runs", c.ok("job", "logs", id), "then ")

	var followed syncBuffer
	ended := make(chan error, 1)
	go func() {
		ended <- c.client.CopyLog(t.Context(), &followed, &belayv1.ReadJobLogRequest{Id: id, Follow: true})
	}()
	eventually(t, "the follower to catch up", func() bool { return strings.Contains(followed.String(), "then ") })
	c.release()
	must(t, <-ended)
	wantMasked("followed", followed.String(), " end\n")

	for offset := range int64(2*len(secret) + len("\nthen ")) {
		var rest strings.Builder
		must(t, c.client.CopyLog(t.Context(), &rest, &belayv1.ReadJobLogRequest{Id: id, Offset: filler + offset}))
		wantMasked(fmt.Sprint("from offset ", filler+offset), rest.String(), " end\n")
	}
}

func TestASecretOfSeveralLinesIsMaskedInAJobsReason(t *testing.T) {
	t.Parallel()
	c := startShell(t)
	c.deploy("flow", withSecret(`A | Script: "true", Environment: {TOKEN: !Ref Token}, BeforeSubmit: 'echo "bad key $TOKEN"; false'`),
		"-p", "Token=first-half\nsecond-half")
	c.exits(1, "deployment", "run", "flow", "--yes")
	if reason := c.job("flow/A").GetReason(); !strings.Contains(reason, "bad key") || strings.Contains(reason, "-half") {
		t.Errorf("the reason is %q", reason)
	}
}
