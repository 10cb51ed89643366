//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/belay-run/belay/integration/harness"
)

const benchJobs = 200

// startBenchCluster leaves the poll interval at its default.
func startBenchCluster(t *testing.T, database string) *harness.HPCSite {
	c := harness.StartCluster(t, flagsFor(t, database)...)
	c.OK("target", "update", "hpc", "--unset", "poll-interval")
	return c
}

// login runs a script in the home folder of the login node, over one connection.
func login(c *harness.HPCSite, script string) cost {
	t := c.T
	key, known := harness.Write(t, "key", c.Node.PrivateKey), harness.Write(t, "known", c.Node.KnownHosts)
	harness.Must(t, os.Chmod(key, 0o600))
	return submitting(c, func() (cost, string) {
		return measure(t, exec.CommandContext(t.Context(), "ssh", "-F", "none", "-i", key, "-o", "UserKnownHostsFile="+known,
			"-o", "BatchMode=yes",
			"-p", c.Node.Port, c.Node.User+"@127.0.0.1", "cd; "+script))
	})
}

func runAll(c *harness.HPCSite) cost {
	return submitting(c, func() (cost, string) { return measureClient(c.Server, "deployment", "run", "bench", "--yes") })
}

// submitting checks that work gives Slurm each job once, by the IDs of one job before it and one after.
func submitting(c *harness.HPCSite, work func() (cost, string)) cost {
	c.T.Helper()
	nextID := func() int {
		id := strings.TrimSpace(c.Slurm.Command(c.T, "sbatch", "--parsable", "--hold", "--wrap=true"))
		c.Slurm.Command(c.T, "scancel", id)
		number, err := strconv.Atoi(id)
		harness.Must(c.T, err)
		return number
	}
	before := nextID()
	took, _ := work()
	if got := nextID() - before - 1; got != benchJobs {
		c.T.Fatalf("Slurm was given %d jobs", got)
	}
	return took
}

// The baseline is the least that could be done by hand.
func TestBenchJobsAgainstABareLoop(t *testing.T) {
	c := startBenchCluster(t, "SQLite")
	jobs := make([]string, benchJobs)
	for i := range jobs {
		jobs[i] = fmt.Sprintf(`Job%d | Script: "#!/bin/sh\ntrue"`, i)
	}
	c.Deploy("bench", harness.Workflow(jobs...))
	loop := fmt.Sprintf(`mkdir -p bare; cd bare; printf '#!/bin/sh\ntrue\n' >job
for i in $(seq %d); do sbatch job >/dev/null || exit; done
while [ -n "$(squeue -h)" ]; do sleep 0.1; done`, benchJobs)
	s := samples{}
	for range *rounds {
		s.add("loop", "run", login(c, loop))
		s.add("Belay", "run", runAll(c))
	}
	c.WantRemovable("bench")
	belay, bare := s.median("Belay", "run").seconds, s.median("loop", "run").seconds
	table(t, "200 independent jobs\tBelay\tsbatch loop\tratio")("run\t%.1f s\t%.1f s\t%s", belay, bare, atMost(belay/bare, 1.5))
}

func TestBenchJobsAgainstSnakemake(t *testing.T) {
	graph := layered(benchJobs, 40)
	jobs := make([]string, benchJobs)
	snakefile := fmt.Sprintf("rule all:\n    input: expand('done{i}', i=range(%d))\n", benchJobs)
	for i := range jobs {
		var names, inputs []string
		for _, parent := range graph.parents(i) {
			names, inputs = append(names, fmt.Sprint("Job", parent)), append(inputs, fmt.Sprintf("'done%d'", parent))
		}
		jobs[i] = fmt.Sprintf(`Job%d %s | Script: "#!/bin/sh\ntouch done%[1]d"`, i, strings.Join(names, ","))
		snakefile += fmt.Sprintf("rule job%d:\n    input: [%s]\n    output: 'done%[1]d'\n    shell: 'touch {output}'\n", i,
			strings.Join(inputs, ", "))
	}
	// Its limits on the rate of submissions and checks are lifted, and CI cuts its wait between checks from 10 s to 1 s.
	snakemake := fmt.Sprintf(`cd "$(mktemp -d -p .)" && CI=true %s --snakefile %s --cluster sbatch --jobs %d --max-jobs-per-second 1000 --max-status-checks-per-second 1000`,
		peer(t, "snakemake"), harness.Write(t, "Snakefile", snakefile), benchJobs)

	sites := map[string]*harness.HPCSite{}
	for _, database := range databases {
		c := startBenchCluster(t, database)
		c.Deploy("bench", harness.Workflow(jobs...))
		for _, program := range []string{"squeue", "sacct", "scontrol"} {
			c.Node.Intercept(t, program, `date +%s.%N >>~/asked; exec "$real" "$@"`)
		}
		sites[database] = c
	}
	s, gaps := samples{}, map[string][]float64{}
	for range *rounds {
		for _, database := range databases {
			c := sites[database]
			harness.Must(t, os.RemoveAll(filepath.Join(c.Node.Home, "asked")))
			run := runAll(c)
			asked := strings.Fields(c.Noted("asked"))
			run.calls, gaps[database] = float64(len(asked)), append(gaps[database], gapsBetween(t, asked)...)
			s.add(database, "run", run)
		}
		s.add("Snakemake", "run", login(sites["SQLite"], snakemake))
	}
	row := table(t, "a graph of 200 jobs\tBelay\tSnakemake\tfaster\tstatus commands\tleast gap\tof SQLite")
	peer, embedded := s.median("Snakemake", "run").seconds, s.median("SQLite", "run").seconds
	for _, database := range databases {
		sites[database].WantRemovable("bench")
		run := s.median(database, "run")
		gap := slices.Min(gaps[database])
		row("%s\t%.1f s\t%.1f s\t%s\t%.0f\t%.2f s (%s ≥ 1)\t%s", database, run.seconds, peer, atLeast(peer/run.seconds, 1),
			run.calls, gap, verdict(gap >= 1), atMost(run.seconds/embedded, 2))
	}
}

// gapsBetween returns the seconds from each of some Unix times to the next.
func gapsBetween(t *testing.T, times []string) (gaps []float64) {
	var last float64
	for i, text := range times {
		at, err := strconv.ParseFloat(text, 64)
		if harness.Must(t, err); i > 0 {
			gaps = append(gaps, at-last)
		}
		last = at
	}
	return gaps
}
