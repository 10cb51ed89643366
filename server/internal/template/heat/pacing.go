package heat

import (
	"time"

	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

// pace is one entry of a ResourceGroup's update_policy.
type pace struct {
	creating        bool
	size, inService int
	pause           time.Duration
}

// apply puts members in batches. Each is given as the resources that it lowered to.
func (p pace) apply(members [][]*template.Resource) {
	size := max(min(p.size, len(members)-p.inService), 1)
	for resource, batch := range template.InBatches(members, size, p.pause, nil) {
		if p.creating {
			resource.CreateBatch = batch
		} else {
			resource.UpdateBatch = batch
		}
	}
}

func (l *lowering) paces(group definition) (paces []pace) {
	policy := l.setting(group.facade, "update_policy", nil)
	for _, key := range policy.Keys() {
		if p, ok := l.pace(key, policy.Get(key)); ok {
			paces = append(paces, p)
		}
	}
	return paces
}

func (l *lowering) pace(key string, settings value.Value) (_ pace, ok bool) {
	numbers := map[string]float64{"max_batch_size": 1, "pause_time": 0}
	if key == "rolling_update" {
		numbers["min_in_service"] = 0
	} else if key != "batch_create" {
		l.b.ValueErrorf(l.node, "a group's update_policy takes rolling_update and batch_create, not %q.", key)
		return pace{}, false
	}
	for name, given := range settings.Fields() {
		n, isNumber := given.AsFloat()
		if _, known := numbers[name]; !known || !isNumber || n < 0 || n > 1e6 || name == "max_batch_size" && n < 1 {
			l.b.ValueErrorf(l.node, "%s cannot have %s: %v. "+
				"It takes max_batch_size from 1, pause_time and, in an update, min_in_service.", key, name, given)
			return pace{}, false
		}
		numbers[name] = n
	}
	return pace{
		creating: key == "batch_create", size: int(numbers["max_batch_size"]), inService: int(numbers["min_in_service"]),
		pause: time.Duration(numbers["pause_time"] * float64(time.Second)),
	}, true
}
