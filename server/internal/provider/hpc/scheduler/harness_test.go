package scheduler_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/belay-run/belay/integration/services"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
	"github.com/belay-run/belay/server/internal/provider/providertest"
)

// site is a real scheduler behind a real sshd, with one workspace.
type site struct {
	*scheduler.Cluster
	slurm     *services.Slurm
	node      *services.LoginNode
	workspace string
	group     string
}

var hasty = scheduler.Options{
	PollInterval: 100 * time.Millisecond,
	Timeouts:     scheduler.Timeouts{Submission: 3 * time.Second, Retry: time.Second, Missing: 2 * time.Second},
}

// newSite uses the shell scheduler if there is no cluster.
func newSite(t *testing.T, slurm *services.Slurm, sshd ...string) *site {
	s := &site{slurm: slurm, node: services.NewLoginNode(t, slurm, sshd...), group: uuid.NewString()}
	s.workspace = filepath.Join(s.node.Home, `it's 100%j "$(odd)"`)
	if err := os.MkdirAll(filepath.Join(s.workspace, ".belay", s.group), 0o700); err != nil {
		t.Fatal(err)
	}
	s.restart(t)
	return s
}

// restart forgets all that is in memory.
func (s *site) restart(t *testing.T) {
	machine, err := host.NewSSH(host.Config{KnownHosts: s.node.KnownHosts, Hops: []host.Hop{
		{Address: s.node.Address(), User: s.node.User, Credentials: host.Credentials{PrivateKey: s.node.PrivateKey}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	kind := scheduler.Slurm
	if s.slurm == nil {
		kind = scheduler.Shell
	}
	s.Cluster = scheduler.New(machine, kind, hasty)
}

func onBoth(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	t.Run("slurm", func(t *testing.T) { test(t, newSite(t, services.NewSlurm(t, services.SlurmOptions{}))) })
	t.Run("shell", func(t *testing.T) { test(t, newSite(t, nil)) })
}

func onSlurm(t *testing.T, sshd ...string) *site {
	t.Parallel()
	return newSite(t, services.NewSlurm(t, services.SlurmOptions{}), sshd...)
}

func (s *site) job(script string) scheduler.Job {
	return scheduler.Job{Ref: scheduler.Ref{Workspace: s.workspace, Group: s.group, Token: "job-" + uuid.NewString()}, Name: "test", Script: script}
}

// running is a job that is being followed.
type running struct {
	cancel chan struct{}
	leave  context.CancelFunc
	ended  chan struct{}

	mu   sync.Mutex
	seen []scheduler.Status
}

func (s *site) follow(t *testing.T, job scheduler.Job, from scheduler.Status) *running {
	ctx, leave := context.WithCancel(t.Context())
	r := &running{cancel: make(chan struct{}), leave: leave, ended: make(chan struct{}), seen: []scheduler.Status{from}}
	go func(cluster *scheduler.Cluster) {
		defer close(r.ended)
		_, _ = cluster.Run(ctx, job, scheduler.Follower{From: from, Cancel: r.cancel, Report: func(status scheduler.Status) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.seen = append(r.seen, status)
			return nil
		}})
	}(s.Cluster)
	return r
}

func (s *site) start(t *testing.T, job scheduler.Job) *running {
	return s.follow(t, job, scheduler.Status{})
}

func (r *running) last() scheduler.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen[len(r.seen)-1]
}

func (r *running) reach(t *testing.T, state scheduler.State) scheduler.Status {
	t.Helper()
	var status scheduler.Status
	providertest.Eventually(t, "the state "+string(state), func() bool {
		if status = r.last(); status.Done() && status.State != state {
			t.Fatalf("the job ended as %q, want %s", status.Summary(), state)
		}
		return status.State == state
	})
	return status
}

func (r *running) wasEver(state scheduler.State) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.seen, func(status scheduler.Status) bool { return status.State == state })
}

func (s *site) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(s.workspace, name))
	return string(content)
}

func (s *site) touch(t *testing.T, name string) {
	if err := os.WriteFile(filepath.Join(s.workspace, name), nil, 0o644); err != nil {
		t.Fatal(err)
	}
}

func (s *site) want(t *testing.T, name, content string) {
	t.Helper()
	if got := s.read(name); got != content {
		t.Errorf("%s holds %q, want %q", name, got, content)
	}
}

func (s *site) await(t *testing.T, name string) {
	t.Helper()
	providertest.Eventually(t, name, func() bool { return s.read(name) != "" })
}

func (s *site) log(t *testing.T, job scheduler.Job, output scheduler.Output) string {
	t.Helper()
	file, _, err := s.LogPath(t.Context(), job, output)
	if err != nil {
		t.Fatal(err)
	}
	content, err := s.ReadLog(t.Context(), file, 0, 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// queue returns one field of every job that Slurm holds.
func (s *site) queue(t *testing.T, format string) []string {
	return strings.Fields(s.slurm.Command(t, "squeue", "--noheader", "--states=all", "--sort=i", "--format="+format))
}

// untilReleased runs until the test writes the file "release".
const untilReleased = "echo ran >>ran; until [ -e release ]; do sleep 0.05; done"
