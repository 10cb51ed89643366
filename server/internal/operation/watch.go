package operation

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay-run/belay/server/internal/record"
)

const (
	eventsPerMessage = 1000
	// watchPoll is how soon a watcher sees a change even if nothing wakes it.
	watchPoll = 3 * time.Second
	// watchHeartbeat keeps proxies from closing an idle stream.
	watchHeartbeat = 15 * time.Second
)

// Watch delivers an operation's events after a sequence number, each once and
// in order, until it is done. The operation is nil if it is done but more events
// follow. Events come only from the database, so any replica can serve a watcher.
func (d *Dispatcher) Watch(
	ctx context.Context, project, id string, after int64, deliver func([]record.Event, *record.Operation) error,
) error {
	changed, leave := d.hub.subscribe(id)
	defer leave()
	var sent *record.Operation
	var sentAt time.Time
	for {
		events, err := d.store.OperationEvents(ctx, id, after, eventsPerMessage)
		if err != nil {
			return err
		}
		op, err := d.store.Operation(ctx, project, id)
		if err != nil {
			return err
		}
		if len(events) > 0 {
			after = events[len(events)-1].Sequence
		}
		behind := after < op.Sequence
		switch {
		case op.State.Done() && behind:
			err = deliver(events, nil)
		case op.State.Done():
			return deliver(events, op)
		case len(events) > 0, sent == nil, differ(sent, op), time.Since(sentAt) >= watchHeartbeat:
			err = deliver(events, op)
			sent = op
			sentAt = time.Now()
		}
		if err == nil && !behind {
			err = await(ctx, changed)
		}
		if err != nil {
			return err
		}
	}
}

// Wake tells this server's watchers that an operation has been written.
func (d *Dispatcher) Wake(id string) { d.hub.wake(id) }

func differ(a, b *record.Operation) bool {
	return a.State != b.State || a.Phase != b.Phase || a.Progress != b.Progress || a.Stop != b.Stop
}

// Wait returns an operation when it is done, or as it is when the time is up.
func (d *Dispatcher) Wait(ctx context.Context, project, id string, timeout time.Duration) (*record.Operation, error) {
	changed, leave := d.hub.subscribe(id)
	defer leave()
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		op, err := d.store.Operation(ctx, project, id)
		if err != nil || op.State.Done() {
			return op, err
		}
		if await(limited, changed) != nil {
			return op, ctx.Err()
		}
	}
}

func await(ctx context.Context, changed <-chan struct{}) error {
	select {
	case <-changed:
	case <-time.After(watchPoll):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// hub wakes this server's watchers early. It carries no data, so it can lose none.
type hub struct {
	mu       sync.Mutex
	watchers map[string]map[chan struct{}]bool // by operation
}

func newHub() *hub { return &hub{watchers: map[string]map[chan struct{}]bool{}} }

func (h *hub) subscribe(id string) (changed <-chan struct{}, leave func()) {
	c := make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers[id] == nil {
		h.watchers[id] = map[chan struct{}]bool{}
	}
	h.watchers[id][c] = true
	return c, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.watchers[id], c)
		if len(h.watchers[id]) == 0 {
			delete(h.watchers, id)
		}
	}
}

func (h *hub) watched() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.watchers))
}

func (h *hub) wake(id string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.watchers[id] {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}
