package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	belay "github.com/belay-run/belay/sdk/go"
)

// As returns the server as a new token sees it.
func (s *Server) As(name string, flags ...string) *Server {
	s.T.Helper()
	token := Get(s, &belayv1.CreateTokenResponse{}, append([]string{"token", "create", name}, flags...)...).GetSecret()
	client, err := belay.New(belay.Config{Server: s.URL, Token: token})
	Must(s.T, err)
	return &Server{T: s.T, Data: s.Data, URL: s.URL, Token: token, Client: client}
}

// Command runs the binary with none of this machine's settings or credentials.
func Command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	return commandOf(ctx, Binary, env, args)
}

func commandOf(ctx context.Context, program string, env, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=/nonexistent", "AWS_EC2_METADATA_DISABLED=true"}, env...)
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string { return fmt.Sprintf("exit %d\n%s%s", r.Code, r.Stdout, r.Stderr) }

// Execute runs [Command] to its end.
func Execute(t *testing.T, env []string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := Command(ctx, env, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || ctx.Err() != nil {
		t.Errorf("belay %s: %v\n%s", strings.Join(args, " "), err, &stderr)
		return Result{Code: -1}
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Try runs a client command against the server.
func (s *Server) Try(args ...string) Result {
	s.T.Helper()
	return Execute(s.T, []string{"BELAY_SERVER=" + s.URL, "BELAY_TOKEN=" + s.Token}, args...)
}

// Exits runs a client command that must end with the code.
func (s *Server) Exits(code int, args ...string) Result {
	s.T.Helper()
	r := s.Try(args...)
	if r.Code != code {
		s.T.Fatalf("belay %s should exit with %d, but gave %s", strings.Join(args, " "), code, r)
	}
	return r
}

// OK runs a client command that must succeed, and returns its standard output.
func (s *Server) OK(args ...string) string {
	s.T.Helper()
	return s.Exits(0, args...).Stdout
}

// Get runs a client command with -o json, and reads what it prints.
func Get[M proto.Message](s *Server, into M, args ...string) M {
	s.T.Helper()
	Must(s.T, protojson.Unmarshal([]byte(s.OK(append(args, "-o", "json")...)), into))
	return into
}

// AddTarget registers a target.
func (s *Server) AddTarget(name, kind string, settings map[string]string) {
	s.T.Helper()
	args := []string{"target", "add", name, "--kind", kind}
	for key, text := range settings {
		args = append(args, "--set", key+"="+text)
	}
	s.OK(args...)
}

// BackUp returns a function that replaces the server's database with the one it has now.
func (s *Server) BackUp() (restore func()) {
	s.T.Helper()
	backup := filepath.Join(s.T.TempDir(), "backup.zip")
	s.OK("admin", "backup", backup)
	return func() {
		s.T.Helper()
		s.Kill()
		files, _ := filepath.Glob(filepath.Join(s.Data, "belay.db*"))
		for _, file := range files {
			Must(s.T, os.Remove(file))
		}
		if r := Execute(s.T, nil, "restore", backup, "--data", s.Data); r.Code != 0 {
			s.T.Fatal(r)
		}
		s.Restart()
	}
}
