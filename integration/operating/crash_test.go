package operating

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
	"github.com/belay-run/belay/integration/services"
)

// commands returns a template of commands that each add a line to a file of their own.
func commands(t *testing.T, count int) string { return commandsThen(t, count, "sleep 0.1") }

// commandsThen is commands, with shell text that each create ends in.
func commandsThen(t *testing.T, count int, then string) string {
	text := "Resources:\n"
	for i := range count {
		text += fmt.Sprintf("  C%d: {Type: Belay::Local::Command, Properties: {Create: 'echo made >> c%[1]d; %[2]s', Delete: 'echo deleted >> c%[1]d; sleep 0.1'}}\n", i, then)
	}
	return harness.Template(t, text)
}

// holding counts the files under the local root with just this content.
func holding(s *harness.Server, content string) (count int) {
	files, _ := filepath.Glob(s.Local("c*"))
	for _, file := range files {
		if harness.Read(s.T, file) == content {
			count++
		}
	}
	return count
}

func wantEachRanOnce(s *harness.Server, count int, content string) {
	s.T.Helper()
	if got := holding(s, content); got != count || len(s.Files()) != count {
		s.T.Fatalf("%d of %d files hold %q, and there should be %d", got, len(s.Files()), content, count)
	}
}

// killRepeatedly has kill called each time some more commands have run.
func killRepeatedly(t *testing.T, s *harness.Server, content string, kill func()) {
	for reached := 15; reached < 170; reached += 25 {
		harness.Eventually(t, "more commands to run", func() bool { return holding(s, content) >= reached })
		if holding(s, content) == 200 {
			t.Fatal("all commands ran before the server could be killed")
		}
		kill()
	}
}

func TestEachCommandRunsOnceHoweverOftenTheServerIsKilled(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	kill := func() {
		s.Kill()
		s.Restart()
	}
	// The CLI follows the operation through it all. It refuses a server that is down
	// when it starts, so the commands wait until it has connected.
	connected := filepath.Join(t.TempDir(), "connected")
	id := s.Begin("stack", "up", "s", "-f", commandsThen(t, 200, fmt.Sprintf("sleep 0.1; until [ -e %q ]; do sleep 0.05; done", connected)),
		"--parallel", "8")
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	defer cancel()
	var shown harness.SyncBuffer
	watcher := harness.Command(ctx, []string{"BELAY_SERVER=" + s.URL, "BELAY_TOKEN=" + s.Token}, "operation", "watch", id)
	watcher.Stdout, watcher.Stderr = &shown, &shown
	harness.Must(t, watcher.Start())
	harness.Eventually(t, "the CLI to connect", func() bool { return strings.Contains(shown.String(), "CREATE_IN_PROGRESS") })
	harness.Must(t, os.Mkdir(connected, 0o700))
	killRepeatedly(t, s, "made\n", kill)
	if err := watcher.Wait(); err != nil || strings.Count(shown.String(), "CREATE_COMPLETE  ") != 201 {
		t.Errorf("the CLI should have shown each completion once, but gave %v:\n%s", err, shown.String())
	}
	wantEachRanOnce(s, 200, "made\n")

	id = s.Begin("stack", "destroy", "s", "--parallel", "8")
	killRepeatedly(t, s, "made\ndeleted\n", kill)
	s.Await(id, belayv1.Operation_SUCCEEDED)
	wantEachRanOnce(s, 200, "made\ndeleted\n")
}

// runner returns the replica that was the last to start running an operation.
func runner(t *testing.T, replicas []*harness.Server, id string) (found *harness.Server) {
	t.Helper()
	harness.Eventually(t, "a replica to run the operation", func() bool {
		for epoch := range 50 {
			for _, replica := range replicas {
				for line := range strings.Lines(replica.Log.String()) {
					if strings.Contains(line, "operation="+id) && strings.HasSuffix(line, fmt.Sprintf(" epoch=%d\n", epoch)) {
						found = replica
					}
				}
			}
		}
		return found != nil
	})
	return found
}

func TestEachCommandRunsOnceAmongThreeReplicas(t *testing.T) {
	t.Parallel()
	data, database := t.TempDir(), services.Postgres(t)
	var replicas []*harness.Server
	for range 3 {
		replicas = append(replicas, harness.StartIn(t, data, nil, "--database-url", database, "--allow-local-exec"))
	}
	s := replicas[0]
	// The commands wait during a restart, or a slow one would leave none for the next kill.
	pause := filepath.Join(t.TempDir(), "pause")
	id := s.Begin("stack", "up", "s", "-f", commandsThen(t, 200, fmt.Sprintf("sleep 0.2; while [ -e %q ]; do sleep 0.05; done", pause)),
		"--parallel", "8")
	killRepeatedly(t, s, "made\n", func() {
		victim, before := runner(t, replicas, id), holding(s, "made\n")
		victim.Kill()
		harness.Eventually(t, "another replica to take over", func() bool {
			return runner(t, replicas, id) != victim ||
				holding(s, "made\n") > before+20
		})
		if err := os.Mkdir(pause, 0o700); err != nil {
			t.Fatal(err)
		}
		victim.Restart()
		if err := os.Remove(pause); err != nil {
			t.Fatal(err)
		}
	})
	s.Await(id, belayv1.Operation_SUCCEEDED)
	wantEachRanOnce(s, 200, "made\n")
	for i, event := range s.Events(id) {
		if event.GetSequence() != int64(i+1) {
			t.Fatalf("event %d has the sequence %d", i+1, event.GetSequence())
		}
	}
}

// cluster starts replicas that share nothing but a database and its key.
func cluster(t *testing.T, size int) (replicas []*harness.Server) {
	database, key := services.Postgres(t), "BELAY_SECRET_KEY="+strings.Repeat("5a", 32)
	for range size {
		replicas = append(replicas, harness.StartIn(t, t.TempDir(), []string{key}, "--database-url", database))
	}
	return replicas
}

func other(replicas []*harness.Server, than ...*harness.Server) *harness.Server {
	for _, replica := range replicas {
		if !slices.Contains(than, replica) {
			return replica
		}
	}
	return nil
}

func TestAnotherReplicaTakesOverWithinTenSecondsAndHonoursACancel(t *testing.T) {
	t.Parallel()
	replicas := cluster(t, 3)
	id := replicas[0].Begin("stack", "up", "s", "-f", harness.Template(t, harness.Forever))
	victim := runner(t, replicas, id)
	victim.Kill()
	killed, survivor := time.Now(), other(replicas, victim)
	// Nobody is running the operation when this arrives.
	survivor.OK("stack", "cancel", "s", "--yes", "--no-wait")
	other(replicas, victim, survivor).Await(id, belayv1.Operation_CANCELLED)
	took := time.Since(killed)
	if t.Log("taken over and rolled back in", took); took > 10*time.Second {
		t.Errorf("the takeover took %s", took)
	}
	survivor.WantStatus("s", belayv1.Stack_ROLLBACK_COMPLETE)

	victim.Restart()
	id = victim.Begin("stack", "up", "s")
	bystander := other(replicas, runner(t, replicas, id))
	bystander.OK("stack", "cancel", "s", "--yes", "--no-wait")
	bystander.Await(id, belayv1.Operation_CANCELLED)
}

func TestAFrozenReplicaIsFenced(t *testing.T) {
	t.Parallel()
	t.Run("directly", func(t *testing.T) { wantFrozenReplicaFenced(t, services.Postgres(t)) })
	t.Run("behind PgBouncer", func(t *testing.T) { wantFrozenReplicaFenced(t, services.PgBouncer(t, services.Postgres(t))) })
}

func wantFrozenReplicaFenced(t *testing.T, database string) {
	data := t.TempDir()
	var replicas []*harness.Server
	for range 2 {
		replicas = append(replicas, harness.StartIn(t, data, nil, "--database-url", database, "--allow-local-exec"))
	}
	id := replicas[0].Begin("stack", "up", "s", "-f", commands(t, 60), "--parallel", "4")
	frozen := runner(t, replicas, id)
	harness.Eventually(t, "some commands to run", func() bool { return holding(frozen, "made\n") >= 8 })
	frozen.Signal(syscall.SIGSTOP)
	if holding(frozen, "made\n") == 60 {
		t.Fatal("all commands ran before the server could be frozen")
	}
	survivor := other(replicas, frozen)
	harness.Eventually(t, "the takeover", func() bool { return runner(t, replicas, id) == survivor })
	frozen.Signal(syscall.SIGCONT)
	survivor.Await(id, belayv1.Operation_SUCCEEDED)
	harness.Eventually(t, "the frozen replica to notice", func() bool { return strings.Contains(frozen.Log.String(), "taken for dead") })
	wantEachRanOnce(survivor, 60, "made\n")
	if rows := harness.Get(survivor, &belayv1.ListResourcesResponse{}, "stack", "resources", "s").GetResources(); len(rows) != 60 {
		t.Errorf("there are %d rows", len(rows))
	}
	// It has joined again, and can work alone.
	survivor.Kill()
	frozen.OK("stack", "destroy", "s", "--yes")
	wantEachRanOnce(frozen, 60, "made\ndeleted\n")
}

func TestSIGTERMHandsWorkOverWithoutFailingIt(t *testing.T) {
	t.Parallel()
	replicas := cluster(t, 2)
	id := replicas[0].Begin("stack", "up", "s", "-f", harness.Template(t, strings.Replace(harness.Forever, "-1", "3", 1)))
	leaving := runner(t, replicas, id)
	leaving.Signal(syscall.SIGTERM)
	<-leaving.Exited
	staying := other(replicas, leaving)
	staying.Await(id, belayv1.Operation_SUCCEEDED)
	if code := leaving.Process.ProcessState.ExitCode(); code != 0 || runner(t, replicas, id) != staying ||
		strings.Contains(staying.Log.String(), "dead server") {
		t.Errorf("the server exited with %d, or its work was not handed over", code)
	}
	if events := staying.Events(id); len(events) != 4 {
		t.Errorf("the handover shows in the events: %v", events)
	}
}

func TestWorkOnAReplicasOwnDiskStaysThere(t *testing.T) {
	t.Parallel()
	replicas := cluster(t, 2)
	home, away := replicas[0], replicas[1]
	home.OK("stack", "up", "web", "-f", harness.Template(t, harness.Site), "--yes")
	away.OK("stack", "up", "web", "-p", "Styles=two.css", "--yes")
	home.WantFiles("site", "site/index.html", "site/two.css")
	away.WantFiles()

	home.Signal(syscall.SIGTERM)
	<-home.Exited
	harness.WantText(t, away.Exits(2, "stack", "destroy", "web", "--yes").Stderr, "data folder", "--force")
	away.OK("stack", "destroy", "web", "--force", "--yes")
	if leftovers := harness.Get(away, &belayv1.ListLeftoversResponse{}, "leftover", "list").GetLeftovers(); len(leftovers) != 3 {
		t.Errorf("what is on the other disk should be listed, but the leftovers are %v", leftovers)
	}
}

func TestAServerThatCouldDoHarmDoesNotStart(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	serve := []string{"serve", "--data", s.Data, "--listen", "127.0.0.1:0"}
	if r := harness.Execute(t, nil, serve...); r.Code != 2 || !strings.Contains(r.Stderr, "another server") {
		t.Errorf("a second server on one SQLite folder gave %s", r)
	}
	s.OK("stack", "list")
	s.Kill()
	if r := harness.Execute(t, []string{"BELAY_SECRET_KEY=" + strings.Repeat("00", 32)}, serve...); r.Code != 2 ||
		!strings.Contains(r.Stderr, "encrypted") {
		t.Errorf("a server with the wrong key gave %s", r)
	}
}

// wantPause checks that an operation stands still while the database fails, and then completes.
func wantPause(t *testing.T, s *harness.Server, fail, recover func()) {
	id := s.Begin("stack", "up", "s", "-f", commands(t, 40), "--parallel", "2")
	harness.Eventually(t, "some commands to run", func() bool { return holding(s, "made\n") >= 4 })
	fail()
	harness.Eventually(t, "the failure to be noticed", func() bool { return strings.Contains(s.Log.String(), "paused") })
	time.Sleep(time.Second) // for the commands whose intent was on record
	before := len(s.Files())
	time.Sleep(2 * time.Second)
	if after := len(s.Files()); after != before || after == 40 {
		t.Fatalf("with nowhere to record them, the commands went from %d to %d", before, after)
	}
	recover()
	s.Await(id, belayv1.Operation_SUCCEEDED)
	wantEachRanOnce(s, 40, "made\n")
}

func TestADiskThatTakesNoWritesPausesWork(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--allow-local-exec")
	// A limit on file size fails the database's writes as a full disk does, and needs no root.
	limit := func(bytes uint64) func() {
		return func() {
			harness.Must(t, unix.Prlimit(s.Process.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
		}
	}
	wantPause(t, s, limit(4096), limit(unix.RLIM_INFINITY))
}

func TestADatabaseOutagePausesWork(t *testing.T) {
	t.Parallel()
	database, err := url.Parse(services.Postgres(t))
	harness.Must(t, err)
	line := newLine(t, database.Host)
	database.Host = line.Addr().String()
	wantPause(t, harness.Start(t, "--database-url", database.String(), "--allow-local-exec"), line.cut, line.mend)
}

// line forwards TCP connections, and can be cut.
type line struct {
	net.Listener
	mu   sync.Mutex
	up   context.Context
	down context.CancelFunc
}

func newLine(t *testing.T, to string) *line {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	harness.Must(t, err)
	l := &line{Listener: listener}
	l.mend()
	t.Cleanup(func() {
		l.cut()
		_ = listener.Close()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.forward(client, to)
		}
	}()
	return l
}

func (l *line) forward(client net.Conn, to string) {
	defer client.Close()
	l.mu.Lock()
	up := l.up
	l.mu.Unlock()
	upstream, err := new(net.Dialer).DialContext(up, "tcp", to)
	if err != nil {
		return
	}
	defer context.AfterFunc(up, func() { _ = upstream.Close() })()
	go func() {
		_, _ = io.Copy(upstream, client)
		_ = upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
}

func (l *line) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down()
}

func (l *line) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.up, l.down = context.WithCancel(context.Background())
}
