package builtin_test

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/provider/builtin"
	"github.com/belay-run/belay/server/internal/provider/providertest"
	"github.com/belay-run/belay/server/internal/template/value"
)

type props = providertest.Properties

const (
	valueType    = "OS::Heat::Value"
	randomString = "OS::Heat::RandomString"
	testResource = "OS::Heat::TestResource"
)

func newStack(t *testing.T) providertest.Stack { return providertest.NewStack(t, builtin.New(), nil) }

func TestConformance(t *testing.T) {
	for _, c := range []providertest.Case{
		{Type: "OS::Heat::None", Properties: props{"any": 1}, Updated: props{"other": 2}},
		{Type: valueType, Properties: props{"value": "1", "type": "number"}, Updated: props{"value": value.String("x").Sensitive()}},
		{Type: randomString, Properties: props{"length": 40, "character_classes": []any{props{"class": "digits", "min": 35}}}},
		{Type: testResource, Properties: props{"value": "a", "wait_secs": 0.01}, Updated: props{"value": "b"}},
	} {
		t.Run(c.Type, func(t *testing.T) { providertest.Conform(t, newStack(t), c) })
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		rule, typeName string
		properties     props
		want           string
	}{
		{"a value must be of its type", valueType, props{"value": "x", "type": "number"}, `value: must be of type "number"`},
		{"a refused secret is masked", valueType, props{"value": value.String("x").Sensitive(), "type": "json"}, `but is "****"`},
		{"the type must be one of Heat's", valueType, props{"value": 1, "type": "int"}, "type: must be one of boolean, "},
		{"the length has a limit", randomString, props{"length": 513}, "length: must be from 1 to 512"},
		{"the minimums must fit", randomString, props{"length": 3, "character_sequences": []any{props{"sequence": "ab", "min": 3}}}, "add up to 4"},
		{"a class must exist", randomString, props{"character_classes": []any{props{"class": "emoji"}}}, "the class must be one of"},
		{"a mistyped key is not ignored", randomString, props{"character_classes": []any{props{"minimum": 2}}}, "a map of class and min"},
		{"a sequence needs characters", randomString, props{"character_sequences": []any{props{"sequence": ""}}}, "needs a sequence"},
		{"there must be something to draw from", randomString, props{"character_classes": []any{}}, "is empty"},
		{"a wait that cannot be honoured is refused", testResource, props{"attr_wait_secs": 1}, "does not support the property attr_wait_secs"},
		{"only real actions have waits", testResource, props{"action_wait_secs": props{"suspend": 1}}, "must map create, update or delete"},
	} {
		t.Run(c.rule, func(t *testing.T) {
			_, problems := newStack(t).Type(t, c.typeName).Prepare(value.Of(c.properties))
			if len(problems) != 1 || !strings.Contains(problems[0].Property+": "+problems[0].Message, c.want) {
				t.Errorf("got %v, want one problem with %q", problems, c.want)
			}
		})
	}
}

func TestValueTakesItsType(t *testing.T) {
	for _, c := range []struct {
		rule, kind  string
		given, want any
	}{
		{"a number becomes a string", "string", 7, "7"},
		{"a large integer keeps its digits", "number", "9007199254740993", value.Int(9007199254740993)},
		{"Heat's spellings of a boolean count", "boolean", "Yes", true},
		{"a list keeps its spaces", "comma_delimited_list", "a, b", []any{"a", " b"}},
		{"parsed JSON stays secret", "json", value.String(`{"a":1}`).Sensitive(), value.Of(props{"a": 1}).Sensitive()},
	} {
		t.Run(c.rule, func(t *testing.T) {
			state := newStack(t).Create(t, valueType, props{"value": c.given, "type": c.kind}).Complete(t)
			if diff := cmp.Diff(value.Of(c.want), state.Attributes["value"], providertest.SameValues); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestRandomStringFollowsItsRecipe(t *testing.T) {
	for _, c := range []struct {
		rule       string
		properties props
		pattern    string
	}{
		{"the default is 32 letters and digits", props{}, `^[A-Za-z0-9]{32}$`},
		{"the old sequence names a class", props{"sequence": "hexdigits", "length": 64}, `^[0-9A-F]{64}$`},
		{"minimums are met, in whole characters", props{
			"length":              40,
			"character_classes":   []any{props{"class": "digits", "min": 38}},
			"character_sequences": []any{props{"sequence": "é", "min": 2}},
		}, `^\d*é\d*é\d*$`},
	} {
		t.Run(c.rule, func(t *testing.T) {
			first := newStack(t).Create(t, randomString, c.properties).Complete(t)
			second := newStack(t).Create(t, randomString, c.properties).Complete(t)
			if !regexp.MustCompile(c.pattern).MatchString(first.Ref.Text()) || first.Ref.Equal(second.Ref) {
				t.Errorf("got %q and %q, want two different matches of %s", first.Ref.Text(), second.Ref.Text(), c.pattern)
			}
			if !first.Ref.IsSensitive() || !first.Ref.Identical(first.Attributes["value"]) {
				t.Error("Ref and the attribute value are not the same secret")
			}
		})
	}
}

func TestTestResourceWaits(t *testing.T) {
	for _, c := range []struct {
		rule       string
		properties props
		action     provider.Action
		wasReady   bool
		wait       time.Duration
		then       provider.Phase
	}{
		{"a create takes wait_secs", props{"wait_secs": 30}, provider.Create, false, 30 * time.Second, provider.Ready},
		{"it fails only after the wait", props{"wait_secs": 1.5, "fail": true}, provider.Update, true, 1500 * time.Millisecond, provider.Failed},
		{"an action's own wait wins", props{"wait_secs": 30, "action_wait_secs": props{"create": 0}}, provider.Create, false, 0, provider.Ready},
		{"a negative wait never ends", props{"wait_secs": -1}, provider.Create, false, 0, provider.Pending},
		{"a delete waits and never fails", props{"wait_secs": 30, "fail": true}, provider.Delete, true, 30 * time.Second, 0},
		{"what was never ready is deleted at once", props{"wait_secs": 30}, provider.Delete, false, 0, 0},
		{"unless the delete has its own wait", props{"action_wait_secs": props{"delete": 2}}, provider.Delete, false, 2 * time.Second, 0},
	} {
		t.Run(c.rule, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newStack(t).Declare(t, testResource, c.properties)
				r.Action, r.WasReady = c.action, c.wasReady
				state, _ := r.Read(t)
				if state.CheckAfter != c.wait || c.wait > 0 && state.Phase != provider.Pending {
					t.Fatalf("got phase %d for %v, want a wait of %v", state.Phase, state.CheckAfter, c.wait)
				}
				time.Sleep(c.wait)
				state, err := r.Read(t)
				if state.Phase != c.then || provider.NotFound.Is(err) != (c.action == provider.Delete) {
					t.Errorf("after the wait: phase %d, error %v", state.Phase, err)
				}
			})
		})
	}
}

func TestTestResourceValueReplacesOnlyOnRequest(t *testing.T) {
	declared := newStack(t).Type(t, testResource)
	for replace, want := range map[bool][]string{true: {"value"}, false: nil} {
		got := providertest.Replacing(t, declared, value.Of(props{"value": "a"}), value.Of(props{"value": "b", "update_replace": replace}))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("update_replace %t: %s", replace, diff)
		}
	}
}
