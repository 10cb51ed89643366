package target

import (
	"context"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/hpc/scheduler"
)

const checkTimeout = time.Minute

// checker is a connection to a cluster.
type checker interface {
	Check(context.Context) (scheduler.Report, error)
}

// Check connects as the caller. The report is nil unless the target is a cluster.
func (s Service) Check(ctx context.Context, project, name string) (account string, report *scheduler.Report, err error) {
	binding, err := s.Bind(ctx, project, name)
	if err != nil {
		return "", nil, err
	}
	t, err := s.lookUp(ctx, project, name)
	if err == nil {
		t, _, err = s.asHolder(ctx, t, binding.Login)
	}
	if err != nil {
		return "", nil, err
	}
	session, err := s.open(t)
	if err != nil {
		return "", nil, err
	}
	cluster, isCluster := session.Connection.(checker)
	if !isCluster {
		return binding.Account, nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	found, err := cluster.Check(ctx)
	if err != nil {
		return "", nil, unusableFor(err, provider.Permanent, name, "cannot run jobs", session.Secrets)
	}
	return binding.Account, &found, nil
}
