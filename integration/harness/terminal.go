package harness

import (
	"io"
	"os"
	"os/exec"
	"strings"
)

// OnTerminal runs a client command on a pseudo-terminal, with answers typed ahead.
func (s *Server) OnTerminal(answers string, args ...string) Result {
	s.T.Helper()
	line := "'" + strings.Join(append([]string{Binary}, args...), "' '") + "'"
	cmd := exec.CommandContext(s.T.Context(), "script", "--quiet", "--return", "--command", "stty rows 50 cols 200; "+line, "/dev/null")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TERM=xterm", "NO_COLOR=1", "BELAY_SERVER=" + s.URL, "BELAY_TOKEN=" + s.Token}
	keyboard, err := cmd.StdinPipe() // it stays open, as a keyboard does
	Must(s.T, err)
	var screen SyncBuffer
	cmd.Stdout, cmd.Stderr = &screen, &screen
	Must(s.T, cmd.Start())
	_, err = io.WriteString(keyboard, answers)
	Must(s.T, err)
	_ = cmd.Wait() // the exit code is the caller's to judge
	return Result{Stdout: screen.String(), Code: cmd.ProcessState.ExitCode()}
}
