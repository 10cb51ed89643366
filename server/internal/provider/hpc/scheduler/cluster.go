package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/shell"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
)

// Cluster is a scheduler on a host. It is safe for concurrent use.
type Cluster struct {
	Host      host.Host
	Scheduler Scheduler
	options   Options
	watch     watch
}

// Options tunes a Cluster. The zero value of each field is its default.
type Options struct {
	// PollInterval is the longest wait between polls: 30 s. The wait starts at
	// 1 s after each change, and grows.
	PollInterval time.Duration
	Timeouts     Timeouts
}

// New returns a cluster. It does no I/O, and needs no closing.
func New(h host.Host, s Scheduler, options Options) *Cluster {
	options.PollInterval = cmp.Or(options.PollInterval, 30*time.Second)
	options.Timeouts = cmp.Or(options.Timeouts, defaultTimeouts)
	return &Cluster{Host: h, Scheduler: s, options: options, watch: watch{jobs: map[*followed]bool{}, nudge: make(chan struct{}, 1)}}
}

// CommandError is a command that ran, and failed.
type CommandError struct{ Message string }

func (e *CommandError) Error() string { return e.Message }

// Exec runs a script that has to succeed, and returns its output.
func (c *Cluster) Exec(ctx context.Context, script string) (string, error) {
	result, err := c.Host.Run(ctx, script)
	if err == nil && result.Code != 0 {
		err = &CommandError{cmp.Or(host.Excerpt(result.Stderr), fmt.Sprintf("exit code %d", result.Code))}
	}
	return result.Stdout, err
}

// Locate returns shell text that sets $base to the absolute form of a folder,
// which may start with ~ or a variable, or be relative to the home folder.
func Locate(baseDir string) string {
	return "set -u; base=" + shell.QuoteExpanding(baseDir) + `; set +u
case $base in /*) ;; *) base=$HOME/$base ;; esac
`
}

// Check says why jobs could not run under baseDir, or describes the cluster.
// It changes nothing.
func (c *Cluster) Check(ctx context.Context, baseDir string) (Report, error) {
	output, err := c.Exec(host.AsCheck(ctx), Locate(baseDir)+`printf '%s\n' "$base"
parent=$base
until [ -e "$parent" ]; do parent=$(dirname "$parent"); done
[ -d "$parent" ] && [ -w "$parent" ] || { echo "base-dir: $parent is not a folder that $(id -un) can write to" >&2; exit 1; }
`+c.Scheduler.check())
	if err != nil {
		return Report{}, err
	}
	base, rest, _ := strings.Cut(output, "\n")
	report := c.Scheduler.readCheck(rest)
	report.BaseDir = path.Clean(base)
	return report, nil
}

// attempt is one try at submitting a job.
type attempt struct {
	job Job
	try int
}

// submit makes each attempt that no process has made yet. It returns, by job key, why a job's workspace could not be used.
func (c *Cluster) submit(ctx context.Context, attempts []attempt) (map[string]string, error) {
	var script strings.Builder
	script.WriteString("belay_now=$(date +%s)\n")
	for _, a := range attempts {
		script.WriteString(submission(c.Scheduler, a.job, a.try))
	}
	script.WriteString(c.Scheduler.startEndRecorder())
	result, err := c.Host.Run(ctx, script.String())
	faults := map[string]string{}
	for line := range strings.Lines(result.Stdout) {
		if fields := strings.SplitN(strings.TrimSpace(line), " ", 3); len(fields) == 3 && fields[0] == "fault" {
			faults[fields[1]] = "its workspace cannot be used: " + fields[2]
		}
	}
	return faults, err
}

// Start submits a job unless that has been tried, and does not follow it.
func (c *Cluster) Start(ctx context.Context, job Job) error { return c.start(ctx, attempt{job, 1}) }

func (c *Cluster) start(ctx context.Context, a attempt) error {
	faults, err := c.submit(ctx, []attempt{a})
	if fault := faults[a.job.key()]; fault != "" {
		return &CommandError{fault}
	}
	return err
}

// polledJob is a job to be polled, with its last known status.
type polledJob struct {
	Ref
	before Status
	// cancelled is set if the job is known to be cancelled. The record of a cancel may be missing, as it needs a workspace.
	cancelled bool
}

// poll finds out how jobs stand, with one listing of the queue for them all. Accounting is asked,
// once, only about the jobs that neither the queue nor their records explain.
func (c *Cluster) poll(ctx context.Context, polled []polledJob) ([]finding, error) {
	var script strings.Builder
	for _, s := range polled {
		fmt.Fprintf(&script, "records %s %s\n", shell.Quote(s.folder()), s.key())
	}
	seen, err := c.survey(ctx, script.String())
	if err != nil {
		return nil, err
	}
	all := make([]evidence, len(polled))
	ids := make([]string, len(polled))
	unexplained := map[string][]string{} // IDs, by cluster
	for i, s := range polled {
		e := seen.evidenceFor(s.key())
		e.cancelled = e.cancelled || s.cancelled
		all[i] = e
		ids[i] = cmp.Or(e.id(s.before), e.reply.id)
		if ids[i] != "" && !e.complete() && (len(e.queue) == 0 || e.size() > max(len(e.queue), len(s.before.Tasks))) {
			unexplained[e.cluster] = append(unexplained[e.cluster], ids[i])
		}
	}
	histories := map[string]history{}
	for cluster, ids := range unexplained {
		histories[cluster], err = c.history(ctx, cluster, ids)
		if err != nil {
			return nil, err
		}
	}
	findings := make([]finding, len(polled))
	for i, s := range polled {
		e := all[i]
		e.history = histories[e.cluster].byID[ids[i]]
		e.historyDown = histories[e.cluster].down
		if e.id(s.before) == "" {
			// The ID is only a hint from the reply, and may be another job's. That
			// job's success must not count as this one's.
			e.history = withoutSuccess(e.history)
		}
		findings[i] = judge(s.before, e, c.options.Timeouts)
	}
	return findings, nil
}

func withoutSuccess(observations []observation) (rest []observation) {
	for _, seen := range observations {
		if seen.State != Succeeded {
			rest = append(rest, seen)
		}
	}
	return rest
}

// Advance polls one job, and submits it if that is due. To follow a job to its
// end, use [Cluster.Run].
func (c *Cluster) Advance(ctx context.Context, job Job) (Status, error) {
	findings, err := c.poll(ctx, []polledJob{{Ref: job.Ref}})
	if err != nil {
		return Status{}, err
	}
	if try := findings[0].try; try > 0 {
		err = c.start(ctx, attempt{job, try})
	}
	return findings[0].Status, err
}
