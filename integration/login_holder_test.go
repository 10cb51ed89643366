package integration

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// onCluster binds the target "cluster", and makes nothing there.
const onCluster = "Parameters: {N: {Type: Number, Default: 1}}\nResources: {A: {Type: OS::Heat::Value, Properties: {value: !Ref N}}}"

// hasLogin tells by how a check of the unreachable cluster fails.
func (s *server) hasLogin() bool {
	s.t.Helper()
	return !strings.Contains(s.exits(1, "target", "check", "cluster").stderr, "belay target login")
}

func TestALoginGoesWithThePersonAndNotWithTheName(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, flags ...string) {
		s := start(t, flags...)
		s.addTarget("cluster", "slurm", unreachableCluster)
		login := []string{"target", "login", "cluster", "--set", "user=ada", "--set", "password=made-up"}
		ada := s.as("ada", "--role", "operator")
		ada.ok(login...)
		ada.ok("stack", "up", "hers", "-f", template(t, onCluster), "--target", "cluster", "--yes")
		s.ok("token", "revoke", "ada", "--yes")
		wantStranger := func(namesake *server) {
			t.Helper()
			if namesake.hasLogin() {
				t.Fatal("another token of the name has the login")
			}
			wantText(t, namesake.exits(2, "stack", "up", "hers", "-p", "N=9", "--yes").stderr, `another person whose token was called "ada"`)
		}

		wantStranger(s.as("ada", "--role", "admin", "--all-projects"))
		wantText(t, s.exits(2, "token", "create", "ada", "--role", "operator", "--renew").stderr, "is taken")
		s.ok("token", "revoke", "ada", "--yes")

		// A renewal works after a revocation, and in place of one.
		renewed := s.as("ada", "--role", "operator", "--renew")
		again := s.as("ada", "--role", "operator", "--renew")
		wantText(t, renewed.exits(2, "stack", "list").stderr, "token")
		again.ok(login...)
		again.ok("stack", "up", "hers", "-p", "N=2", "--yes")
		wantText(t, s.exits(2, "token", "create", "eve", "--role", "operator", "--renew").stderr, `no token "eve"`)

		s.ok("token", "revoke", "ada", "--yes")
		successor := s.as("ada", "--role", "operator")
		wantStranger(successor)

		// With two logins under one name, an admin has to say whose.
		successor.ok(login...)
		refusal := s.exits(2, "target", "logout", "cluster", "--holder", "ada", "--yes").stderr
		holders := regexp.MustCompile(`ada#[0-9a-f-]+`).FindAllString(refusal, -1)
		if len(holders) != 2 {
			t.Fatalf("the refusal should name two holders: %s", refusal)
		}
		s.ok("target", "logout", "cluster", "--holder", holders[0], "--yes")
		if !successor.hasLogin() {
			t.Error("the wrong login was removed")
		}
	})
}

func TestOnlyItsHolderCarriesALoginThroughARenewal(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, flags ...string) {
		s := start(t, flags...)
		s.addTarget("cluster", "slurm", unreachableCluster)
		login := []string{"target", "login", "cluster", "--set", "user=ada", "--set", "password=made-up"}
		ada, eve := s.as("ada", "--role", "admin"), s.as("eve", "--role", "admin")
		ada.ok(login...)
		eve.ok(login...)
		ada.ok("stack", "up", "hers", "-f", template(t, onCluster), "--target", "cluster", "--yes")
		if !ada.as("ada", "--role", "admin", "--renew").hasLogin() {
			t.Fatal("the holder lost her login by renewing her own token")
		}

		renewal := eve.exits(0, "token", "create", "ada", "--role", "admin", "--renew")
		wantText(t, renewal.stderr, "belay target login cluster")
		renewed := &server{t: t, url: s.url, token: strings.TrimSpace(renewal.stdout)}
		if renewed.hasLogin() {
			t.Fatal("another admin has the use of the login")
		}
		if !eve.hasLogin() {
			t.Error("another person's login was removed")
		}
		renewed.ok(login...)
		renewed.ok("stack", "up", "hers", "-p", "N=2", "--yes")
	})
}

func TestALoginOfTheFirstSchemaStaysWithItsHolder(t *testing.T) {
	t.Parallel()
	s := startIn(t, unpack(t, filepath.Join(fixtures, "schema-1-sqlite.zip")), fixtureEnv)
	ada := &server{t: t, url: s.url, token: read(t, filepath.Join(s.data, "ada.token"))}
	if !ada.hasLogin() {
		t.Fatal("the migration took the login from its holder")
	}
	ada.ok("stack", "up", "hers", "-f", template(t, onCluster), "--target", "cluster", "--yes")
	renewed := s.as("ada", "--role", "operator", "--renew")
	if renewed.hasLogin() {
		t.Error("the admin who renewed the token has its login")
	}
	renewed.ok("target", "login", "cluster", "--set", "user=ada", "--set", "password="+fixturePassword)
	renewed.ok("stack", "up", "hers", "-p", "N=2", "--yes")
	s.ok("token", "revoke", "ada", "--yes")
	if s.as("ada", "--role", "operator").hasLogin() {
		t.Error("the next token of the name has the login")
	}
}
