package record_test

import (
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/server/internal/provider"
	"github.com/belay-run/belay/server/internal/record"
)

func TestJudge(t *testing.T) {
	t.Parallel()
	start := time.Now()
	during, after := start.Add(time.Second), start.Add(time.Hour)
	early, timely, late := record.Signal{Time: start.Add(-time.Hour)}, record.Signal{Time: during}, record.Signal{Time: after}
	failure := func(reason string) record.Signal { return record.Signal{Time: during, Failed: true, Reason: reason} }
	for _, c := range []struct {
		rule      string
		tolerated int
		signals   []record.Signal
		now       time.Time
		want      provider.Phase
		reason    string
	}{
		{"too few is pending", 0, []record.Signal{timely}, during, provider.Pending, ""},
		{"an early signal counts", 0, []record.Signal{early, timely}, during, provider.Ready, ""},
		{"a timely one counts though it is seen late", 0, []record.Signal{timely, timely}, after, provider.Ready, ""},
		{"a late one does not", 0, []record.Signal{timely, late}, after, provider.Failed, "1 of 2"},
		{"failures outweigh enough successes", 0, []record.Signal{timely, failure("a"), timely, failure("b")}, during, provider.Failed, "a;b"},
		{"a tolerated failure is no success", 1, []record.Signal{failure("a")}, during, provider.Pending, ""},
		{"but it is an answer", 1, []record.Signal{failure("a"), timely}, during, provider.Ready, ""},
		{"silence is tolerated at the time-out", 1, []record.Signal{timely}, after, provider.Ready, ""},
	} {
		phase, reason := record.Expectation{Count: 2, Tolerated: c.tolerated, Timeout: time.Minute}.Judge(c.signals, start, c.now)
		if phase != c.want || !strings.Contains(reason, c.reason) {
			t.Errorf("%s: got phase %d, %q", c.rule, phase, reason)
		}
	}
}
