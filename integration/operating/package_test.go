package operating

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
	"github.com/belay-run/belay/integration/harness"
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
func tryInstalled(t *testing.T, installed, examples string) *harness.Server {
	t.Helper()
	built := harness.Binary
	harness.Binary = installed
	t.Cleanup(func() { harness.Binary = built })
	t.Chdir(t.TempDir())

	s := harness.StartPlain(t, t.TempDir(), nil)
	s.OK("stack", "up", "site", "-f", filepath.Join(examples, "site/site.yaml"), "--yes")
	s.Exits(1, "stack", "up", "site", "-p", "Release=2", "-p", "SmokeTestFails=true", "--yes")
	s.WantStatus("site", belayv1.Stack_UPDATE_ROLLBACK_COMPLETE)
	s.WantFiles("site", "site/index.html", "site/styles-1.css")
	harness.WantText(t, harness.Read(t, s.Local("site/index.html")), "Release 1")
	s.OK("stack", "destroy", "site", "--yes")
	s.WantFiles()
	return s
}

func TestTheArchiveWorksOutsideTheCheckout(t *testing.T) {
	if !harness.Exists("../../web/static/console") && os.Getenv("CI") != "true" {
		t.Skip("this test needs the console, which `make build` makes if there is Node")
	}
	dist, platform := t.TempDir(), runtime.GOOS+"/"+runtime.GOARCH
	runTool(t, "../..", nil, "make", "dist", "PLATFORMS="+platform, "DIST="+dist, "VERSION=v1.2.3")
	name := "belay_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH
	sum := sha256.Sum256([]byte(harness.Read(t, filepath.Join(dist, name+".tar.gz"))))
	harness.WantText(t, harness.Read(t, filepath.Join(dist, "SHA256SUMS")), fmt.Sprintf("%x  %s.tar.gz\n", sum, name))

	runTool(t, dist, nil, "tar", "-xzf", name+".tar.gz")
	installed := filepath.Join(dist, name, "belay")
	harness.WantText(t, harness.Read(t, filepath.Join(dist, name, "LICENSE")), "Apache License")
	harness.WantText(t, harness.Read(t, filepath.Join(dist, name, "NOTICES")), "github.com/riverqueue/river@", "Mozilla Public License",
		"## react")
	if runtime.GOOS == "linux" {
		program, err := elf.Open(installed)
		harness.Must(t, err)
		defer program.Close()
		if program.Section(".interp") != nil {
			t.Error("the binary is not static")
		}
	}

	s := tryInstalled(t, installed, filepath.Join(dist, name, "examples"))
	harness.WantText(t, s.OK("version"), "belay v1.2.3 ", platform)
	page := harness.Send(t, "GET", s.URL, "", 200)
	script := regexp.MustCompile(`/assets/[^"]+\.js`).FindString(page)
	if script == "" || harness.Send(t, "GET", s.URL+script, "", 200) == "" {
		t.Errorf("the console is not served:\n%s", page)
	}
}

func TestACloneInstallsAndServesAsAGoModule(t *testing.T) {
	if !harness.Exists("../../.git") {
		t.Skip("this test needs a Git checkout")
	}
	clone, bin := t.TempDir(), t.TempDir()
	runTool(t, "", nil, "git", "clone", "--quiet", "--depth", "1", "file://"+absolute(t, "../.."), clone)
	// The version comes from Git, which GOFLAGS may have turned off.
	runTool(t, clone, []string{"GOBIN=" + bin}, "go", "install", "-buildvcs=true", "./server/cmd/belay")

	s := tryInstalled(t, filepath.Join(bin, "belay"), filepath.Join(clone, "examples"))
	harness.WantText(t, s.OK("version"), "belay v")
	harness.WantText(t, harness.Send(t, "GET", s.URL, "", 200), "built without the console")
	harness.WantText(t, s.Log.String(), "no web console")

	// The program is the one that the manual shows.
	_, program, _ := strings.Cut(harness.Read(t, filepath.Join(clone, "docs/api.md")), "```go\n")
	program, _, _ = strings.Cut(program, "```")
	const module = "github.com/belay-run/belay"
	project := filepath.Dir(harness.Write(t, "main.go", program, "go.sum", harness.Read(t, filepath.Join(clone, "go.sum")),
		"site.yaml", harness.Read(t, filepath.Join(clone, "examples/site/site.yaml"))))
	runTool(t, project, nil, "go", "mod", "init", "example.com/deploy")
	runTool(t, project, nil, "go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+clone)
	env := []string{"BELAY_SERVER=" + s.URL, "BELAY_TOKEN=" + s.Token, "BELAY_PROJECT="}
	harness.WantText(t, runTool(t, project, env, "go", "run", "-mod=mod", "."), "CREATE_COMPLETE")
	s.WantFiles("site", "site/index.html", "site/styles-1.css")
}
