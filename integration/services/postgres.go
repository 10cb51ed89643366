package services

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

var (
	postgresPassword = rand.Text()
	postgresOptions  = []string{"-c", "max_connections=500"}
)

var postgres = &service{
	name: "postgres",
	container: container{
		image:         "postgres:17-alpine",
		imageVariable: postgresImageVariable,
		port:          "5432/tcp",
		environment:   map[string]string{"POSTGRES_PASSWORD": postgresPassword},
		arguments:     postgresOptions,
	},
	process: process{
		program:    "postgres",
		folders:    "/usr/lib/postgresql/*/bin",
		prepare:    preparePostgres,
		stopSignal: "QUIT", // on TERM it would wait for its clients to leave
	},
	ping: func(ctx context.Context, address string) error { return administer(ctx, address, "SELECT 1") },
}

// Postgres returns the URL of an empty database, which is dropped after the
// test. The server keeps fsync on, so timings taken against it are honest.
func Postgres(t testing.TB) string {
	t.Helper()
	address := postgres.address(t)
	name := "test_" + strings.ToLower(rand.Text())
	if err := administer(t.Context(), address, "CREATE DATABASE "+name); err != nil {
		t.Fatalf("create a database: %v", err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		if err := administer(ctx, address, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("drop the database: %v", err)
		}
	})
	return databaseURL(address, name)
}

func databaseURL(address, name string) string {
	return fmt.Sprintf("postgres://postgres:%s@%s/%s?sslmode=disable", postgresPassword, address, name)
}

func administer(ctx context.Context, address, statement string) error {
	connection, err := pgx.Connect(ctx, databaseURL(address, "postgres"))
	if err != nil {
		return err
	}
	_, err = connection.Exec(ctx, statement)
	return errors.Join(err, connection.Close(ctx))
}

func preparePostgres(ctx context.Context, program, scratch, port string) (*exec.Cmd, error) {
	data := filepath.Join(scratch, "data")
	passwordFile := filepath.Join(scratch, "password")
	if err := os.WriteFile(passwordFile, []byte(postgresPassword), 0o600); err != nil {
		return nil, err
	}
	owner, err := disown(scratch, passwordFile)
	if err != nil {
		return nil, err
	}
	// A lone link on PATH has no initdb beside it.
	program, err = filepath.EvalSymlinks(program)
	if err != nil {
		return nil, err
	}

	initdb := exec.CommandContext(ctx, filepath.Join(filepath.Dir(program), "initdb"), "--pgdata", data,
		"--username=postgres", "--pwfile", passwordFile, "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	initdb.Dir = scratch
	initdb.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	if printed, err := initdb.CombinedOutput(); err != nil {
		if owner != nil && errors.Is(err, os.ErrPermission) {
			err = fmt.Errorf("%w; Postgres will not run as root, so the user nobody must be able to reach it and %s", err, scratch)
		}
		return nil, fmt.Errorf("initdb: %w\n%s", err, printed)
	}
	arguments := append([]string{"-D", data, "-h", loopback, "-p", port, "-c", "unix_socket_directories="}, postgresOptions...)
	server := exec.Command(program, arguments...) //nolint:noctx // Its keeper stops it.
	server.SysProcAttr = &syscall.SysProcAttr{Credential: owner}
	return server, nil
}

// disown gives the files to nobody and returns that user, if this is root, whom
// Postgres refuses. Otherwise it returns nil.
func disown(paths ...string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := os.Chown(path, uid, gid); err != nil {
			return nil, err
		}
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}
