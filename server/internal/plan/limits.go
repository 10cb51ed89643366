package plan

import (
	"errors"
	"fmt"
	"sync"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/compiler"
	"github.com/belay-run/belay/server/internal/template/value"
)

// A compiler bounds one template, but nests multiply templates. These bound the
// whole stack, and docs/limits.md lists them.
const (
	// MaxDepth is how deep templates may nest.
	MaxDepth     = 10
	maxResources = 100_000
	maxWeight    = 512 << 20 // of all properties and outputs
	// resourceWeight is about what a plan holds for a resource, besides its properties.
	resourceWeight = 2 << 10
)

var (
	errTooMany = fmt.Errorf("the stack would have more than %d resources, counting those in nested stacks and groups. "+
		"Split it into several stacks", maxResources)
	errTooHeavy = fmt.Errorf("the stack's properties and outputs come to more than %d MiB. "+
		"Keep large content in a bucket, or split the stack", maxWeight>>20)
	errTooDeep = fmt.Errorf("templates are nested more than %d deep", MaxDepth)
)

// tally counts a revision's resources as its scopes are opened. It so holds
// for the engine too, which opens the nests that a plan could not.
type tally struct {
	mu     sync.Mutex
	byNest map[string]int // a nest may be opened again
	total  int
}

// add returns the scope, unless its resources are too many for the stack.
func (t *tally) add(scope *Scope, problems template.Diagnostics, at template.Place) (*Scope, template.Diagnostics) {
	if scope == nil {
		return nil, problems
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	total := t.total - t.byNest[scope.declaredPath] + len(scope.Resources)
	if total > maxResources {
		return nil, append(problems, overLimit(at, errTooMany))
	}
	if t.byNest == nil {
		t.byNest = map[string]int{}
	}
	t.total = total
	t.byNest[scope.declaredPath] = len(scope.Resources)
	return scope, problems
}

func overLimit(place template.Place, cause error) template.Diagnostic {
	problem := place.Errorf("%s.", cause)
	problem.Cause = cause
	return problem
}

// weigh adds a value to what the plan holds.
func (p *planner) weigh(v value.Value, place template.Place) {
	p.weight += compiler.Weigh(v)
	if p.weight > maxWeight && p.excess == nil {
		p.excess = template.Diagnostics{overLimit(place, errTooHeavy)}
	}
}

// stopIfOverLimit ends the planning if a nest was refused for its size or its depth, since
// its siblings would be too, each at the same cost.
func (p *planner) stopIfOverLimit(problems template.Diagnostics) {
	for _, problem := range problems {
		if errors.Is(problem, errTooMany) || errors.Is(problem, errTooDeep) {
			p.excess = template.Diagnostics{problem}
		}
	}
}
