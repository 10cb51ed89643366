//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

const allFour = "all four"

var lifeSteps = []string{"create", "no-op", "one change", "destroy"}

// live takes a shape through its life. do performs one step, and checks that it was done.
func (s samples) live(who string, do func(step string) cost) {
	var total cost
	for _, step := range lifeSteps {
		c := do(step)
		s.add(who, step, c)
		total = total.then(c)
	}
	s.add(who, allFour, total)
}

func (s samples) liveOnBelay(t *testing.T, who, database string, graph shape) {
	server := startOn(t, database)
	defer server.Kill()
	first, second := harness.Template(t, graph.yaml(false)), harness.Template(t, graph.yaml(true))
	s.live(who, func(step string) cost {
		work := map[string]struct {
			args      []string
			completed int
		}{
			"create":     {[]string{"up", "-f", first}, graph.size},
			"no-op":      {[]string{"up", "-f", first}, 0},
			"one change": {[]string{"up", "-f", second}, 1},
			"destroy":    {[]string{"destroy"}, graph.size},
		}[step]
		c, printed := measureClient(server, append(append([]string{"stack"}, work.args...), "bench", "--yes")...)
		if got := strings.Count(printed, "_COMPLETE     R"); got != work.completed {
			t.Fatalf("%s completed %d resources, and should have completed %d", step, got, work.completed)
		}
		return c
	})
}

// baseline is another build of Belay, such as the last release, to measure in the same run.
var baseline = os.Getenv("BELAY_TEST_BASELINE")

func (s samples) liveOnBaseline(t *testing.T, graph shape) {
	if baseline == "" {
		return
	}
	own := harness.Binary
	defer func() { harness.Binary = own }()
	harness.Binary = baseline
	s.liveOnBelay(t, "baseline", "SQLite", graph)
}

// tofu runs OpenTofu in a folder, with local state and none of this machine's settings.
func tofu(t *testing.T, folder string, args ...string) (cost, string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), peer(t, "tofu"), append(args, "-no-color")...)
	cmd.Dir, cmd.Env = folder, []string{"HOME=" + folder, "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true"}
	return measure(t, cmd)
}

func (s samples) liveOnTofu(t *testing.T, graph shape) {
	file := harness.Write(t, "main.tf", graph.hcl(false))
	folder := filepath.Dir(file)
	tofu(t, folder, "init")
	s.live("OpenTofu", func(step string) cost {
		verb, want := "apply", "0 added, 0 changed, 0 destroyed"
		switch step {
		case "create":
			want = fmt.Sprint(graph.size, " added")
		case "one change":
			harness.Must(t, os.WriteFile(file, []byte(graph.hcl(true)), 0o644))
			want = "0 added, 1 changed, 0 destroyed"
		case "destroy":
			verb, want = "destroy", fmt.Sprint(graph.size, " destroyed")
		}
		c, printed := tofu(t, folder, verb, "-auto-approve")
		harness.WantText(t, ending(printed), want)
		return c
	})
}

func TestBenchAgainstOpenTofu(t *testing.T) {
	for _, goal := range []struct {
		graph  shape
		faster float64
		// eachStep holds every step to the goal, and to a quarter of the memory.
		eachStep bool
	}{
		{wide(1000), 3, false},
		{layered(1000, 50), 5, false},
		{chain(500), 5, false},
		{wide(10_000), 10, true},
	} {
		t.Run(goal.graph.name, func(t *testing.T) {
			s := samples{}
			for range *rounds {
				s.liveOnBaseline(t, goal.graph)
				for _, database := range databases {
					s.liveOnBelay(t, database, database, goal.graph)
				}
				s.liveOnTofu(t, goal.graph)
			}
			row := table(t, goal.graph.name+"\tBelay\tOpenTofu\tfaster\tsmaller\ton Postgres\tof SQLite\tif nothing were shared")
			for _, step := range append(lifeSteps, allFour) {
				belay, shared, peer := s.median("SQLite", step), s.median("Postgres", step), s.median("OpenTofu", step)
				faster, smaller, slower := peer.seconds/belay.seconds, peer.mib/belay.mib, shared.seconds/belay.seconds
				ratios := []string{fmt.Sprintf("%.2f×", faster), fmt.Sprintf("%.2f×", smaller), fmt.Sprintf("%.2f×", slower)}
				if goal.eachStep || step == allFour {
					ratios[0], ratios[2] = atLeast(faster, goal.faster), atMost(slower, 2)
				}
				if goal.eachStep {
					ratios[1] = atLeast(smaller, 4)
				}
				row("%s\t%.2f s, %.0f MiB\t%.2f s, %.0f MiB\t%s\t%s\t%.2f s\t%s\t%.0f MiB",
					step, belay.seconds, belay.mib, peer.seconds, peer.mib, ratios[0], ratios[1], shared.seconds, ratios[2],
					belay.unsharedMiB)
			}
			if baseline != "" {
				now, before := s.median("SQLite", allFour), s.median("baseline", allFour)
				row("the baseline's four\t%.2f s, %.0f MiB\t\t%s of its time\t%s of its memory",
					before.seconds, before.mib, atMost(now.seconds/before.seconds, 1.1), atMost(now.mib/before.mib, 1.1))
			}
		})
	}
}

func TestBenchTenTimesTheResources(t *testing.T) {
	s := samples{}
	for range *rounds {
		s.liveOnBelay(t, "small", "SQLite", wide(10_000))
		for _, database := range databases {
			s.liveOnBelay(t, database, database, wide(100_000))
		}
	}
	row := table(t, "wide\t10,000\t100,000\ttime\tmemory\ton Postgres\tof SQLite")
	for _, step := range append(lifeSteps, allFour) {
		small, large, shared := s.median("small", step), s.median("SQLite", step), s.median("Postgres", step)
		row("%s\t%.2f s, %.0f MiB\t%.2f s, %.0f MiB\t%s\t%s\t%.2f s\t%s", step, small.seconds, small.mib, large.seconds, large.mib,
			atMost(large.seconds/small.seconds, 12), atMost(large.mib/small.mib, 12), shared.seconds, atMost(shared.seconds/large.seconds,
				2))
	}
}

func TestBenchCriticalPath(t *testing.T) {
	graph, random := layered(1000, 50), rand.New(rand.NewPCG(1, 1))
	for range graph.size {
		graph.seconds = append(graph.seconds, float64(50+random.IntN(451))/1000)
	}
	file, least := harness.Template(t, graph.yaml(false)), graph.criticalPath()
	s := samples{}
	for range *rounds {
		for _, database := range databases {
			server := startOn(t, database)
			c, _ := measureClient(server, "stack", "up", "bench", "-f", file, "--yes")
			if server.Kill(); c.seconds < least {
				t.Fatalf("%.2f s is less than the critical path, %.2f s", c.seconds, least)
			}
			s.add(database, "create", c)
		}
	}
	row := table(t, "layered 1000, 50-500 ms each\tcreate\tcritical path\tratio\tagainst SQLite")
	for _, database := range databases {
		took := s.median(database, "create").seconds
		row("%s\t%.2f s\t%.2f s\t%s\t%s", database, took, least, atMost(took/least, 1.1), atMost(took/s.median("SQLite", "create").seconds,
			2))
	}
}
