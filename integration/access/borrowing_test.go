package access

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestAProjectsAdminCannotBorrowTheServersCredentials(t *testing.T) {
	t.Parallel()
	// Nothing connects, so no agent has to be there.
	s := harness.StartIn(t, t.TempDir(), []string{"SSH_AUTH_SOCK=" + t.TempDir() + "/agent"})
	ada := s.As("ada", "--role", "admin")
	for kind, settings := range map[string][]string{
		"aws":   {"ambient=true", "role-arn=arn:aws:iam::123456789012:role/a", "region=us-east-1", "endpoint=http://127.0.0.1:1"},
		"slurm": {"agent=true", "user=belay", "host=127.0.0.1", "port=1", "known-hosts=" + harness.UnreachableCluster["known-hosts"]},
	} {
		add := []string{"target", "add", kind, "--kind", kind}
		for _, setting := range settings {
			add = append(add, "--set", setting)
		}
		harness.WantText(t, ada.Exits(2, add...).Stderr, "only an admin of every project")
		s.OK(add...)
		harness.WantText(t, ada.Exits(2, "target", "update", kind, "--set", settings[1]+"2").Stderr, "only an admin of every project")
	}
}

func TestAnAdminCannotSendAnothersPasswordElsewhere(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	s.AddTarget("cluster", "slurm", harness.UnreachableCluster)
	s.As("ada", "--role", "operator").OK("target", "login", "cluster", "--set", "user=ada", "--set", "password=made-up")
	otherKey := strings.TrimSuffix(harness.UnreachableCluster["known-hosts"], "A") + "B"
	redirect := []string{"target", "update", "cluster", "--set", "known-hosts=" + otherKey}
	harness.WantText(t, s.Exits(2, redirect...).Stderr, "passwords of ada", "belay target logout cluster")
	s.OK("target", "update", "cluster", "--set", "poll-interval=5s")
	s.OK("target", "logout", "cluster", "--holder", "ada", "--yes")
	s.OK(redirect...)
}
