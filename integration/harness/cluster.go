package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/services"
)

// HPCSite is a real Slurm behind a real sshd, registered with a server.
type HPCSite struct {
	*Server
	Slurm *services.Slurm
	Node  *services.LoginNode
}

// StartCluster starts a server whose target "hpc" is a cluster of its own.
func StartCluster(t *testing.T, flags ...string) *HPCSite {
	t.Helper()
	return Start(t, flags...).AddCluster("hpc")
}

// AddCluster starts a Slurm with a login node, and registers it as a target. sshd holds further settings of that node.
func (s *Server) AddCluster(name string, sshd ...string) *HPCSite {
	s.T.Helper()
	c := &HPCSite{Server: s, Slurm: services.NewSlurm(s.T, services.SlurmOptions{})}
	c.Node = services.NewLoginNode(s.T, c.Slurm, sshd...)
	s.AddTarget(name, "slurm", c.Node.Settings())
	return c
}

// Workflow returns a template with a workspace, and a job for each line
// "NAME [PARENT,...] | PROPERTIES".
func Workflow(jobs ...string) string {
	lines := []string{"Parameters:\n  Word: {Type: String, Default: plain}\nResources:\n  Work: {Type: Belay::HPC::Workspace}\n"}
	for _, job := range jobs {
		head, properties, _ := strings.Cut(job, "|")
		name, parents, _ := strings.Cut(strings.TrimSpace(head), " ")
		lines = append(lines, fmt.Sprintf("  %s: {Type: Belay::HPC::Job, DependsOn: [%s], Properties: {Workspace: !Ref Work, %s}}\n", name,
			parents, properties))
	}
	return strings.Join(lines, "")
}

// Deploy installs a template as an app and a deployment of one name, and returns the workspace.
func (c *HPCSite) Deploy(name, text string, flags ...string) string {
	c.T.Helper()
	c.OK("app", "add", name, "-f", Template(c.T, text))
	c.OK(append([]string{"deployment", "create", name, "--app", name, "--target", "hpc", "--yes"}, flags...)...)
	return c.Deployment(name).GetWorkspaces()["Work"]
}

// Deployment returns what `belay deployment show` prints.
func (s *Server) Deployment(name string) *belayv1.Deployment {
	s.T.Helper()
	return Get(s, &belayv1.Deployment{}, "deployment", "show", name)
}

// Noted returns the words in a file of the user's home, which outlives any workspace.
func (c *HPCSite) Noted(file string) string {
	content, _ := os.ReadFile(filepath.Join(c.Node.Home, file))
	return strings.Join(strings.Fields(string(content)), " ")
}

// WantClean fails the test if the cluster itself still has a live job or a workspace.
func (c *HPCSite) WantClean() {
	c.T.Helper()
	if live := c.Slurm.Command(c.T, "squeue", "--noheader"); live != "" {
		c.T.Errorf("Slurm still has live jobs:\n%s", live)
	}
	if left, _ := os.ReadDir(c.Node.BaseDir()); len(left) > 0 {
		c.T.Errorf("the base folder still holds %v", left)
	}
}

// WantRemovable destroys a deployment with its results and without force, and checks that nothing is left.
func (c *HPCSite) WantRemovable(name string) {
	c.T.Helper()
	c.OK("deployment", "destroy", name, "--delete-results", "--yes")
	c.Exits(2, "deployment", "show", name)
	c.WantClean()
	if leftovers := Get(c.Server, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers(); len(leftovers) > 0 {
		c.T.Errorf("leftovers: %v", leftovers)
	}
}

// UnreachableCluster holds the settings of a slurm target at which nothing listens.
var UnreachableCluster = map[string]string{
	"host": "127.0.0.1", "port": "1", "base-dir": "/scratch",
	"known-hosts": "[127.0.0.1]:1 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI" + strings.Repeat("A", 43),
}

// OnCluster is a template that binds the target "cluster", and makes nothing there.
const OnCluster = "Parameters: {N: {Type: Number, Default: 1}}\nResources: {A: {Type: OS::Heat::Value, Properties: {value: !Ref N}}}"

// HasLogin reports whether the caller has a login to the [UnreachableCluster] named "cluster", by how a check of it fails.
func (s *Server) HasLogin() bool {
	s.T.Helper()
	return !strings.Contains(s.Exits(1, "target", "check", "cluster").Stderr, "belay target login")
}
