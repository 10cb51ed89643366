package engine

import (
	"fmt"
	"runtime/debug"

	"github.com/belay-run/belay/server/internal/record"
)

// contain runs work, and returns a panic in it as an error. The process serves
// other stacks too, and each replica that took over would meet the same panic.
func (r *run) contain(work func()) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			r.Store.Log.ErrorContext(r.alive, "the engine panicked", "stack", r.stack.Name, "trace", string(debug.Stack()))
			// What was thrown may hold a secret, so only its type is shown.
			err = fmt.Errorf("a fault in Belay (%T). The server's log has the details", fault)
		}
	}()
	work()
	return nil
}

// containInPhase is contain for work that has no resource to blame, and so fails its phase.
func (r *run) containInPhase(work func()) {
	if err := r.contain(work); err != nil {
		r.fail(record.Failure{Message: sentence(err.Error())})
	}
}
