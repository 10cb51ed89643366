package integration

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/services"
	belay "github.com/belay-run/belay/sdk/go"
)

// patience bounds every wait. It is generous, since a test may share its cores.
const patience = 90 * time.Second

var (
	binary = os.Getenv("BELAY_TEST_BINARY")
	// raceBinary is the same program with the race detector. If it is given, servers run it.
	raceBinary = os.Getenv("BELAY_TEST_RACE_BINARY")
	// Such a server takes ten times the processor time, so only a sample of the tests may use it.
	raceSample = flag.Uint("race-sample", 1, "give the race build to one test in `N`")
	raceSeed   = flag.String("race-seed", "", "what chooses those tests")
)

func TestMain(m *testing.M) { os.Exit(run(m)) }

func run(m *testing.M) int {
	if binary == "" {
		dir, err := os.MkdirTemp("", "belay-binary")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dir)
		binary = filepath.Join(dir, "belay")
		build := exec.CommandContext(context.Background(), "go", "build", "-o", binary, "../server/cmd/belay")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "building the binary: %v\n%s", err, output)
			return 1
		}
	}
	return services.Run(m)
}

// server is a `belay serve` process, with the means to talk to it.
type server struct {
	t       *testing.T
	program string
	data    string
	flags   []string
	env     []string

	url, token string
	client     *belay.Client
	process    *exec.Cmd
	exited     chan struct{}
	log        syncBuffer
}

// start runs a server on SQLite, or whatever the flags say, until the test ends.
func start(t *testing.T, flags ...string) *server {
	t.Helper()
	return startIn(t, t.TempDir(), nil, flags...)
}

func startIn(t *testing.T, data string, env []string, flags ...string) *server {
	t.Helper()
	if raceBinary != "" && inRaceSample(t) {
		return launch(t, raceBinary, data, env, flags)
	}
	return launch(t, binary, data, env, flags)
}

// inRaceSample picks one test in raceSample, with all its subtests, and the same ones for a seed.
func inRaceSample(t *testing.T) bool {
	test, _, _ := strings.Cut(t.Name(), "/")
	return crc32.ChecksumIEEE([]byte(*raceSeed+test))%uint32(*raceSample) == 0
}

// startPlain is startIn for a test that measures time or memory, both of which the race detector multiplies.
func startPlain(t *testing.T, data string, env []string, flags ...string) *server {
	t.Helper()
	return launch(t, binary, data, env, flags)
}

func launch(t *testing.T, program, data string, env, flags []string) *server {
	t.Helper()
	s := &server{t: t, program: program, data: data, env: env, flags: flags, url: "http://127.0.0.1:0"}
	t.Cleanup(func() {
		s.kill()
		if strings.Contains(s.log.String(), "WARNING: DATA RACE") {
			t.Error("the server has a data race, which its log shows")
		}
		if t.Failed() {
			t.Logf("the log of %s:\n%s", s.url, s.log.String())
		} else if log := s.log.String(); strings.Contains(log, "level=ERROR") || strings.Contains(log, "panic") {
			t.Errorf("the server logged a fault:\n%s", log)
		}
	})
	s.restart()
	return s
}

// onBothDatabases runs a test with the flags that select each.
func onBothDatabases(t *testing.T, test func(t *testing.T, flags ...string)) {
	t.Run("sqlite", func(t *testing.T) { test(t) })
	t.Run("postgres", func(t *testing.T) { test(t, "--database-url", services.Postgres(t)) })
}

// restart starts the server again at the same address, after it has ended.
func (s *server) restart() {
	s.t.Helper()
	urlFile := filepath.Join(s.data, "server.url")
	if err := os.Remove(urlFile); !errors.Is(err, fs.ErrNotExist) {
		must(s.t, err)
	}
	args := append([]string{"serve", "--data", s.data, "--listen", strings.TrimPrefix(s.url, "http://")}, s.flags...)
	s.process = commandOf(context.Background(), s.program, s.env, args)
	s.process.Stderr = &s.log
	must(s.t, s.process.Start())
	process, exited := s.process, make(chan struct{})
	s.exited = exited
	go func() {
		_ = process.Wait()
		close(exited)
	}()
	eventually(s.t, "the server to start", func() bool {
		select {
		case <-exited:
			s.t.Fatalf("the server exited:\n%s", s.log.String())
		default:
		}
		_, err := os.Stat(urlFile)
		return err == nil
	})
	s.url, s.token = strings.TrimSpace(read(s.t, urlFile)), strings.TrimSpace(read(s.t, filepath.Join(s.data, "admin.token")))
	var err error
	s.client, err = belay.New(belay.Config{Server: s.url, Token: s.token})
	must(s.t, err)
}

func (s *server) signal(signal syscall.Signal) {
	s.t.Helper()
	must(s.t, s.process.Process.Signal(signal))
}

// kill is kill -9.
func (s *server) kill() {
	if s.exited != nil {
		_ = s.process.Process.Kill() // it may have ended already
		<-s.exited
	}
}

// command runs the binary with none of this machine's settings or credentials.
func command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	return commandOf(ctx, binary, env, args)
}

func commandOf(ctx context.Context, program string, env, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=/nonexistent", "AWS_EC2_METADATA_DISABLED=true"}, env...)
	return cmd
}

// result is how a command ended.
type result struct {
	stdout, stderr string
	code           int
}

func (r result) String() string { return fmt.Sprintf("exit %d\n%s%s", r.code, r.stdout, r.stderr) }

func execute(t *testing.T, env []string, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := command(ctx, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Errorf("belay %s: %v\n%s", strings.Join(args, " "), err, &stderr)
		return result{code: -1}
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// try runs a client command against the server.
func (s *server) try(args ...string) result {
	s.t.Helper()
	return execute(s.t, []string{"BELAY_SERVER=" + s.url, "BELAY_TOKEN=" + s.token}, args...)
}

// exits runs a client command that must end with the code.
func (s *server) exits(code int, args ...string) result {
	s.t.Helper()
	r := s.try(args...)
	if r.code != code {
		s.t.Fatalf("belay %s should exit with %d, but gave %s", strings.Join(args, " "), code, r)
	}
	return r
}

// ok runs a client command that must succeed, and returns its standard output.
func (s *server) ok(args ...string) string {
	s.t.Helper()
	return s.exits(0, args...).stdout
}

// get runs a client command with -o json, and reads what it prints.
func get[M proto.Message](s *server, into M, args ...string) M {
	s.t.Helper()
	must(s.t, protojson.Unmarshal([]byte(s.ok(append(args, "-o", "json")...)), into))
	return into
}

func (s *server) stack(name string) *belayv1.Stack {
	s.t.Helper()
	return get(s, &belayv1.Stack{}, "stack", "show", name)
}

func (s *server) wantStatus(name string, want belayv1.Stack_Status) *belayv1.Stack {
	s.t.Helper()
	stack := s.stack(name)
	if stack.GetStatus() != want {
		s.t.Fatalf("the stack %s is %s, and should be %s. %s", name, stack.GetStatus(), want, stack.GetStatusReason())
	}
	return stack
}

// resources returns a stack's newest resource at each logical ID.
func (s *server) resources(name string) map[string]*belayv1.Resource {
	s.t.Helper()
	byID := map[string]*belayv1.Resource{}
	for _, resource := range get(s, &belayv1.ListResourcesResponse{}, "stack", "resources", name).GetResources() {
		byID[resource.GetLogicalId()] = resource
	}
	return byID
}

func (s *server) outputs(name string) (outputs map[string]any) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.ok("stack", "outputs", name, "-o", "json")), &outputs))
	return outputs
}

// begin starts a command's operation, and returns its ID without waiting.
func (s *server) begin(args ...string) string {
	s.t.Helper()
	return get(s, &belayv1.Operation{}, append(args, "--yes", "--no-wait")...).GetId()
}

// await returns an operation once it has ended in the state.
func (s *server) await(id string, want belayv1.Operation_State) *belayv1.Operation {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	op, err := s.client.Wait(ctx, id)
	must(s.t, err)
	if op.GetState() != want {
		s.t.Fatalf("the operation is %s, and should be %s. %s", op.GetState(), want, op.GetReason())
	}
	return op
}

// events returns all of an operation's events, once it has ended.
func (s *server) events(id string) (events []*belayv1.Event) {
	s.t.Helper()
	stream, err := s.client.Operations.WatchOperation(s.t.Context(), &belayv1.WatchOperationRequest{Id: id})
	must(s.t, err)
	defer stream.Close()
	for stream.Receive() {
		events = append(events, stream.Msg().GetEvents()...)
	}
	must(s.t, stream.Err())
	return events
}

// local returns a path under the root of the target "local".
func (s *server) local(path string) string { return filepath.Join(s.data, "local", path) }

// files lists what is under that root, less Belay's bookkeeping.
func (s *server) files() (paths []string) {
	s.t.Helper()
	err := fs.WalkDir(os.DirFS(s.local("")), ".", func(path string, _ fs.DirEntry, err error) error {
		switch {
		case path == ".belay":
			return fs.SkipDir
		case path != ".":
			paths = append(paths, path)
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		must(s.t, err)
	}
	return paths
}

func (s *server) wantFiles(want ...string) {
	s.t.Helper()
	if got := s.files(); !slices.Equal(got, want) {
		s.t.Fatalf("the local target holds %q, and should hold %q", got, want)
	}
}

// addTarget registers a target.
func (s *server) addTarget(name, kind string, settings map[string]string) {
	s.t.Helper()
	args := []string{"target", "add", name, "--kind", kind}
	for key, text := range settings {
		args = append(args, "--set", key+"="+text)
	}
	s.ok(args...)
}

// write puts files in a new folder, given as name, content, name, content, and
// returns the path of the first.
func write(t *testing.T, namesAndContents ...string) string {
	t.Helper()
	dir := t.TempDir()
	for pair := range slices.Chunk(namesAndContents, 2) {
		path := filepath.Join(dir, pair[0])
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(pair[1]), 0o644))
	}
	return filepath.Join(dir, namesAndContents[0])
}

// template writes one template, and returns its path.
func template(t *testing.T, text string) string {
	t.Helper()
	return write(t, "stack.yaml", text)
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
