package builtin

import (
	"context"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/template/value"
)

func init() { register(testResourceType, testResource{}) }

// Heat's attr_wait_secs, constraint_prop_secs, client_name and entity_name
// exercise Heat's own internals. They are left out, and so refused.
var testResourceType = &provider.Type{
	Name: "OS::Heat::TestResource",
	Properties: map[string]provider.Property{
		"value":                {Kind: provider.String, Default: value.String("test_string")},
		"fail":                 {Kind: provider.Bool, Default: value.Bool(false)},
		"update_replace":       {Kind: provider.Bool, Default: value.Bool(false)},
		"update_replace_value": {Kind: provider.String, Replaces: true},
		"wait_secs":            {Kind: provider.Number, Default: value.Int(0)},
		"action_wait_secs":     {Kind: provider.Map},
	},
	Attributes: map[string]provider.Attribute{"output": {Volatile: true}},
	Check:      checkActionWaits,
	Plan: func(proposal provider.Proposal, diff *provider.Diff) error {
		replace, known := proposal.Properties.Get("update_replace").AsBool()
		if (replace || !known) && proposal.Changes("value") {
			diff.Replace = append(diff.Replace, "value")
		}
		diff.Outputs = testResourceOutputs(proposal.Properties)
		return nil
	},
	Unmarked: true,
}

func checkActionWaits(properties value.Value) []provider.Problem {
	waits := properties.Get("action_wait_secs")
	if waits.Kind() != value.KindMap {
		return nil
	}
	ok := isMapOf(waits, string(provider.Create), string(provider.Update), string(provider.Delete))
	for _, wait := range waits.Fields() {
		_, isNumber := provider.Number.Convert(wait)
		ok = ok && (isNumber || wait.IsNull())
	}
	if !ok {
		return []provider.Problem{provider.Problemf("action_wait_secs",
			"must map create, update or delete to a number of seconds, but is %s.", waits)}
	}
	return nil
}

func testResourceOutputs(properties value.Value) provider.Outputs {
	return provider.Outputs{Attributes: map[string]value.Value{"output": properties.Get("value")}}
}

type testResource struct{ recorded }

func (testResource) Read(_ context.Context, object provider.Object) (provider.State, error) {
	if wait := waitSeconds(object); wait != 0 {
		left := wait - time.Since(object.Since).Seconds()
		if wait < 0 || left > 0 {
			// The upper bound keeps an absurd wait from overflowing.
			hint := min(max(left, 0), time.Hour.Seconds())
			return provider.State{Phase: provider.Pending, CheckAfter: time.Duration(hint * float64(time.Second))}, nil
		}
	}
	if fail, _ := object.Properties.Get("fail").AsBool(); fail && object.Action != provider.Delete {
		return provider.State{Phase: provider.Failed, Reason: "the test resource failed, as its property fail asks"}, nil
	}
	return readyUntilDeleted(object, testResourceOutputs(object.Properties))
}

// waitSeconds returns how long the object's action takes. Negative is for ever.
func waitSeconds(object provider.Object) float64 {
	if seconds, ok := object.Properties.Get("action_wait_secs").Get(string(object.Action)).AsFloat(); ok {
		return seconds
	}
	// Otherwise rolling back a slow create would be as slow as finishing it.
	if object.Action == provider.Delete && !object.WasReady {
		return 0
	}
	seconds, _ := object.Properties.Get("wait_secs").AsFloat()
	return seconds
}
