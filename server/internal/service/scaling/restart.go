package scaling

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/platform/reach"
	"github.com/belay-run/belay/server/internal/platform/refusal"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/signalled"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/store"
)

// restart returns the IDs of the instance and all that depends on it in the same
// template, but for what has to last and what that uses.
func (r *reaction) restart(restarter *record.Resource) (ids []string, what, dropped string) {
	instance := instanceOf(restarter, r.live)
	switch {
	case instance == nil && !r.sound:
		return nil, restarter.Path + " asked for what an earlier restart deleted to be made again.", ""
	case instance == nil:
		return nil, "", restarter.Path + " names no resource of this stack"
	case !r.replaceable(instance):
		return nil, "", instance.Path + " is protected, retained, external or holds data, so it is not replaced"
	}
	// What a survivor uses has to stay too, and may itself use more.
	staying := map[string]bool{}
	for {
		doomed := dependants(instance, r.live, func(row *record.Resource) bool { return r.replaceable(row) && !staying[row.ID] })
		held := slices.DeleteFunc(r.heldAmong(doomed), func(id string) bool { return id == instance.ID })
		if len(held) == 0 {
			return slices.Sorted(maps.Keys(doomed)), fmt.Sprintf("%s asked for %s to be replaced.", restarter.Path, instance.Path), ""
		}
		for _, id := range held {
			staying[id] = true
		}
	}
}

func (r *reaction) replaceable(row *record.Resource) bool {
	served, ok := r.types.Type(row.Type)
	return ok && !served.SurvivesRestart && !row.Guarded() && !plan.Retained(row) && !provider.IsExternal(row.Type)
}

// heldAmong returns the IDs of the doomed objects that one which stays is using.
func (r *reaction) heldAmong(doomed map[string]*record.Resource) (held []string) {
	nests := map[string]bool{}
	for _, row := range r.live {
		nests[row.ID] = row.Nest != nil
	}
	for _, user := range r.live {
		if served, ok := r.types.Type(user.Type); user.Nest != nil || doomed[user.ID] != nil || ok && (served.Follows || served.Dataless) {
			continue
		}
		held = append(held, user.DependsOn...)
		// An edge to a nest leads to all that is in it, so only the properties tell what is used.
		if slices.ContainsFunc(user.DependsOn, func(id string) bool { return nests[id] }) {
			properties := user.Object.Properties.JSON()
			for id, row := range doomed {
				if ref := row.Outputs.Ref.Text(); ref != "" && strings.Contains(properties, ref) {
					held = append(held, id)
				}
			}
		}
	}
	// A wait condition or an attachment is of the old instance, whoever waited for it.
	return slices.DeleteFunc(held, func(id string) bool {
		if doomed[id] == nil {
			return true
		}
		served, _ := r.types.Type(doomed[id].Type)
		return served.Dataless
	})
}

func instanceOf(restarter *record.Resource, rows []*record.Resource) *record.Resource {
	ref := signalled.InstanceOf(restarter.Object.Properties)
	if at := slices.IndexFunc(rows, func(row *record.Resource) bool { return row.Nest == nil && row.Outputs.Ref.Text() == ref }); at >= 0 {
		return rows[at]
	}
	return nil
}

// dependants returns, by ID, an instance and the objects of its template that
// depend on it through nests and the objects that admit accepts.
func dependants(instance *record.Resource, rows []*record.Resource, admit func(*record.Resource) bool) map[string]*record.Resource {
	users := map[string][]*record.Resource{}
	for _, row := range rows {
		for _, id := range row.DependsOn {
			users[id] = append(users[id], row)
		}
	}
	parent := record.Parent(instance.Path)
	passedOver := func(user *record.Resource) bool {
		inside := user.Path != parent && record.Within(user.Path, parent)
		return !inside || user.Nest == nil && !admit(user)
	}
	found := map[string]*record.Resource{}
	for _, row := range reach.From([]*record.Resource{instance}, func(row *record.Resource) []*record.Resource {
		return slices.DeleteFunc(users[row.ID], passedOver)
	}) {
		if row.Nest == nil {
			found[row.ID] = row
		}
	}
	return found
}

// BootedAt returns when an operation was last at work on the instances of the
// restarters among some rows, or on the wait conditions that follow them.
func BootedAt(ctx context.Context, q store.Queries, stack *record.Stack, ids []string) (latest time.Time, err error) {
	var rows []*record.Resource
	for _, id := range ids {
		restarter, _, err := q.Addressee(ctx, id)
		if refusal.NotFound.Is(err) || err == nil && signalled.RoleOf(restarter.Type) != signalled.Restarter {
			continue
		}
		if err == nil && rows == nil {
			rows, err = q.Resources(ctx, stack.ID)
		}
		if err != nil {
			return latest, err
		}
		instance := instanceOf(restarter, rows)
		if instance == nil {
			if stack.Holder != "" {
				return time.Now(), nil // it is being made again
			}
			continue
		}
		after := dependants(instance, rows, func(*record.Resource) bool { return true })
		for _, row := range rows {
			switch boots := row.Path == instance.Path || after[row.ID] != nil && signalled.RoleOf(row.Type) == signalled.Condition; {
			case !boots || row.Standing != record.Live && row.Standing != record.Provisional:
			case stack.Holder != "" && (row.UnderWay() || row.Standing == record.Provisional):
				return time.Now(), nil
			case row.UpdatedAt.After(latest):
				latest = row.UpdatedAt
			}
		}
	}
	return latest, nil
}
