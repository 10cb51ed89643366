package integration

import (
	"flag"
	"fmt"
	"os/exec"
	"testing"
	"time"
)

var measureJobs = flag.Bool("measure-jobs", false, "time 200 jobs on Slurm, which needs an idle machine")

// The baseline is the least that could be done by hand: one ssh command, whose
// loop calls sbatch and then waits for an empty queue.
func TestTwoHundredJobsKeepPaceWithABareLoop(t *testing.T) {
	if !*measureJobs {
		t.Skip("pass -measure-jobs on an idle machine")
	}
	const count, rounds, allowed = 200, 3, 1.5
	c := startCluster(t)
	c.ok("target", "update", "hpc", "--unset", "poll-interval")
	jobs := make([]string, count)
	for i := range jobs {
		jobs[i] = fmt.Sprintf(`Job%d | Script: "#!/bin/sh\ntrue"`, i)
	}
	timed := func(work func()) time.Duration {
		began := time.Now()
		work()
		return time.Since(began).Round(10 * time.Millisecond)
	}
	t.Logf("install: %s", timed(func() { c.deploy("many", workflow(jobs...)) }))

	key, known := write(t, "key", c.node.PrivateKey), write(t, "known", c.node.KnownHosts)
	must(t, exec.CommandContext(t.Context(), "chmod", "600", key).Run())
	loop := fmt.Sprintf(`mkdir -p bare; cd bare; printf '#!/bin/sh\ntrue\n' >job
for i in $(seq %d); do sbatch job >/dev/null || exit; done
while [ -n "$(squeue -h)" ]; do sleep 0.1; done`, count)
	var bare, belay time.Duration
	for range rounds {
		byHand := timed(func() {
			ssh := exec.CommandContext(t.Context(), "ssh", "-F", "none", "-i", key, "-o", "UserKnownHostsFile="+known, "-o", "BatchMode=yes",
				"-p", c.node.Port, c.node.User+"@127.0.0.1", "cd; "+loop)
			if printed, err := ssh.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, printed)
			}
		})
		run := timed(func() { c.ok("deployment", "run", "many", "--yes") })
		t.Logf("bare loop: %s, Belay: %s", byHand, run)
		bare, belay = bare+byHand, belay+run
	}
	if got := c.submissions(); got != 2*rounds*count {
		t.Errorf("Slurm was given %d jobs", got)
	}
	t.Logf("destroy: %s", timed(func() { c.wantRemovable("many") }))
	ratio := belay.Seconds() / bare.Seconds()
	if t.Logf("ratio: %.2f", ratio); ratio > allowed {
		t.Errorf("Belay took %.2f times as long, and may take %.1f", ratio, allowed)
	}
}
