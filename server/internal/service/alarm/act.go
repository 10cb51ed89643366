package alarm

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/service/scaling"
	"github.com/belay-run/belay/server/internal/store"
)

const behindAnother = " It did nothing yet, because the stack is busy."

// takeTurn stores an alarm that has been evaluated, and runs the actions of its state, whether
// or not the state is new, as Heat does. A stack runs one operation at a time, so alarms that
// found it busy go first, or one alarm could starve the rest.
func (s Service) takeTurn(ctx context.Context, tx *store.Tx, owner *record.Stack, a *record.Alarm) error {
	if len(a.Actions[a.State]) > 0 && owner.Holder == "" {
		if err := s.serveWaiting(ctx, tx, owner, a); err != nil {
			return err
		}
	}
	if len(a.Actions[a.State]) == 0 || owner.Holder == "" || owner.Holder == a.OperationID {
		_, err := s.act(ctx, tx, owner, a)
		return err
	}
	a.Reason += behindAnother
	if a.Waiting.IsZero() {
		a.Waiting = time.Now()
	}
	return tx.PutAlarm(ctx, a)
}

// serveWaiting runs the actions of the alarms that have waited longer than the given one, until one starts an operation.
func (s Service) serveWaiting(ctx context.Context, tx *store.Tx, owner *record.Stack, a *record.Alarm) error {
	others, err := tx.Alarms(ctx, owner.ID)
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(other *record.Alarm) bool {
		return other.ID == a.ID || other.Waiting.IsZero() || !a.Waiting.IsZero() && a.Waiting.Before(other.Waiting)
	})
	slices.SortStableFunc(others, func(a, b *record.Alarm) int { return a.Waiting.Compare(b.Waiting) })
	for _, other := range others {
		// The operation that this alarm waited for may have replaced the
		// instance that it found silent. Then it must not act.
		judgedFrom := other.Due.Add(-2 * other.Period)
		booted, err := s.bootedAt(ctx, tx, owner, other, judgedFrom)
		if err == nil && !booted.After(judgedFrom) {
			other.Reason = strings.TrimSuffix(other.Reason, behindAnother)
			_, err = s.act(ctx, tx, owner, other)
		}
		if err != nil || owner.Holder != "" {
			return err
		}
	}
	return nil
}

// act runs the actions of an alarm's state, and stores the alarm.
func (s Service) act(ctx context.Context, tx *store.Tx, owner *record.Stack, a *record.Alarm) (operationID string, err error) {
	a.Waiting = time.Time{}
	if actions := a.Actions[a.State]; len(actions) > 0 {
		outcome, err := s.Scaling.React(ctx, tx, owner, actions...)
		if err != nil {
			return "", err
		}
		operationID = outcome.OperationID
		if operationID != "" {
			a.OperationID = operationID
			a.Reason += " It started the operation " + operationID + "."
		} else {
			a.Reason += " It did nothing, because " + outcome.Dropped + "."
			a.Remedies = outcome.Remedies
		}
	}
	return operationID, tx.PutAlarm(ctx, a)
}

// bootedAt returns when the alarm itself, and the instances that it restarts, were last being set
// up. It may return the zero time in place of one that is not after since.
func (s Service) bootedAt(ctx context.Context, tx *store.Tx, owner *record.Stack, a *record.Alarm, since time.Time) (time.Time, error) {
	if owner.Holder == "" && !owner.UpdatedAt.After(since) {
		return time.Time{}, nil
	}
	own, _, err := tx.Addressee(ctx, a.ID)
	if refusal.NotFound.Is(err) || err == nil && own.Standing != record.Live {
		return time.Now(), nil
	} else if err != nil {
		return time.Time{}, err
	}
	return scaling.BootedAt(ctx, tx.Queries, owner, slices.Concat(slices.Collect(maps.Values(a.Actions))...))
}
