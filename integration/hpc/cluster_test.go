package hpc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-cmp/cmp"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
	"github.com/belay-run/belay/integration/harness"
)

// logs is the property of a job that notes in its user's home that it ran, and then does more.
func logs(name, more string) string {
	return fmt.Sprintf("Script: 'echo %s >>~/ran; %s'", name, more)
}

// untilGo holds a job until the test calls release.
const untilGo = "until [ -e ~/go ]; do sleep 0.05; done"

func release(c *harness.HPCSite) {
	harness.Must(c.T, os.WriteFile(filepath.Join(c.Node.Home, "go"), nil, 0o644))
}

func showJob(s *harness.Server, id string) *belayv1.Job {
	s.T.Helper()
	return harness.Get(s, &belayv1.Job{}, "job", "show", id)
}

func awaitJob(s *harness.Server, id string, want belayv1.Job_State) (job *belayv1.Job) {
	s.T.Helper()
	harness.Eventually(s.T, id+" to be "+want.String(), func() bool {
		if job = showJob(s, id); job.GetDone() && job.GetState() != want {
			s.T.Fatalf("%s is %s, and should be %s. %s", id, job.GetState(), want, job.GetReason())
		}
		return job.GetState() == want
	})
	return job
}

// wantJobs checks the states of a deployment's last run, given as "A=SUCCEEDED B=FAILED".
func wantJobs(s *harness.Server, name, want string) {
	s.T.Helper()
	run := fmt.Sprint(s.Deployment(name).GetLastRun().GetRun())
	got, wanted := map[string]bool{}, map[string]bool{}
	for _, job := range harness.Get(s, &belayv1.ListJobsResponse{}, "job", "list", "--deployment", name, "--run", run).GetJobs() {
		got[job.GetName()+"="+job.GetState().String()] = true
	}
	for state := range strings.FieldsSeq(want) {
		wanted[state] = true
	}
	if diff := cmp.Diff(wanted, got); diff != "" {
		s.T.Errorf("jobs (-want +got):\n%s", diff)
	}
}

func wantNoted(c *harness.HPCSite, file, want string) {
	c.T.Helper()
	if got := c.Noted(file); got != want {
		c.T.Errorf("~/%s holds %q, and should hold %q", file, got, want)
	}
}

// submissions counts every job that Slurm has been given.
func submissions(c *harness.HPCSite) int {
	ids := map[string]bool{}
	for id := range strings.FieldsSeq(c.Slurm.Command(c.T, "squeue", "--noheader", "--states=all", "--format=%F")) {
		ids[id] = true
	}
	return len(ids)
}
