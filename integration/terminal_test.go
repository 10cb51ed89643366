package integration

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// onTerminal runs a client command on a pseudo-terminal, with answers typed ahead.
func (s *server) onTerminal(answers string, args ...string) result {
	s.t.Helper()
	line := "'" + strings.Join(append([]string{binary}, args...), "' '") + "'"
	cmd := exec.CommandContext(s.t.Context(), "script", "--quiet", "--return", "--command", "stty rows 50 cols 200; "+line, "/dev/null")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TERM=xterm", "NO_COLOR=1", "BELAY_SERVER=" + s.url, "BELAY_TOKEN=" + s.token}
	keyboard, err := cmd.StdinPipe() // it stays open, as a keyboard does
	must(s.t, err)
	var screen syncBuffer
	cmd.Stdout, cmd.Stderr = &screen, &screen
	must(s.t, cmd.Start())
	_, err = io.WriteString(keyboard, answers)
	must(s.t, err)
	_ = cmd.Wait() // the exit code is the caller's to judge
	return result{stdout: screen.String(), code: cmd.ProcessState.ExitCode()}
}

func TestAWarningOfLostDataReachesEveryReader(t *testing.T) {
	t.Parallel()
	s := start(t, "--allow-local-exec")
	file := template(t, `
Parameters: {Version: {Type: String}}
Resources:
  Db: {Type: Belay::Local::Command, Properties: {Create: "true", Delete: "true", Triggers: [!Ref Version]}}
  Check: {Type: Belay::Local::Command, DependsOn: Db, Properties: {Create: !Sub "[ ${Version} = 1 ]", Triggers: [!Ref Version]}}
`)
	s.ok("stack", "up", "s", "-f", file, "-p", "Version=1", "--yes")
	failing := []string{"stack", "up", "s", "-p", "Version=2", "--delete-first", "Db", "--yes"}
	const lost = "Db: The original had been deleted, so it was created again. Its data was not restored."

	shown := s.onTerminal("", failing...)
	_, lastWords, failed := strings.Cut(shown.stdout, "The update of stack s failed")
	if !failed || shown.code != 1 {
		t.Fatalf("the update should have failed: %s", shown)
	}
	wantText(t, lastWords, "warning: "+lost)

	var op belayv1.Operation
	must(t, protojson.Unmarshal([]byte(s.exits(1, append(failing, "-o", "json")...).stdout), &op))
	if warnings := op.GetWarnings(); len(warnings) != 1 || warnings[0].GetLogicalId()+": "+warnings[0].GetMessage() != lost {
		t.Errorf("the operation's warnings are %v", warnings)
	}
	if !slices.ContainsFunc(s.events(op.GetId()), func(event *belayv1.Event) bool { return event.GetNotice().GetWarning() }) {
		t.Error("no event is a warning")
	}
	wantText(t, s.ok("operation", "show", op.GetId()), lost)
	wantText(t, s.ok("stack", "show", "s"), "Its data was not restored")
}
