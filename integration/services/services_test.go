package services

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

func TestMain(m *testing.M) { os.Exit(Run(m)) }

func TestPostgresGivesEachCallerAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	for range 2 {
		connection, err := pgx.Connect(t.Context(), Postgres(t))
		if err != nil {
			t.Fatal(err)
		}
		// The connection is left open, which must not block the drop.
		if _, err := connection.Exec(t.Context(), "CREATE TABLE only_once (id int)"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestMotoAccountsAreSeparate(t *testing.T) {
	t.Parallel()
	first, second := MotoAccount(t), MotoAccount(t)
	if first.ID == second.ID || first.AccessKeyID == second.AccessKeyID || first.SecretAccessKey == "" {
		t.Errorf("got accounts %+v and %+v, want two with keys of their own", first, second)
	}
}

func TestServicesEndWithAKilledTestBinary(t *testing.T) {
	if os.Getenv("BELAY_TEST_VICTIM") != "" {
		_, _ = fmt.Fprintln(os.Stdout, Postgres(t), Moto(t))
		time.Sleep(time.Hour)
	}
	t.Parallel()
	Postgres(t) // to skip if they cannot be had
	Moto(t)

	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), "BELAY_TEST_VICTIM=1")
	printed, err := victim.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := victim.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(printed).ReadString('\n')
	var addresses []string
	for field := range strings.FieldsSeq(line) {
		if at, err := url.Parse(field); err == nil && at.Hostname() == loopback && listening(t.Context(), at.Host) {
			addresses = append(addresses, at.Host)
		}
	}
	if len(addresses) != 2 {
		t.Fatalf("the victim printed %q, want the URLs of two running services", line)
	}

	_, _ = victim.Process.Kill(), victim.Wait()
	deadline := time.Now().Add(time.Minute)
	for _, address := range addresses {
		for listening(t.Context(), address) {
			if time.Now().After(deadline) {
				t.Fatalf("%s still listens", address)
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
}

func listening(ctx context.Context, address string) bool {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	return err == nil && connection.Close() == nil
}

func TestOnlyLoopbackIsAccepted(t *testing.T) {
	for variable, content := range map[string]string{hostOverrideVariable: "127.0.0.2", "DOCKER_HOST": "tcp://127.0.0.2:2375"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, content)
			if err := confineToLoopback(); err == nil || !strings.Contains(err.Error(), variable) {
				t.Errorf("got %v, want a refusal that names the variable", err)
			}
		})
	}
}

func TestAMissingProgramIsUnavailableAndABrokenOneIsNot(t *testing.T) {
	t.Parallel()
	missing := &service{name: "missing", process: process{program: "belay-no-such-program"}}
	if _, err := missing.start("processes"); !errors.Is(err, errUnavailable) {
		t.Errorf("missing: got %v, want it to be unavailable", err)
	}

	broken := &service{name: "broken", process: process{
		program: "sh",
		prepare: func(_ context.Context, program, _, _ string) (*exec.Cmd, error) {
			return &exec.Cmd{Args: []string{program, "-c", "echo no such library"}}, nil
		},
	}}
	broken.ping = func(context.Context, string) error { return errors.New("not yet") }
	if _, err := broken.start("processes"); !errors.Is(err, errExited) || !strings.Contains(err.Error(), "no such library") {
		t.Errorf("broken: got %v, want its exit and its log", err)
	}
}
