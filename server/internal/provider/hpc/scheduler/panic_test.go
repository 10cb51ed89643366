package scheduler_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler/host"
)

// panicky is a host whose commands panic while it is broken.
type panicky struct {
	host.Host
	broken atomic.Bool
}

func (p *panicky) Run(ctx context.Context, script string) (host.Result, error) {
	if p.broken.Load() {
		panic("an odd reply")
	}
	return p.Host.Run(ctx, script)
}

func TestAPanicInAPollOnlyPutsItsJobsOutOfReach(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	machine := &panicky{Host: s.Host}
	s.Host = machine
	job := s.start(t, s.job(untilReleased))
	job.reach(t, scheduler.Running)
	machine.broken.Store(true)
	job.reach(t, scheduler.Unknown)
	machine.broken.Store(false)
	s.touch(t, "release")
	job.reach(t, scheduler.Succeeded)
	s.want(t, "ran", "ran\n")
}
