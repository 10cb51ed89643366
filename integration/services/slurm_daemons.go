package services

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"
	"time"
)

// daemons runs a test's own servers, which share a scratch folder.
type daemons struct {
	t            testing.TB
	folder, user string
	environment  []string
}

func unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func lookUpDaemon(program string) (string, error) {
	if found, err := exec.LookPath(program); err == nil {
		return found, nil
	}
	return exec.LookPath(filepath.Join("/usr/sbin", program))
}

func needPrograms(t testing.TB, packages string, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := lookUpDaemon(program); err != nil {
			unavailable(t, "this test needs %s; on Debian, install %s", program, packages)
		}
	}
}

func newDaemons(t testing.TB, name string) *daemons {
	d := &daemons{t: t, environment: []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin"}}
	me, err := user.Current()
	d.check(err)
	d.user = me.Username
	// Not t.TempDir, whose paths can be too long for a socket.
	d.folder, err = os.MkdirTemp("", "belay-"+name+"-") //nolint:usetesting // See above.
	d.check(err)
	t.Cleanup(func() { _ = os.RemoveAll(d.folder) })
	d.check(os.Chmod(d.folder, 0o755))
	return d
}

func (d *daemons) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *daemons) path(name string) string { return filepath.Join(d.folder, name) }

func (d *daemons) write(name, content string) {
	d.check(os.WriteFile(d.path(name), []byte(content), 0o600))
}

func (d *daemons) read(name string) string {
	content, err := os.ReadFile(d.path(name))
	d.check(err)
	return string(content)
}

func (d *daemons) port() string {
	port, err := freePort(d.t.Context())
	d.check(err)
	return port
}

func (d *daemons) run(program string, arguments ...string) {
	command := exec.CommandContext(d.t.Context(), program, arguments...)
	command.Env = d.environment
	if printed, err := command.CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v\n%s", program, err, printed)
	}
}

// start runs a server until the test ends, even if the test is killed.
func (d *daemons) start(program string, arguments ...string) {
	found, err := lookUpDaemon(program)
	d.check(err)
	log, err := os.Create(d.path(program + ".log"))
	d.check(err)
	defer func() { _ = log.Close() }()
	arguments = append([]string{"-c", keeper, "sh", d.path(program + ".pid"), "TERM", found}, arguments...)
	server := exec.Command("/bin/sh", arguments...) //nolint:noctx // Its keeper stops it.
	server.Env = d.environment
	server.Dir = d.folder
	server.Stdout = log
	server.Stderr = log
	lifeline, err := startWithLifeline(server)
	d.check(err)
	d.t.Cleanup(func() {
		_ = lifeline.Close()
		_ = server.Wait()
	})
}

func (d *daemons) await(what string, ready func() error) {
	d.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		err := ready()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(d.path(what + ".log"))
			d.t.Fatalf("gave up waiting for %s: %v\n%s", what, err, log)
		}
	}
}

func (d *daemons) awaitPort(program, port string) {
	d.await(program, func() error {
		connection, err := new(net.Dialer).DialContext(d.t.Context(), "tcp", net.JoinHostPort(loopback, port))
		if err != nil {
			return err
		}
		return connection.Close()
	})
}
