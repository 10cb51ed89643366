package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func TestATokenRevokedAfterABackupDoesNotWorkAfterItsRestore(t *testing.T) {
	t.Parallel()
	s := start(t)
	eve, ada := s.as("eve", "--role", "admin"), s.as("ada", "--role", "admin")
	bob := s.as("bob", "--role", "viewer", "--project", "physics")
	s.ok("stack", "up", "s", "-f", template(t, "Resources: {}"), "--ttl", "1h", "--yes")
	restore := s.backUp()
	s.ok("token", "revoke", "eve", "--yes")
	wantText(t, eve.exits(2, "stack", "list").stderr, "does not accept the token")
	restore()
	s.backUp()() // a token that is already suspended comes through another restore
	eve.url, ada.url, bob.url = s.url, s.url, s.url

	if list := s.ok("token", "list"); !regexp.MustCompile(`eve +admin .* suspended`).MatchString(list) {
		t.Fatalf("the revoked token should be back, and suspended:\n%s", list)
	}
	wantText(t, eve.exits(2, "stack", "resume", "s", "--yes").stderr, "suspended", "backup", "belay token reinstate")
	wantText(t, eve.exits(2, "token", "reinstate", "eve").stderr, "suspended")

	wantText(t, s.exits(2, "token", "reinstate").stderr, "name the tokens")
	wantText(t, s.exits(2, "token", "reinstate", "ada", "bob").stderr, `no token "bob"`)
	ada.exits(2, "stack", "list")
	s.ok("token", "reinstate", "ada")
	ada.ok("token", "revoke", "eve", "--yes")
	wantText(t, ada.exits(2, "token", "reinstate", "--all", "--all-projects", "--yes").stderr, "every project")
	ada.ok("token", "reinstate", "--all", "--yes")
	bob.exits(2, "stack", "list")
	s.ok("token", "reinstate", "--all", "--all-projects", "--yes")
	bob.ok("stack", "list")
	wantText(t, eve.exits(2, "stack", "list").stderr, "does not accept the token")
	last := get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "1").GetEntries()[0]
	if last.GetMethod() != "TokenService/ReinstateTokens" {
		t.Errorf("reinstating should be audited, but the last entry is %v", last)
	}
}

func TestTheTokenOfALostDataFolderStaysSuspended(t *testing.T) {
	t.Parallel()
	lost := start(t)
	backup, data := filepath.Join(t.TempDir(), "backup.zip"), t.TempDir()
	lost.ok("admin", "backup", backup)
	must(t, os.WriteFile(filepath.Join(data, "secret.key"), []byte(read(t, filepath.Join(lost.data, "secret.key"))), 0o600))
	wantText(t, execute(t, nil, "restore", backup, "--data", data).stderr, "belay admin held", "belay token reinstate")
	s := startIn(t, data, nil)
	s.ok("token", "reinstate", "--all", "--all-projects", "--yes")
	former := &server{t: t, url: s.url, token: lost.token}
	wantText(t, former.exits(2, "stack", "list").stderr, "suspended")
}
