package stack

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/server/internal/operation"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/duty"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template/value"
)

// concurrentReads is how many objects a request looks at at once.
const concurrentReads = 16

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
	// Remedies are the ways out that Problem speaks of.
	Remedies []remedy.Remedy

	properties value.Value // as they are now
}

// DetectDrift compares each of a stack's live objects with its record.
func (s *Service) DetectDrift(ctx context.Context, project, name string) ([]Drift, error) {
	stack, err := findStanding(ctx, s.Store.Queries, project, name)
	if err != nil {
		return nil, err
	}
	// A running operation's changes would look like drift.
	if stack.Holder != "" {
		return nil, operation.Busy(stack, stack.Holder)
	}
	rows, err := s.Store.Resources(ctx, stack.ID)
	if err != nil {
		return nil, err
	}
	return s.detect(ctx, stack, rows)
}

func (s *Service) detect(ctx context.Context, stack *record.Stack, rows []*record.Resource) ([]Drift, error) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(row *record.Resource) bool {
		return row.Standing != record.Live || row.Stage != record.Ready || row.Nest != nil || row.Binding.Target == ""
	})
	drifts := make([]Drift, len(rows))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(concurrentReads)
	inspector := s.Engine.Inspect(ctx, stack, nil)
	for i, row := range rows {
		readers.Go(func() error {
			seen, err := inspector.Observe(row)
			if refusal.TargetUnusable.Is(err) {
				return err
			}
			return duty.Once(ctx, s.Store.Log, "drift", func(ctx context.Context) error {
				drifts[i] = driftOf(row, seen, err)
				return ctx.Err()
			})
		})
	}
	return drifts, readers.Wait()
}

// driftOf compares a row with the observation of its object, or the error that prevented one.
func driftOf(row *record.Resource, seen provider.Observation, err error) Drift {
	drift := Drift{Row: row, State: InSync, Unread: seen.Unread}
	switch {
	case provider.NotFound.Is(err):
		drift.State = Missing
		return drift
	case provider.Foreign.Is(err):
		return Drift{Row: row, State: Foreign, Problem: err.Error(), Remedies: remedy.Of(err)}
	case err != nil:
		return Drift{Row: row, State: Unchecked, Problem: err.Error(), Remedies: remedy.Of(err)}
	}
	fields := seen.Properties.Fields()
	for name, property := range fields {
		recorded := row.Object.Properties.Get(name)
		if property.Equal(recorded) || !recorded.Known() {
			fields[name] = recorded
			continue
		}
		// A value that replaced a secret is probably a secret too.
		fields[name] = property.SensitiveIf(recorded.HasSensitive())
		drift.State = Changed
	}
	drift.properties = value.Map(fields)
	if drift.State == Changed || drift.properties.Len() != row.Object.Properties.Len() {
		drift.State = Changed
		drift.Differences = plan.Compare(row.Object.Properties, drift.properties)
	}
	return drift
}
