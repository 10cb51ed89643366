package upgrade

import (
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestALoginOfTheFirstSchemaStaysWithItsHolder(t *testing.T) {
	t.Parallel()
	s := harness.StartIn(t, unpack(t, filepath.Join(fixtures, "schema-1-sqlite.zip")), fixtureEnv)
	ada := &harness.Server{T: t, URL: s.URL, Token: harness.Read(t, filepath.Join(s.Data, "ada.token"))}
	if !ada.HasLogin() {
		t.Fatal("the migration took the login from its holder")
	}
	ada.OK("stack", "up", "hers", "-f", harness.Template(t, harness.OnCluster), "--target", "cluster", "--yes")
	renewed := s.As("ada", "--role", "operator", "--renew")
	if renewed.HasLogin() {
		t.Error("the admin who renewed the token has its login")
	}
	renewed.OK("target", "login", "cluster", "--set", "user=ada", "--set", "password="+fixturePassword)
	renewed.OK("stack", "up", "hers", "-p", "N=2", "--yes")
	s.OK("token", "revoke", "ada", "--yes")
	if s.As("ada", "--role", "operator").HasLogin() {
		t.Error("the next token of the name has the login")
	}
}
