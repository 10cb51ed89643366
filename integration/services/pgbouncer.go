package services

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// pgbouncerSettings share few connections among all clients, and hand out a different one
// each time. Whatever leans on a session then fails at once, and not by chance.
const pgbouncerSettings = `[databases]
* = host=%s port=%s

[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 5
server_round_robin = 1
max_client_conn = 500
`

// PgBouncer starts a pooler in transaction mode for one test, always as a plain
// process. It takes a URL from [Postgres], and returns that database's through the pooler.
func PgBouncer(t testing.TB, databaseURL string) string {
	t.Helper()
	database, err := url.Parse(databaseURL)
	if err != nil {
		t.Fatal(err)
	}
	prepare := func(_ context.Context, program, scratch, port string) (*exec.Cmd, error) {
		settings := fmt.Sprintf(pgbouncerSettings, database.Hostname(), database.Port(), loopback, port)
		settingsFile := filepath.Join(scratch, "pgbouncer.ini")
		usersFile := filepath.Join(scratch, "users")
		err := errors.Join(
			os.WriteFile(settingsFile, []byte(settings), 0o600),
			os.WriteFile(usersFile, fmt.Appendf(nil, "%q %q\n", "postgres", postgresPassword), 0o600))
		if err != nil {
			return nil, err
		}
		owner, err := disown(scratch, settingsFile, usersFile)
		server := exec.Command(program, settingsFile) //nolint:noctx // Its keeper stops it.
		server.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
		return server, err
	}
	pooler := &service{
		name:    "pgbouncer",
		process: process{program: "pgbouncer", folders: "/usr/sbin", prepare: prepare, stopSignal: "KILL"},
		ping:    postgres.ping,
	}
	t.Cleanup(func() {
		if err := pooler.stop(); err != nil {
			t.Errorf("stop pgbouncer: %v", err)
		}
	})
	pooled := *database
	pooled.Host = pooler.address(t)
	return pooled.String()
}
