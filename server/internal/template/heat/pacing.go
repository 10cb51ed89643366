package heat

import (
	"slices"
	"time"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/value"
)

// pace puts a ResourceGroup's members in batches, as its update_policy says. Each
// member is given as the resources that it lowered to, with its own last.
func (l *lowering) pace(policy value.Value, members [][]*template.Resource) {
	for _, key := range policy.Keys() {
		size, pause, ok := l.batching(key, policy.Get(key), len(members))
		if !ok {
			continue
		}
		var previous []string
		for batch := range slices.Chunk(members, size) {
			turn := template.Turn{After: previous, Pause: pause}
			previous = nil
			for _, resources := range batch {
				previous = append(previous, resources[len(resources)-1].ID)
				for _, r := range resources {
					if key == "batch_create" {
						r.CreateTurn = turn
					} else {
						r.UpdateTurn = turn
					}
				}
			}
		}
	}
}

func (l *lowering) batching(key string, settings value.Value, count int) (size int, pause time.Duration, ok bool) {
	numbers := map[string]float64{"max_batch_size": 1, "pause_time": 0}
	if key == "rolling_update" {
		numbers["min_in_service"] = 0
	} else if key != "batch_create" {
		l.b.ValueErrorf(l.node, "a group's update_policy takes rolling_update and batch_create, not %q.", key)
		return 0, 0, false
	}
	for name, given := range settings.Fields() {
		n, isNumber := given.AsFloat()
		if _, known := numbers[name]; !known || !isNumber || n < 0 || n > 1e6 || name == "max_batch_size" && n < 1 {
			l.b.ValueErrorf(l.node, "%s cannot have %s: %v. It takes max_batch_size from 1, pause_time and, in an update, min_in_service.", key, name, given)
			return 0, 0, false
		}
		numbers[name] = n
	}
	size = min(int(numbers["max_batch_size"]), count-int(numbers["min_in_service"]))
	if size < 1 && count > 0 && !l.b.Checking {
		l.b.Warningf(l.node, "min_in_service leaves no member free to change, so one changes at a time. Raise the count to keep that many in service.")
	}
	return max(size, 1), time.Duration(numbers["pause_time"] * float64(time.Second)), true
}
