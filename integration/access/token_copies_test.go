package access

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestACopyOfATokenCannotUseALoginThatIsAttachedLater(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, func(t *testing.T, flags ...string) {
		s := harness.Start(t, flags...)
		s.AddTarget("cluster", "slurm", harness.UnreachableCluster)
		// The admin renews the token with itself before handing it out, so it looks as if only its holder had seen it.
		kept := s.As("ada", "--role", "admin").As("ada", "--role", "admin", "--renew")
		kept.OK("stack", "list")

		login := kept.Exits(0, "target", "login", "cluster", "--set", "user=ada", "--set", "password=made-up")
		harness.WantText(t, kept.Exits(2, "target", "check", "cluster").Stderr, "does not accept the token")
		harness.WantText(t, login.Stderr, "BELAY_TOKEN")
		ada := &harness.Server{T: t, URL: s.URL, Token: strings.TrimSpace(login.Stdout)}
		if !ada.HasLogin() {
			t.Error("the new token lacks the login")
		}
		s.OK("token", "revoke", "ada", "--yes")
		ada.Exits(2, "stack", "list")

		// A data folder's token is read from its file, so it has to stay.
		s.OK("target", "login", "cluster", "--set", "user=root", "--set", "password=made-up")
		if !s.HasLogin() {
			t.Error("admin.token lacks its login")
		}
	})
}

func TestARevokedAdminTokenDoesNotWorkAfterARestore(t *testing.T) {
	t.Parallel()
	for name, backedUp := range map[string]bool{"in the backup": true, "made after the backup": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.Start(t)
			restore := s.BackUp()
			if !backedUp {
				s.Kill()
				harness.Must(t, os.Remove(filepath.Join(s.Data, "admin.token")))
				s.Restart()
			}
			leaked := &harness.Server{T: t, URL: s.URL, Token: s.Token}
			s.As("ops", "--role", "admin", "--all-projects").OK("token", "revoke", "admin.token", "--yes")
			leaked.Exits(2, "stack", "list")

			restore()
			leaked.URL = s.URL
			harness.WantText(t, leaked.Exits(2, "stack", "list").Stderr, "does not accept the token")
			s.OK("token", "reinstate", "admin.token")
			leaked.Exits(2, "stack", "list")

			replacement := s.Token
			s.Kill()
			s.Restart()
			if s.Token != replacement {
				t.Error("an ordinary restart replaced the token")
			}
		})
	}
}
