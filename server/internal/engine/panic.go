package engine

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/belay-run/belay/server/internal/record"
)

// catchPanic runs work, and returns a panic in it as an error. The process serves
// other stacks too, and each replica that took over would meet the same panic.
func (e *Engine) catchPanic(ctx context.Context, stack *record.Stack, work func()) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			e.Store.Log.ErrorContext(ctx, "the engine panicked", "stack", stack.Name, "trace", string(debug.Stack()))
			// What was thrown may hold a secret, so only its type is shown.
			err = fmt.Errorf("a fault in Belay (%T). The server's log has the details", fault)
		}
	}()
	work()
	return nil
}

// failOnPanic runs work that has no resource to blame, so a panic fails its phase.
func (r *run) failOnPanic(work func()) {
	if err := r.catchPanic(r.alive, r.stack, work); err != nil {
		r.journal.Fail(record.Failure{Message: record.Sentence(err.Error())})
	}
}
