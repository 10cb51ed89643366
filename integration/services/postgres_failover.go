package services

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// Replicated is a Postgres server and its standby.
type Replicated struct {
	// Primary and Standby are URLs.
	Primary, Standby string
	// FailOver makes the primary refuse writes, on the connections that it has too,
	// and promotes the standby once that has caught up.
	FailOver func()
}

// ReplicatedPostgres starts both for one test, always as plain processes.
func ReplicatedPostgres(t testing.TB) Replicated {
	t.Helper()
	start := func(how process) string {
		server := &service{name: postgres.name, process: how, ping: postgres.ping}
		t.Cleanup(func() {
			if err := server.stop(); err != nil {
				t.Errorf("stop postgres: %v", err)
			}
		})
		return server.address(t)
	}
	primary := start(postgres.process)
	following := postgres.process
	following.prepare = func(ctx context.Context, program, scratch, port string) (*exec.Cmd, error) {
		return prepareStandby(ctx, program, scratch, port, primary)
	}
	standby := start(following)
	return Replicated{
		Primary: databaseURL(primary, "postgres"),
		Standby: databaseURL(standby, "postgres"),
		FailOver: func() {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			err := errors.Join(
				administer(ctx, primary, "ALTER SYSTEM SET default_transaction_read_only = on"),
				administer(ctx, primary, "SELECT pg_reload_conf()"),
				awaitTrue(ctx, primary, "SELECT current_setting('transaction_read_only')::bool"),
				awaitTrue(ctx, primary, "SELECT count(*) = 1 FROM pg_stat_replication WHERE replay_lsn >= pg_current_wal_flush_lsn()"),
				awaitTrue(ctx, standby, "SELECT pg_promote()"))
			if err != nil {
				t.Fatalf("fail over: %v", err)
			}
		},
	}
}

func prepareStandby(ctx context.Context, program, scratch, port, primary string) (*exec.Cmd, error) {
	owner, err := disown(scratch)
	if err != nil {
		return nil, err
	}
	program, err = filepath.EvalSymlinks(program)
	if err != nil {
		return nil, err
	}
	data := filepath.Join(scratch, "data")
	clone := exec.CommandContext(ctx, filepath.Join(filepath.Dir(program), "pg_basebackup"),
		"--dbname", databaseURL(primary, "postgres"), "--pgdata", data, "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	clone.Dir = scratch
	clone.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	if printed, err := clone.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("pg_basebackup: %w\n%s", err, printed)
	}
	arguments := append([]string{"-D", data, "-h", loopback, "-p", port, "-c", "unix_socket_directories="}, postgresOptions...)
	server := exec.Command(program, arguments...) //nolint:noctx // Its keeper stops it.
	server.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	return server, nil
}

// awaitTrue repeats a query until that is its answer.
func awaitTrue(ctx context.Context, address, query string) error {
	connection, err := pgx.Connect(ctx, databaseURL(address, "postgres"))
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close(ctx) }()
	for {
		var done bool
		if err := connection.QueryRow(ctx, query).Scan(&done); err != nil || done {
			return err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
