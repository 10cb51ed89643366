package access

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

func TestATokenRevokedAfterABackupDoesNotWorkAfterItsRestore(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	eve, ada := s.As("eve", "--role", "admin"), s.As("ada", "--role", "admin")
	bob := s.As("bob", "--role", "viewer", "--project", "physics")
	s.OK("stack", "up", "s", "-f", harness.Template(t, "Resources: {}"), "--ttl", "1h", "--yes")
	restore := s.BackUp()
	s.OK("token", "revoke", "eve", "--yes")
	harness.WantText(t, eve.Exits(2, "stack", "list").Stderr, "does not accept the token")
	restore()
	s.BackUp()() // a token that is already suspended comes through another restore
	eve.URL, ada.URL, bob.URL = s.URL, s.URL, s.URL

	if list := s.OK("token", "list"); !regexp.MustCompile(`eve +admin .* suspended`).MatchString(list) {
		t.Fatalf("the revoked token should be back, and suspended:\n%s", list)
	}
	harness.WantText(t, eve.Exits(2, "stack", "resume", "s", "--yes").Stderr, "suspended", "backup", "belay token reinstate")
	harness.WantText(t, eve.Exits(2, "token", "reinstate", "eve").Stderr, "suspended")

	harness.WantText(t, s.Exits(2, "token", "reinstate").Stderr, "name the tokens")
	harness.WantText(t, s.Exits(2, "token", "reinstate", "ada", "bob").Stderr, `no token "bob"`)
	ada.Exits(2, "stack", "list")
	s.OK("token", "reinstate", "ada")
	ada.OK("token", "revoke", "eve", "--yes")
	harness.WantText(t, ada.Exits(2, "token", "reinstate", "--all", "--all-projects", "--yes").Stderr, "every project")
	ada.OK("token", "reinstate", "--all", "--yes")
	bob.Exits(2, "stack", "list")
	s.OK("token", "reinstate", "--all", "--all-projects", "--yes")
	bob.OK("stack", "list")
	harness.WantText(t, eve.Exits(2, "stack", "list").Stderr, "does not accept the token")
	last := harness.Get(s, &belayv1.ListAuditEntriesResponse{}, "admin", "audit", "--last", "1").GetEntries()[0]
	if last.GetMethod() != "TokenService/ReinstateTokens" {
		t.Errorf("reinstating should be audited, but the last entry is %v", last)
	}
}

func TestTheTokenOfALostDataFolderStaysSuspended(t *testing.T) {
	t.Parallel()
	lost := harness.Start(t)
	backup, data := filepath.Join(t.TempDir(), "backup.zip"), t.TempDir()
	lost.OK("admin", "backup", backup)
	harness.Must(t, os.WriteFile(filepath.Join(data, "secret.key"), []byte(harness.Read(t, filepath.Join(lost.Data, "secret.key"))), 0o600))
	harness.WantText(t, harness.Execute(t, nil, "restore", backup, "--data", data).Stderr, "belay admin held", "belay token reinstate")
	s := harness.StartIn(t, data, nil)
	s.OK("token", "reinstate", "--all", "--all-projects", "--yes")
	former := &harness.Server{T: t, URL: s.URL, Token: lost.Token}
	harness.WantText(t, former.Exits(2, "stack", "list").Stderr, "suspended")
}
