package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var sabotage = flag.Bool("sabotage", false, "check that the simulation catches faults put into the engine")

// Each case compiles the engine with one line changed, so the product has no
// switch that turns a safeguard off.
func TestTheSimulationCanFail(t *testing.T) {
	if !*sabotage {
		t.Skip("this test rebuilds the engine three times; `make test` runs it with -sabotage")
	}
	for name, c := range map[string]struct{ file, sound, broken, caught string }{
		"a skipped intent write":    {"object/step.go", "if s.journal.Sync(s.manager.config.Alive) != nil {", "if false {", "leak: "},
		"a skipped ownership check": {"object/observe.go", "return s.kind.Owns(s.row.Object, state)", "return true", "foreign change: "},
		"a wrong delete order":      {"teardown/teardown.go", "users[dependency] = append(users[dependency], i)", "users[i] = append(users[i], dependency)", "is in use"},
	} {
		t.Run(name, func(t *testing.T) {
			original, err := filepath.Abs(filepath.Join("..", "engine", c.file))
			must(t, err)
			source, err := os.ReadFile(original)
			must(t, err)
			if strings.Count(string(source), c.sound) != 1 {
				t.Fatalf("%s no longer has the line %q", c.file, c.sound)
			}
			changed, overlay := filepath.Join(t.TempDir(), filepath.Base(c.file)), filepath.Join(t.TempDir(), "overlay.json")
			must(t, os.WriteFile(changed, []byte(strings.Replace(string(source), c.sound, c.broken, 1)), 0o644))
			replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{original: changed}})
			must(t, err)
			must(t, os.WriteFile(overlay, replacements, 0o644))

			output, err := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay, "-run", "TestHistories", ".", "-histories", "1000").CombinedOutput()
			if err == nil || !strings.Contains(string(output), c.caught) || !strings.Contains(string(output), "Replay it with") {
				t.Errorf("the simulation should have reported %q, but gave %v:\n%s", c.caught, err, output)
			}
		})
	}
}
