package access

import (
	"regexp"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

func TestALoginGoesWithThePersonAndNotWithTheName(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, func(t *testing.T, flags ...string) {
		s := harness.Start(t, flags...)
		s.AddTarget("cluster", "slurm", harness.UnreachableCluster)
		login := []string{"target", "login", "cluster", "--set", "user=ada", "--set", "password=made-up"}
		ada := s.As("ada", "--role", "operator")
		ada.OK(login...)
		ada.OK("stack", "up", "hers", "-f", harness.Template(t, harness.OnCluster), "--target", "cluster", "--yes")
		s.OK("token", "revoke", "ada", "--yes")
		wantStranger := func(namesake *harness.Server) {
			t.Helper()
			if namesake.HasLogin() {
				t.Fatal("another token of the name has the login")
			}
			harness.WantText(t, namesake.Exits(2, "stack", "up", "hers", "-p", "N=9", "--yes").Stderr,
				`another person whose token was called "ada"`)
		}

		wantStranger(s.As("ada", "--role", "admin", "--all-projects"))
		harness.WantText(t, s.Exits(2, "token", "create", "ada", "--role", "operator", "--renew").Stderr, "is taken")
		s.OK("token", "revoke", "ada", "--yes")

		// A renewal works after a revocation, and in place of one.
		renewed := s.As("ada", "--role", "operator", "--renew")
		again := s.As("ada", "--role", "operator", "--renew")
		harness.WantText(t, renewed.Exits(2, "stack", "list").Stderr, "token")
		again.OK(login...)
		again.OK("stack", "up", "hers", "-p", "N=2", "--yes")
		harness.WantText(t, s.Exits(2, "token", "create", "eve", "--role", "operator", "--renew").Stderr, `no token "eve"`)

		s.OK("token", "revoke", "ada", "--yes")
		successor := s.As("ada", "--role", "operator")
		wantStranger(successor)

		// With two logins under one name, an admin has to say whose.
		successor.OK(login...)
		refusal := s.Exits(2, "target", "logout", "cluster", "--holder", "ada", "--yes").Stderr
		holders := regexp.MustCompile(`ada#[0-9a-f-]+`).FindAllString(refusal, -1)
		if len(holders) != 2 {
			t.Fatalf("the refusal should name two holders: %s", refusal)
		}
		s.OK("target", "logout", "cluster", "--holder", holders[0], "--yes")
		if !successor.HasLogin() {
			t.Error("the wrong login was removed")
		}
	})
}

func TestOnlyItsHolderCarriesALoginThroughARenewal(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, func(t *testing.T, flags ...string) {
		s := harness.Start(t, flags...)
		s.AddTarget("cluster", "slurm", harness.UnreachableCluster)
		login := []string{"target", "login", "cluster", "--set", "user=ada", "--set", "password=made-up"}
		ada, eve := s.As("ada", "--role", "admin"), s.As("eve", "--role", "admin")
		ada.OK(login...)
		eve.OK(login...)
		ada.OK("stack", "up", "hers", "-f", harness.Template(t, harness.OnCluster), "--target", "cluster", "--yes")
		if !ada.As("ada", "--role", "admin", "--renew").HasLogin() {
			t.Fatal("the holder lost her login by renewing her own token")
		}

		renewal := eve.Exits(0, "token", "create", "ada", "--role", "admin", "--renew")
		harness.WantText(t, renewal.Stderr, "belay target login cluster")
		renewed := &harness.Server{T: t, URL: s.URL, Token: strings.TrimSpace(renewal.Stdout)}
		if renewed.HasLogin() {
			t.Fatal("another admin has the use of the login")
		}
		if !eve.HasLogin() {
			t.Error("another person's login was removed")
		}
		renewed.OK(login...)
		renewed.OK("stack", "up", "hers", "-p", "N=2", "--yes")
	})
}
