package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/services"
)

// hpcSite is a real Slurm behind a real sshd, registered with a server.
type hpcSite struct {
	*server
	slurm *services.Slurm
	node  *services.LoginNode
}

// startCluster starts a server whose target "hpc" is a cluster of its own.
func startCluster(t *testing.T, flags ...string) *hpcSite {
	t.Helper()
	return start(t, flags...).addCluster("hpc")
}

func (s *server) addCluster(name string, sshd ...string) *hpcSite {
	s.t.Helper()
	c := &hpcSite{server: s, slurm: services.NewSlurm(s.t, services.SlurmOptions{})}
	c.node = services.NewLoginNode(s.t, c.slurm, sshd...)
	s.addTarget(name, "slurm", c.node.Settings())
	return c
}

// workflow returns a template with a workspace, and a job for each line
// "NAME [PARENT,...] | PROPERTIES".
func workflow(jobs ...string) string {
	lines := []string{"Parameters:\n  Word: {Type: String, Default: plain}\nResources:\n  Work: {Type: Belay::HPC::Workspace}\n"}
	for _, job := range jobs {
		head, properties, _ := strings.Cut(job, "|")
		name, parents, _ := strings.Cut(strings.TrimSpace(head), " ")
		lines = append(lines, fmt.Sprintf("  %s: {Type: Belay::HPC::Job, DependsOn: [%s], Properties: {Workspace: !Ref Work, %s}}\n", name, parents, properties))
	}
	return strings.Join(lines, "")
}

// logs is the property of a job that notes in its user's home that it ran, and then does more.
func logs(name, more string) string {
	return fmt.Sprintf("Script: 'echo %s >>~/ran; %s'", name, more)
}

// untilGo holds a job until the test calls release.
const untilGo = "until [ -e ~/go ]; do sleep 0.05; done"

func (c *hpcSite) release() { must(c.t, os.WriteFile(filepath.Join(c.node.Home, "go"), nil, 0o644)) }

// deploy installs a template as an app and a deployment of one name, and returns the workspace.
func (c *hpcSite) deploy(name, text string, flags ...string) string {
	c.t.Helper()
	c.ok("app", "add", name, "-f", template(c.t, text))
	c.ok(append([]string{"deployment", "create", name, "--app", name, "--target", "hpc", "--yes"}, flags...)...)
	return c.deployment(name).GetWorkspaces()["Work"]
}

func (s *server) deployment(name string) *belayv1.Deployment {
	s.t.Helper()
	return get(s, &belayv1.Deployment{}, "deployment", "show", name)
}

func (s *server) job(id string) *belayv1.Job {
	s.t.Helper()
	return get(s, &belayv1.Job{}, "job", "show", id)
}

func (s *server) awaitJob(id string, want belayv1.Job_State) (job *belayv1.Job) {
	s.t.Helper()
	eventually(s.t, id+" to be "+want.String(), func() bool {
		if job = s.job(id); job.GetDone() && job.GetState() != want {
			s.t.Fatalf("%s is %s, and should be %s. %s", id, job.GetState(), want, job.GetReason())
		}
		return job.GetState() == want
	})
	return job
}

// wantJobs checks the states of a deployment's last run, given as "A=SUCCEEDED B=FAILED".
func (s *server) wantJobs(name, want string) {
	s.t.Helper()
	run := fmt.Sprint(s.deployment(name).GetLastRun().GetRun())
	got, wanted := map[string]bool{}, map[string]bool{}
	for _, job := range get(s, &belayv1.ListJobsResponse{}, "job", "list", "--deployment", name, "--run", run).GetJobs() {
		got[job.GetName()+"="+job.GetState().String()] = true
	}
	for state := range strings.FieldsSeq(want) {
		wanted[state] = true
	}
	if diff := cmp.Diff(wanted, got); diff != "" {
		s.t.Errorf("jobs (-want +got):\n%s", diff)
	}
}

// noted returns the words in a file of the user's home, which outlives any workspace.
func (c *hpcSite) noted(file string) string {
	content, _ := os.ReadFile(filepath.Join(c.node.Home, file))
	return strings.Join(strings.Fields(string(content)), " ")
}

func (c *hpcSite) wantNoted(file, want string) {
	c.t.Helper()
	if got := c.noted(file); got != want {
		c.t.Errorf("~/%s holds %q, and should hold %q", file, got, want)
	}
}

// submissions counts every job that Slurm has been given.
func (c *hpcSite) submissions() int {
	ids := map[string]bool{}
	for id := range strings.FieldsSeq(c.slurm.Command(c.t, "squeue", "--noheader", "--states=all", "--format=%F")) {
		ids[id] = true
	}
	return len(ids)
}

// wantClean looks at the cluster itself.
func (c *hpcSite) wantClean() {
	c.t.Helper()
	if live := c.slurm.Command(c.t, "squeue", "--noheader"); live != "" {
		c.t.Errorf("Slurm still has live jobs:\n%s", live)
	}
	if left, _ := os.ReadDir(c.node.BaseDir()); len(left) > 0 {
		c.t.Errorf("the base folder still holds %v", left)
	}
}

// wantRemovable destroys a deployment with its results and without force, and checks that nothing is left.
func (c *hpcSite) wantRemovable(name string) {
	c.t.Helper()
	c.ok("deployment", "destroy", name, "--delete-results", "--yes")
	c.exits(2, "deployment", "show", name)
	c.wantClean()
	if leftovers := get(c.server, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers(); len(leftovers) > 0 {
		c.t.Errorf("leftovers: %v", leftovers)
	}
}
