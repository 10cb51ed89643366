// Package alarm evaluates alarms, once a period each, and runs their actions.
package alarm

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/belay-run/belay/server/internal/platform/duty"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/platform/remedy"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/scaling"
	"github.com/belay-run/belay/server/internal/service/stack"
	"github.com/belay-run/belay/server/internal/store"
)

const (
	maxReadings = 120
	tick        = 250 * time.Millisecond
	// maxLateness is how far past its end a period is still judged. Beyond that
	// no server was running, and so none could have taken a sample.
	maxLateness = 5 * time.Second
)

// Service keeps the alarms of all stacks. Any number of replicas may run it.
type Service struct {
	Store   *store.Store
	Scaling scaling.Service
}

// Duty evaluates alarms as they fall due.
func (s Service) Duty() duty.Periodic {
	awake := time.Now()
	return duty.Periodic{Name: "evaluating alarms", Interval: tick, Pass: func(ctx context.Context) error {
		_, err := s.Evaluate(ctx, awake)
		if store.Unavailable(err) {
			awake = time.Now() // no sample could be stored until now
		}
		return err
	}}
}

// Evaluate judges the periods that have ended, and counts them. awake is since
// when this server has been able to take samples.
func (s Service) Evaluate(ctx context.Context, awake time.Time) (judged int, err error) {
	due, err := s.Store.AlarmsDue(ctx, time.Now())
	for _, listed := range due {
		err = errors.Join(err, s.Store.Change(ctx, listed.Project, func(tx *store.Tx) error {
			a, err := tx.Alarm(ctx, listed.ID)
			if refusal.NotFound.Is(err) || err == nil && !a.Due.Equal(listed.Due) {
				return nil // another replica got here first
			} else if err != nil {
				return err
			}
			ok, err := s.evaluate(ctx, tx, a, awake)
			if ok {
				judged++
			}
			return err
		}))
	}
	return judged, err
}

func (s Service) evaluate(ctx context.Context, tx *store.Tx, a *record.Alarm, awake time.Time) (judged bool, err error) {
	if _, _, err := tx.Addressee(ctx, a.ID); refusal.NotFound.Is(err) {
		return false, tx.DropAlarm(ctx, a.ID) // its row was retained or given up on
	}
	owner, err := tx.Stack(ctx, a.Project, a.StackID)
	if err != nil {
		return false, err
	}
	now := time.Now()
	start := a.Due.Add(-a.Period)
	// A period is judged only if the server was taking samples all through it, and no instance was still
	// booting. Otherwise missing heartbeats would raise the alarm for no reason.
	steadySince, err := s.bootedAt(ctx, tx, owner, a, start)
	if err != nil {
		return false, err
	}
	steadySince = slices.MaxFunc([]time.Time{steadySince, awake}, time.Time.Compare)
	if now.Sub(a.Due) > maxLateness {
		steadySince = now
	}
	if steadySince.After(start) {
		a.Due = steadySince.Add(a.Period)
		a.Breaches = 0
		a.Waiting = time.Time{}
		if !steadySince.Before(now) {
			_, err = tx.TakeSamples(ctx, a.ID, now)
		}
		return false, errors.Join(err, tx.PutAlarm(ctx, a))
	}
	values, err := tx.TakeSamples(ctx, a.ID, start)
	if err != nil {
		return false, err
	}
	if figure, ok := statistic(a.Statistic, values); ok {
		a.Readings = append(a.Readings[max(len(a.Readings)-maxReadings+1, 0):], record.Reading{Time: now, Value: figure})
	}
	a.Due = now.Add(a.Period)
	enter(a, Judge(a.AlarmRule, a.Breaches, values))
	return true, s.takeTurn(ctx, tx, owner, a)
}

func enter(a *record.Alarm, verdict Verdict) {
	if a.State != verdict.State {
		a.Since = time.Now()
		a.Waiting = time.Time{}
	}
	a.State = verdict.State
	a.Reason = verdict.Reason
	a.Remedies = nil
	a.Breaches = verdict.Breaches
}

// SetState puts an alarm, given by its path or name, in a state by hand.
func (s Service) SetState(
	ctx context.Context, request store.Request, stackName, name string, state record.AlarmState,
) (a *record.Alarm, operationID string, err error) {
	find := func(q store.Queries) (*record.Stack, error) {
		owner, err := stack.Find(ctx, q, request.Project, stackName)
		if err != nil {
			return nil, err
		}
		alarms, err := q.Alarms(ctx, owner.ID)
		if at := slices.IndexFunc(alarms, func(a *record.Alarm) bool { return a.Path == name || a.Name == name }); at >= 0 {
			a = alarms[at]
		} else if err == nil {
			err = refusal.NotFound.Errorf("alarm", name,
				"the stack %s has no alarm %q. Choose one from its list of alarms.", owner.Name, name).
				With(remedy.ListAlarms.OnStack(owner.Name))
		}
		return owner, err
	}
	operationID, err = s.Store.Once(ctx, request, func(tx *store.Tx) (string, error) {
		owner, err := find(tx.Queries)
		if err != nil {
			return "", err
		}
		enter(a, Verdict{State: state, Reason: "Set by hand.", Breaches: a.Breaches})
		return s.act(ctx, tx, owner, a)
	})
	if err == nil && a == nil { // the request is a repeat, so Once did not run the function
		_, err = find(s.Store.Queries)
	}
	return a, operationID, err
}

// Push gives samples to the alarms of a stack, and counts those that matched one.
func (s Service) Push(ctx context.Context, request store.Request, stackName string, samples []record.Sample) (matched int, err error) {
	count, err := s.Store.Once(ctx, request, func(tx *store.Tx) (string, error) {
		owner, err := stack.Find(ctx, tx.Queries, request.Project, stackName)
		if err != nil {
			return "", err
		}
		alarms, err := tx.Alarms(ctx, owner.ID)
		if err != nil {
			return "", err
		}
		taken := map[int]bool{}
		for _, a := range alarms {
			var values []float64
			for i, sample := range samples {
				if Matches(a, sample) {
					values = append(values, sample.Value)
					taken[i] = true
				}
			}
			if err := tx.AddSamples(ctx, a.ID, time.Now(), values); err != nil {
				return "", err
			}
		}
		if len(taken) == 0 {
			return "", refusal.NotFound.Errorf("alarm", samples[0].Metric,
				"no alarm of the stack %s watches %q with these dimensions. Its list of alarms shows what they watch.",
				owner.Name, samples[0].Metric).
				With(remedy.ListAlarms.OnStack(owner.Name))
		}
		return strconv.Itoa(len(taken)), nil
	})
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(count)
}
