package target

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/platform/duty"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/record"
)

// pruneEvery is how long the pool may keep credentials that the record no longer has.
const pruneEvery = 30 * time.Second

// Duty calls [Pool.Prune] at intervals.
func (p *Pool) Duty() duty.Periodic {
	return duty.Periodic{Name: "forgetting old credentials", Interval: pruneEvery, Pass: func(ctx context.Context) error {
		_, err := p.Prune(ctx)
		return err
	}}
}

// Prune lets go of the sessions whose target or login has been changed or removed, and
// returns how many. It goes by the record, since another replica may have made the change.
func (p *Pool) Prune(ctx context.Context) (pruned int, err error) {
	p.mu.Lock()
	sessions := maps.Clone(p.sessions)
	p.mu.Unlock()
	for id, session := range sessions {
		current, err := p.isCurrent(ctx, session.target)
		if err != nil {
			return pruned, err
		}
		p.mu.Lock()
		if !current && p.sessions[id] == session {
			delete(p.sessions, id)
			pruned++
		}
		p.mu.Unlock()
	}
	return pruned, nil
}

// isCurrent reports whether the record still gives the settings that a session was opened with.
func (p *Pool) isCurrent(ctx context.Context, opened *record.Target) (bool, error) {
	if opened.ID == opened.Kind {
		return true, nil // a built-in target is not on record
	}
	t, err := p.store.Target(ctx, opened.Project, opened.Name)
	if refusal.NotFound.Is(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, holder, _ := strings.Cut(opened.ID, loginSeparator)
	t, _, err = p.asHolder(ctx, t, holder)
	if err != nil {
		return false, err
	}
	return t.ID == opened.ID && maps.Equal(t.Settings, opened.Settings), nil
}
