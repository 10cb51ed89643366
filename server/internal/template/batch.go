package template

import (
	"iter"
	"slices"
	"time"
)

// Batch is members of a group that change together, as in a rolling update. It orders
// the work, but makes nothing depend on anything. Its resources share one Batch.
type Batch struct {
	// After names the resources of the previous batch.
	After []string
	// Pause is the wait after the previous batch, if that batch changed.
	Pause time.Duration
	// Surge members only keep the group in service while the others change, and are then deleted.
	Surge bool
}

// InBatches gives each resource its batch. A member is given as its resources. The first
// batch waits for those that after names, with no pause.
func InBatches(members [][]*Resource, size int, pause time.Duration, after []string) iter.Seq2[*Resource, *Batch] {
	return func(yield func(*Resource, *Batch) bool) {
		batch := &Batch{After: after}
		for together := range slices.Chunk(members, size) {
			next := &Batch{Pause: pause}
			for _, resource := range slices.Concat(together...) {
				if !yield(resource, batch) {
					return
				}
				next.After = append(next.After, resource.ID)
			}
			batch = next
		}
	}
}
