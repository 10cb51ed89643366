package cli

import (
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func TestEveryRemedyHasItsText(t *testing.T) {
	for number, name := range belayv1.Remedy_Action_name {
		text := adviser{project: "lab"}.textOf(&belayv1.Remedy{Action: belayv1.Remedy_Action(number)})
		if number != 0 && (text == "" || strings.ContainsAny(text, "{}")) {
			t.Errorf("%s is worded as %q", name, text)
		}
	}
}

func TestAdvise(t *testing.T) {
	rollBack := &belayv1.Remedy{Action: belayv1.Remedy_ROLL_BACK}
	for _, c := range []struct {
		rule     string
		adviser  adviser
		remedies []*belayv1.Remedy
		want     string
	}{
		{"a message without remedies stays as it is", adviser{}, nil, "it failed"},
		{"an action of a newer server adds nothing", adviser{}, []*belayv1.Remedy{{Action: 9999}}, "it failed"},
		{
			"a command names the stack at hand and the project, once",
			adviser{project: "lab", stack: "web"}, []*belayv1.Remedy{rollBack, rollBack},
			"it failed.\nRoll it back with `belay stack rollback web --project lab`.",
		},
		{
			"a remedy's own stack wins",
			adviser{stack: "web"}, []*belayv1.Remedy{{Action: belayv1.Remedy_UNPROTECT, Stack: "net", LogicalId: "Db"}},
			"it failed.\nLift the protection with `belay stack unprotect net --resource Db`.",
		},
		{
			"a flag names what it applies to",
			adviser{project: "lab"}, []*belayv1.Remedy{{Action: belayv1.Remedy_BIND_TARGET, Name: "south"}},
			"it failed.\nBind it with --target south=NAME.",
		},
	} {
		if got := c.adviser.advise("it failed", c.remedies); got != c.want {
			t.Errorf("%s: got %q, want %q", c.rule, got, c.want)
		}
	}
}
