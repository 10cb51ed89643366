package integration

import (
	"strings"
	"testing"
)

func TestAProjectsAdminCannotBorrowTheServersCredentials(t *testing.T) {
	t.Parallel()
	// Nothing connects, so no agent has to be there.
	s := startIn(t, t.TempDir(), []string{"SSH_AUTH_SOCK=" + t.TempDir() + "/agent"})
	ada := s.as("ada", "--role", "admin")
	for kind, settings := range map[string][]string{
		"aws":   {"ambient=true", "role-arn=arn:aws:iam::123456789012:role/a", "region=us-east-1", "endpoint=http://127.0.0.1:1"},
		"slurm": {"agent=true", "user=belay", "host=127.0.0.1", "port=1", "known-hosts=" + unreachableCluster["known-hosts"]},
	} {
		add := []string{"target", "add", kind, "--kind", kind}
		for _, setting := range settings {
			add = append(add, "--set", setting)
		}
		wantText(t, ada.exits(2, add...).stderr, "only an admin of every project")
		s.ok(add...)
		wantText(t, ada.exits(2, "target", "update", kind, "--set", settings[1]+"2").stderr, "only an admin of every project")
	}
}

func TestAnAdminCannotSendAnothersPasswordElsewhere(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.addTarget("cluster", "slurm", unreachableCluster)
	s.as("ada", "--role", "operator").ok("target", "login", "cluster", "--set", "user=ada", "--set", "password=made-up")
	otherKey := strings.TrimSuffix(unreachableCluster["known-hosts"], "A") + "B"
	redirect := []string{"target", "update", "cluster", "--set", "known-hosts=" + otherKey}
	wantText(t, s.exits(2, redirect...).stderr, "passwords of ada", "belay target logout cluster")
	s.ok("target", "update", "cluster", "--set", "poll-interval=5s")
	s.ok("target", "logout", "cluster", "--holder", "ada", "--yes")
	s.ok(redirect...)
}
