package stack

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/refusal"
	"github.com/belay-run/belay/server/internal/retry"
	"github.com/belay-run/belay/server/internal/target"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/value"
)

const driftReaders = 16

// DriftState is how an object compares with its record, named as in the API.
type DriftState string

// The states.
const (
	InSync    DriftState = "IN_SYNC"
	Changed   DriftState = "CHANGED"
	Missing   DriftState = "MISSING"
	Foreign   DriftState = "FOREIGN"
	Unchecked DriftState = "UNCHECKED"
)

// Drift is how one object differs from its record.
type Drift struct {
	Row         *record.Resource
	State       DriftState
	Differences []plan.Difference
	Unread      []string
	Problem     string

	properties value.Value // as they are now
}

// DetectDrift compares each of a stack's live objects with its record.
func (s *Service) DetectDrift(ctx context.Context, project, name string) ([]Drift, error) {
	stack, err := findStanding(ctx, s.Store.Queries, project, name)
	if err != nil {
		return nil, err
	}
	// What an operation is changing would look like drift.
	if stack.Holder != "" {
		return nil, operation.Busy(stack, stack.Holder)
	}
	rows, err := s.Store.Resources(ctx, stack.ID)
	if err != nil {
		return nil, err
	}
	return s.detect(ctx, project, rows)
}

func (s *Service) detect(ctx context.Context, project string, rows []*record.Resource) ([]Drift, error) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row *record.Resource) bool {
		return row.Standing != record.Live || row.Stage != record.Ready || row.Nest != nil || row.Binding.Target == ""
	})
	sessions := map[record.Binding]*target.Session{}
	for _, row := range rows {
		if sessions[row.Binding] == nil {
			session, err := s.Targets.Connect(ctx, project, row.Binding)
			if err != nil {
				return nil, err
			}
			sessions[row.Binding] = session
		}
	}
	drifts := make([]Drift, len(rows))
	var readers errgroup.Group
	readers.SetLimit(driftReaders)
	for i, row := range rows {
		readers.Go(func() error {
			drifts[i] = s.driftOf(ctx, sessions[row.Binding], row)
			return ctx.Err()
		})
	}
	return drifts, readers.Wait()
}

func (s *Service) driftOf(ctx context.Context, session *target.Session, row *record.Resource) Drift {
	var seen provider.Observation
	err := (&retry.Budget{Key: row.Path}).Do(ctx, func() (err error) {
		seen, err = s.observe(ctx, session, row)
		return err
	})
	drift := Drift{Row: row, State: InSync, Unread: seen.Unread}
	switch {
	case provider.NotFound.Is(err):
		drift.State = Missing
	case err != nil:
		if drift.State = Unchecked; provider.Foreign.Is(err) {
			drift.State = Foreign
		}
		drift.Problem = value.Redact(err.Error(), slices.Concat(row.Secrets, row.Object.Properties.Secrets(), session.Secrets))
	default:
		// What has taken the place of a secret is likely another.
		fields := seen.Properties.Fields()
		for name, property := range fields {
			if recorded := row.Object.Properties.Get(name); property.Equal(recorded) || !recorded.Known() {
				fields[name] = recorded
			} else {
				fields[name], drift.State = property.SensitiveIf(recorded.HasSensitive()), Changed
			}
		}
		if drift.properties = value.Map(fields); drift.State == Changed || drift.properties.Len() != row.Object.Properties.Len() {
			drift.State, drift.Differences = Changed, plan.Compare(row.Object.Properties, drift.properties)
		}
	}
	return drift
}

func (s *Service) observe(ctx context.Context, session *target.Session, row *record.Resource) (provider.Observation, error) {
	served, ok := s.Types.Type(row.Type)
	if !ok {
		return provider.Observation{}, provider.Permanent.Errorf("this server has no provider for the type %s", row.Type)
	}
	release, err := session.Acquire(ctx)
	if err != nil {
		return provider.Observation{}, err
	}
	defer release()
	handler := s.Types.Handler(row.Type, session.Connection)
	state, err := handler.Read(ctx, row.Object)
	if err == nil && !served.Owns(row.Object, state) {
		err = provider.Foreign.Errorf("%s does not carry this stack's mark", row.Object.ID)
	}
	if observer, ok := handler.(provider.Observer); ok && err == nil {
		return observer.Observe(ctx, row.Object)
	}
	return provider.Observation{Properties: row.Object.Properties, Unread: row.Object.Properties.Keys()}, err
}

// noteDrift gives the draft the rows as their objects are now, so that an
// ordinary plan mends the drift.
func (s *Service) noteDrift(ctx context.Context, d *draft, rows []*record.Resource) error {
	if d.stack.Holder != "" {
		return operation.Busy(d.stack, d.stack.Holder)
	}
	drifts, err := s.detect(ctx, d.stack.Project, rows)
	for _, drift := range drifts {
		switch drift.State {
		case Changed:
			d.observed = append(d.observed, drift.Row.With(func(row *record.Resource) { row.Object.Properties = drift.properties }))
		case Missing:
			d.observed = append(d.observed, drift.Row.With(func(row *record.Resource) {
				row.Stage, row.Note, row.Object.WasReady = record.Rejected, "It was deleted outside Belay.", false
			}))
		case Foreign:
			d.warnings = append(d.warnings, template.Place{Path: drift.Row.Path}.Warningf("it is left alone: %s.", drift.Problem))
		case Unchecked:
			return refusal.TargetUnusable.Errorf("resource", drift.Row.Path, "%s cannot be read: %s", drift.Row.Path, drift.Problem)
		}
	}
	return err
}
