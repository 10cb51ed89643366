package nest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-run/belay/server/internal/nest"
	"github.com/belay-run/belay/server/internal/plan"
	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
	"github.com/belay-run/belay/server/internal/template"
	"github.com/belay-run/belay/server/internal/template/value"
)

type fields = map[string]any

var group = nest.KindOf("OS::Heat::AutoScalingGroup")

// groupOf returns a group of 1 to 5 members, with more properties on top.
func groupOf(flavour string, more fields) nest.Nest {
	properties := value.Of(more).Fields()
	properties["min_size"], properties["max_size"] = value.Int(1), value.Int(5)
	properties["resource"] = value.Of(fields{"type": "Server", "properties": fields{"flavor": flavour}})
	return nest.Nest{Resource: &template.Resource{}, Path: "G", Properties: value.Map(properties)}
}

// deployed returns the record of a group whose members are in place.
func deployed(t *testing.T, n nest.Nest) nest.Rows {
	rows := plan.NewRows(provider.NewRegistry(), nil)
	members, err := group.Open(n, nest.Situation{Rows: rows})
	if err != nil {
		t.Fatal(err)
	}
	closed := group.Close(n, members, nest.Outcome{Members: nest.Scope{Result: func(string) nest.Result { return nest.Result{} }}})
	rows.Put(&record.Resource{
		ID: "g", Path: n.Path, Standing: record.Live, Nest: &record.Nest{Membership: closed.Membership},
		Object: provider.Object{Spec: provider.Spec{Properties: n.Properties}},
	})
	return rows
}

// describe lists members, each with those that its batch waits for.
func describe(members nest.Members) string {
	var words []string
	for _, member := range members.Graph.Resources {
		word := member.ID
		if batch := member.UpdateBatch; batch != nil && len(batch.After) > 0 {
			word += fmt.Sprint(batch.After)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestTheMembersOfAScalingGroup(t *testing.T) {
	three := fields{"desired_capacity": 3}
	rolling := fields{"desired_capacity": 3, "rolling_updates": fields{"max_batch_size": 2, "min_in_service": 2}}
	resizeTo := func(size int) nest.Situation {
		return nest.Situation{Reaction: &record.Reaction{Resizes: map[string]record.Resize{"G": {Size: size}}}}
	}
	for rule, c := range map[string]struct {
		wanted    nest.Nest
		situation nest.Situation
		want      string
	}{
		"nothing changes":                      {groupOf("small", three), nest.Situation{}, "0 1 2"},
		"the template's new size counts":       {groupOf("small", fields{"desired_capacity": 4}), nest.Situation{}, "0 1 2 3"},
		"a resize wins, and the oldest go":     {groupOf("small", three), resizeTo(1), "2"},
		"a rollback keeps the members":         {groupOf("small", fields{"desired_capacity": 5}), nest.Situation{KeepMembers: true}, "0 1[0] 2[1]"},
		"members change one by one by default": {groupOf("large", three), nest.Situation{Surge: true}, "0 1[0] 2[1]"},
		"a rolling update goes in batches":     {groupOf("large", rolling), nest.Situation{}, "0 1 2[0 1]"},
		"and adds what keeps the minimum":      {groupOf("large", rolling), nest.Situation{Surge: true}, "spare0 0[spare0] 1[spare0] 2[0 1]"},
		"but only if the members are changing": {groupOf("small", rolling), nest.Situation{Surge: true}, "0 1 2"},
	} {
		c.situation.Rows = deployed(t, groupOf("small", three))
		members, err := group.Open(c.wanted, c.situation)
		if got := describe(members); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", rule, got, err, c.want)
		}
	}
}
