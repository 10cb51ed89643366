package operation

import "github.com/belay-run/belay/server/internal/record"

// version changes whenever an operation does in a way that a watcher could see.
type version struct {
	writes  int64
	replica string
	stop    record.Stop
}

// wakeWatchers passes on what other servers have written. The patrol's one query
// so serves all watchers, whose own polls would crowd out the work that they watch.
func (r *Runner) wakeWatchers(unfinished []*record.Operation) {
	before := r.versions
	r.versions = make(map[string]version, len(unfinished))
	for _, op := range unfinished {
		r.versions[op.ID] = version{op.Writes, op.Replica, op.Stop}
	}
	for _, id := range r.hub.watched() {
		if now, running := r.versions[id]; !running || now != before[id] {
			r.hub.wake(id)
		}
	}
}
