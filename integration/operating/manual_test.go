package operating

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

// A page's commands are its blocks of sh, which are run in order. A command must
// succeed unless its comment says "exits with N". The lines of a text block are
// in the output of the commands before it, and a block whose first line is a
// comment with a file's name is saved as that file.
var (
	fenced       = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	namedFile    = regexp.MustCompile(`\A(?:#|//) ([\w-]+\.\w+)\n`)
	exitComment  = regexp.MustCompile(`(?m)^(.*?) +# .*exits with (\d).*$`)
	keepsServing = regexp.MustCompile(`(?m)^(belay serve|make demo)\b`)
)

// reader is someone who follows a page, in a built checkout and a new home folder.
type reader struct {
	t   *testing.T
	dir string
	env []string
}

func absolute(t *testing.T, path string) string {
	t.Helper()
	path, err := filepath.Abs(path)
	harness.Must(t, err)
	return path
}

func newReader(t *testing.T) *reader {
	dir := t.TempDir()
	harness.Must(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../../examples")))
	for link, target := range map[string]string{
		"Makefile": "../../Makefile", "bin/belay": harness.Binary, "bin/grpcurl": "../../.cache/lint/bin/grpcurl",
		"node_modules/@belay-run/sdk": "../../sdk/ts",
	} {
		harness.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, link)), 0o755))
		harness.Must(t, os.Symlink(absolute(t, target), filepath.Join(dir, link)))
	}
	return &reader{t: t, dir: dir, env: []string{
		"PATH=" + filepath.Join(dir, "bin") + ":" + os.Getenv("PATH"), "HOME=" + dir,
		"BELAY_LISTEN=127.0.0.1:0", "DEMO_LISTEN=127.0.0.1:0", "AWS_EC2_METADATA_DISABLED=true",
	}}
}

func (r *reader) follow(page string) {
	var output string
	for _, block := range fenced.FindAllStringSubmatch(harness.Read(r.t, page), -1) {
		language, text := block[1], block[2]
		switch name := namedFile.FindStringSubmatch(text); {
		case language == "sh" && keepsServing.MatchString(text):
			output = r.leaveRunning(text)
		case language == "sh":
			output = r.run(text)
		case language == "text":
			harness.WantText(r.t, output, strings.Split(strings.TrimSpace(text), "\n")...)
		case name != nil:
			harness.Must(r.t, os.WriteFile(filepath.Join(r.dir, name[1]), []byte(text), 0o644))
		}
	}
	if output == "" {
		r.t.Errorf("the last commands of %s printed nothing, or it has none", page)
	}
}

func (r *reader) shell(ctx context.Context, script string) *exec.Cmd {
	// This test is a part of `make test`, which has just built the binary.
	const prelude = `make() { [ "$1" = test ] || command make --assume-old=build "$@"; }` + "\n"
	script = exitComment.ReplaceAllString(script, "status=0; $1 || status=$$?; [ $$status = $2 ]")
	if url, err := os.ReadFile(filepath.Join(r.dir, ".local/share/belay/server.url")); err == nil {
		script = strings.ReplaceAll(script, "127.0.0.1:7420", strings.TrimPrefix(strings.TrimSpace(string(url)), "http://"))
	}
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", prelude+script)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = r.dir, r.env, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func (r *reader) run(script string) string {
	ctx, cancel := context.WithTimeout(r.t.Context(), 3*harness.Patience)
	defer cancel()
	output, err := r.shell(ctx, script).CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s\n%s\n%v", script, output, err)
	}
	return string(output)
}

// leaveRunning returns once the script's server is serving.
func (r *reader) leaveRunning(script string) string {
	var output harness.SyncBuffer
	cmd, exited := r.shell(r.t.Context(), script), make(chan struct{})
	cmd.Stdout, cmd.Stderr = &output, &output
	harness.Must(r.t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the end of the test kills it
		close(exited)
	}()
	r.t.Cleanup(func() { <-exited })
	harness.Eventually(r.t, script, func() bool {
		select {
		case <-exited:
			r.t.Fatalf("%s\nended early:\n%s", script, output.String())
		default:
		}
		return strings.Contains(output.String(), "msg=serving") || strings.Contains(output.String(), "Ctrl-C stops the server")
	})
	return output.String()
}

func TestTheManualsCommandsWork(t *testing.T) {
	t.Parallel()
	for page, needs := range map[string][]string{
		"README.md": nil, "docs/tutorial.md": nil, "docs/api.md": {"../../.cache/lint/bin/grpcurl", "../../sdk/ts/dist"},
	} {
		t.Run(page, func(t *testing.T) {
			for _, path := range needs {
				if !harness.Exists(path) && os.Getenv("CI") != "true" {
					t.Skipf("this test needs %s, which `make test` makes", path)
				}
			}
			newReader(t).follow("../../" + page)
		})
	}
}
