package services

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"testing"
)

// RestartablePostgres starts a server for one test, always as a plain process.
// crash ends it with no checkpoint and returns the function that starts it again,
// at the same address, to recover from its log.
func RestartablePostgres(t testing.TB) (url string, crash func() (restart func())) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if errors.Is(err, errUnavailable) && os.Getenv("CI") != "true" {
			t.Skipf("this test needs postgres:\n%v", err)
		} else if err != nil {
			t.Fatalf("postgres: %v", err)
		}
	}
	program, err := postgres.findProgram()
	check(err)
	port, err := freePort(t.Context())
	check(err)
	//nolint:usetesting // Postgres may run as another user, who cannot enter the test's.
	scratch, err := os.MkdirTemp("", "belay-postgres-")
	check(err)
	stop := func() {}
	t.Cleanup(func() {
		stop()
		check(os.RemoveAll(scratch))
	})
	prepared, err := preparePostgres(t.Context(), program, scratch, port)
	check(err)

	address := net.JoinHostPort(loopback, port)
	start := func() {
		t.Helper()
		// The keeper is given no folder to remove, since the data must outlive it.
		arguments := append([]string{"-c", keeper, "sh", "", postgres.process.stopSignal}, prepared.Args...)
		server := exec.Command("/bin/sh", arguments...) //nolint:noctx // Closing its lifeline stops it.
		server.Dir = scratch
		server.SysProcAttr = prepared.SysProcAttr
		lifeline, err := startWithLifeline(server)
		check(err)
		stop = func() {
			_ = lifeline.Close()
			_ = server.Wait()
		}
		ctx, cancel := context.WithTimeout(t.Context(), startTimeout)
		defer cancel()
		check(postgres.await(ctx, address))
	}
	start()
	return databaseURL(address, "postgres"), func() func() {
		stop()
		return start
	}
}

// PostgresProgram returns the path of a program that comes with the server, such as pg_dump.
func PostgresProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := (&service{name: postgres.name, process: process{program: name, folders: postgres.process.folders}}).findProgram()
	if err != nil {
		t.Fatal(err)
	}
	return path
}
