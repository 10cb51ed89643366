package cli

import (
	"strings"
	"testing"

	belayv1 "github.com/belay-run/belay/gen/go/belay/v1"
)

func TestACancelSaysWhatItDid(t *testing.T) {
	cancel := &belayv1.Failure{Cancel: true, Phase: belayv1.Operation_APPLYING}
	own := &belayv1.Failure{LogicalId: "Queue", Message: "Denied.", Phase: belayv1.Operation_APPLYING}
	undo := &belayv1.Failure{LogicalId: "Queue", Message: "Denied.", Phase: belayv1.Operation_ROLLING_BACK}
	for _, c := range []struct {
		rule     string
		state    belayv1.Operation_State
		failures []*belayv1.Failure
		want     string
		asAsked  bool
	}{
		{"it succeeded first", belayv1.Operation_SUCCEEDED, nil, "came too late", false},
		{"it failed first", belayv1.Operation_FAILED, []*belayv1.Failure{own}, "changed nothing", false},
		{"it was stopped after a failure", belayv1.Operation_FAILED, []*belayv1.Failure{own, cancel}, "stopped it. It counts as failed", true},
		{"it was stopped, and its rollback failed", belayv1.Operation_FAILED, []*belayv1.Failure{cancel, undo}, "could be undone", false},
		{"it was only stopped", belayv1.Operation_CANCELLED, []*belayv1.Failure{cancel}, "", true},
	} {
		got, asAsked := cancelVerdict(&belayv1.Operation{State: c.state, Failures: c.failures})
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || asAsked != c.asAsked {
			t.Errorf("%s: got %q, %t", c.rule, got, asAsked)
		}
	}
}
