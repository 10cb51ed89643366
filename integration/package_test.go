package integration

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

// These tests are not parallel, since they compile and would slow those that measure time.

// runTool runs a build tool with this machine's caches, and returns its output.
func runTool(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), []string{"CGO_ENABLED=0", "MAKEFLAGS="}, env)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// tryInstalled does the main job with another binary, away from the checkout,
// and returns its server.
func tryInstalled(t *testing.T, installed, examples string) *server {
	t.Helper()
	built := binary
	binary = installed
	t.Cleanup(func() { binary = built })
	t.Chdir(t.TempDir())

	s := startPlain(t, t.TempDir(), nil)
	s.ok("stack", "up", "site", "-f", filepath.Join(examples, "site/site.yaml"), "--yes")
	s.exits(1, "stack", "up", "site", "-p", "Release=2", "-p", "SmokeTestFails=true", "--yes")
	s.wantStatus("site", belayv1.Stack_UPDATE_ROLLBACK_COMPLETE)
	s.wantFiles("site", "site/index.html", "site/styles-1.css")
	wantText(t, read(t, s.local("site/index.html")), "Release 1")
	s.ok("stack", "destroy", "site", "--yes")
	s.wantFiles()
	return s
}

func TestTheArchiveWorksOutsideTheCheckout(t *testing.T) {
	if !exists("../web/static/console") && os.Getenv("CI") != "true" {
		t.Skip("this test needs the console, which `make build` makes if there is Node")
	}
	dist, platform := t.TempDir(), runtime.GOOS+"/"+runtime.GOARCH
	runTool(t, "..", nil, "make", "dist", "PLATFORMS="+platform, "DIST="+dist, "VERSION=v1.2.3")
	name := "belay_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH
	sum := sha256.Sum256([]byte(read(t, filepath.Join(dist, name+".tar.gz"))))
	wantText(t, read(t, filepath.Join(dist, "SHA256SUMS")), fmt.Sprintf("%x  %s.tar.gz\n", sum, name))

	runTool(t, dist, nil, "tar", "-xzf", name+".tar.gz")
	installed := filepath.Join(dist, name, "belay")
	wantText(t, read(t, filepath.Join(dist, name, "LICENSE")), "Apache License")
	wantText(t, read(t, filepath.Join(dist, name, "NOTICES")), "github.com/riverqueue/river@", "Mozilla Public License", "## react")
	if runtime.GOOS == "linux" {
		program, err := elf.Open(installed)
		must(t, err)
		defer program.Close()
		if program.Section(".interp") != nil {
			t.Error("the binary is not static")
		}
	}

	s := tryInstalled(t, installed, filepath.Join(dist, name, "examples"))
	wantText(t, s.ok("version"), "belay v1.2.3 ", platform)
	page := send(t, "GET", s.url, "", 200)
	script := regexp.MustCompile(`/assets/[^"]+\.js`).FindString(page)
	if script == "" || send(t, "GET", s.url+script, "", 200) == "" {
		t.Errorf("the console is not served:\n%s", page)
	}
}

func TestACloneInstallsAndServesAsAGoModule(t *testing.T) {
	if !exists("../.git") {
		t.Skip("this test needs a Git checkout")
	}
	clone, bin := t.TempDir(), t.TempDir()
	runTool(t, "", nil, "git", "clone", "--quiet", "--depth", "1", "file://"+absolute(t, ".."), clone)
	// The version comes from Git, which GOFLAGS may have turned off.
	runTool(t, clone, []string{"GOBIN=" + bin}, "go", "install", "-buildvcs=true", "./server/cmd/belay")

	s := tryInstalled(t, filepath.Join(bin, "belay"), filepath.Join(clone, "examples"))
	wantText(t, s.ok("version"), "belay v")
	wantText(t, send(t, "GET", s.url, "", 200), "built without the console")
	wantText(t, s.log.String(), "no web console")

	// The program is the one that the manual shows.
	_, program, _ := strings.Cut(read(t, filepath.Join(clone, "docs/api.md")), "```go\n")
	program, _, _ = strings.Cut(program, "```")
	const module = "github.com/belay-run/belay"
	project := filepath.Dir(write(t, "main.go", program, "go.sum", read(t, filepath.Join(clone, "go.sum")),
		"site.yaml", read(t, filepath.Join(clone, "examples/site/site.yaml"))))
	runTool(t, project, nil, "go", "mod", "init", "example.com/deploy")
	runTool(t, project, nil, "go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+clone)
	env := []string{"BELAY_SERVER=" + s.url, "BELAY_TOKEN=" + s.token, "BELAY_PROJECT="}
	wantText(t, runTool(t, project, env, "go", "run", "-mod=mod", "."), "CREATE_COMPLETE")
	s.wantFiles("site", "site/index.html", "site/styles-1.css")
}
